// Package config reads foundry.toml and .env. Every complaint about either names
// the file and the line.
package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"foundry/host/internal/pull"
	"foundry/host/internal/schema"
)

// FileName is the name under which a config is found in the working folder.
const FileName = "foundry.toml"

// maxFileBytes bounds foundry.toml, .env and a secret's file.
const maxFileBytes = 1 << 20

// File is a foundry.toml. Relative paths in it have been made absolute.
type File struct {
	// Path is empty when there is no file.
	Path    string               `toml:"-"`
	Models  map[string]Model     `toml:"models"`
	Plugins map[string]Plugin    `toml:"plugins"`
	Agents  map[string]Agent     `toml:"agents"`
	Secrets map[string]Secret    `toml:"secrets"`
	MCP     map[string]MCPServer `toml:"mcp"`
	Limits  Limits               `toml:"limits"`
	Budget  Budget               `toml:"budget"`

	Scripts Scripts `toml:"scripts"`
	Browser Browser `toml:"browser"`
	Sandbox Sandbox `toml:"sandbox"`

	Schedules  map[string]Schedule `toml:"schedules"`
	FollowUps  FollowUps           `toml:"follow_ups"`
	Webhooks   map[string]Webhook  `toml:"webhooks"`
	Deliveries map[string]Delivery `toml:"deliveries"`

	Server    Server    `toml:"server"`
	Redact    Redact    `toml:"redact"`
	Retention Retention `toml:"retention"`
	Branding  Branding  `toml:"branding"`

	text string
}

// Model is a table under [models].
type Model struct {
	Provider        string            `toml:"provider"`
	Model           string            `toml:"model"`
	BaseURL         string            `toml:"base_url"`
	APIKeyEnv       string            `toml:"api_key_env"`
	ContextWindow   int               `toml:"context_window"`
	MaxOutputTokens int               `toml:"max_output_tokens"`
	ThinkingBudget  int               `toml:"thinking_budget"`
	Temperature     *float64          `toml:"temperature"`
	HeaderTimeout   time.Duration     `toml:"header_timeout"`
	IdleTimeout     time.Duration     `toml:"idle_timeout"`
	MaxAttempts     int               `toml:"max_attempts"`
	Headers         map[string]string `toml:"headers"`
	ExtraBody       map[string]any    `toml:"extra_body"`
	Price           Price             `toml:"price"`
	// Fallback is the key of the model that takes over when this one keeps failing.
	Fallback string `toml:"fallback"`
}

// Plugin is a table under [plugins].
type Plugin struct {
	Source string `toml:"source"`
	SHA256 string `toml:"sha256"`
	Prefix string `toml:"prefix"`
	// Build is a program and its arguments. It runs in the source folder, and writes the module to {out}.
	Build []string `toml:"build"`
	// Inputs are more files and folders that the source folder is built from.
	Inputs []string `toml:"inputs"`
	Grants
	Approve     []string       `toml:"approve"`
	Config      map[string]any `toml:"config"`
	CallTimeout time.Duration  `toml:"call_timeout"`
	LoadTimeout time.Duration  `toml:"load_timeout"`
	MemoryMiB   int            `toml:"memory_mib"`
}

// Grants are what a plugin may reach.
type Grants struct {
	Net []string `toml:"net" json:"net,omitempty"`
	// Ask grants as Net does, but each request waits for approval.
	Ask []string `toml:"ask" json:"ask,omitempty"`
	// Read and Write map a path in the guest to a folder.
	Read  map[string]string `toml:"read" json:"read,omitempty"`
	Write map[string]string `toml:"write" json:"write,omitempty"`
	// Secrets maps a secret to the hosts that it may be sent to.
	Secrets    map[string][]string `toml:"secrets" json:"secrets,omitempty"`
	RawSecrets []string            `toml:"raw_secrets" json:"rawSecrets,omitempty"`
	Payloads   bool                `toml:"payloads" json:"payloads,omitempty"`
	ScriptGrants
}

// Agent is a table under [agents]. If one of its plugins defines an agent of the
// same name, the table adjusts that agent.
type Agent struct {
	Description string   `toml:"description"`
	Prompt      string   `toml:"prompt"`
	Model       string   `toml:"model"`
	Plugins     []string `toml:"plugins"`
	MaxTurns    int      `toml:"max_turns"`
	Subagents   []string `toml:"subagents"`
	// MCP lists keys under [mcp].
	MCP []string `toml:"mcp"`
	// Skills are folders.
	Skills           []string `toml:"skills"`
	CompactionPrompt string   `toml:"compaction_prompt"`
	// OutputSchema is JSON, or the path of a file of it.
	OutputSchema string `toml:"output_schema"`
	Budget       Budget `toml:"budget"`
	// FollowUps gives the model tools with which it plans its own later runs.
	FollowUps bool `toml:"follow_ups"`
	// Lenses gives the model read-only tools that show how its own conversation stands.
	Lenses bool `toml:"lenses"`
	AgentScripts
}

// Secret is a table under [secrets]. Without one, a secret's value is the
// variable of its own name.
type Secret struct {
	Env  string `toml:"env"`
	File string `toml:"file"`
}

// Limits is the table [limits].
type Limits struct {
	MaxTurns        int           `toml:"max_turns"`
	MaxDepth        int           `toml:"max_depth"`
	MaxRepeats      int           `toml:"max_repeats"`
	MaxResultBytes  int           `toml:"max_result_bytes"`
	ContextTimeout  time.Duration `toml:"context_timeout"`
	ApprovalTimeout time.Duration `toml:"approval_timeout"`
	DrainTimeout    time.Duration `toml:"drain_timeout"`
}

// Load reads the config at path, or with an empty path the one in dir, if any.
func Load(dir, path string) (*File, error) {
	optional := path == ""
	if optional {
		path = FileName
	}
	path = Abs(dir, path)
	text, err := readText(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && optional:
		return &File{}, nil
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("the config %s does not exist; check the path given to --config", path)
	case err != nil:
		return nil, err
	}
	f := &File{Path: path, text: text}
	if err := f.decode(); err != nil {
		return nil, err
	}
	if err := f.check(); err != nil {
		return nil, err
	}
	f.resolvePaths()
	return f, nil
}

func (f *File) resolvePaths() {
	dir := filepath.Dir(f.Path)
	f.resolveScriptPaths(dir)
	f.resolveSchedulePaths(dir)
	for name, p := range f.Plugins {
		if !strings.HasPrefix(p.Source, FirstParty) && !pull.Is(p.Source) {
			p.Source = Abs(dir, p.Source)
		}
		for i, input := range p.Inputs {
			p.Inputs[i] = Abs(dir, input)
		}
		for _, mounts := range []map[string]string{p.Read, p.Write} {
			for guest, folder := range mounts {
				mounts[guest] = Abs(dir, folder)
			}
		}
		f.Plugins[name] = p
	}
	for _, a := range f.Agents {
		for i, folder := range a.Skills {
			a.Skills[i] = Abs(dir, folder)
		}
	}
	for name, s := range f.Secrets {
		if s.File != "" {
			s.File = Abs(dir, s.File)
			f.Secrets[name] = s
		}
	}
}

// Abs returns a path as seen from dir.
func Abs(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// readText reads a small text file, without its byte-order mark and with LF for CRLF.
func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	switch {
	case err != nil:
		return "", err
	case len(data) > maxFileBytes:
		return "", fmt.Errorf("%s is larger than %d MiB; check that it is the right file", path, maxFileBytes>>20)
	case bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")):
		return "", fmt.Errorf("%s:1: the file is in UTF-16; save it as UTF-8", path)
	}
	return normalize(data), nil
}

func normalize(data []byte) string {
	return string(bytes.ReplaceAll(bytes.TrimPrefix(data, []byte("\ufeff")), []byte("\r\n"), []byte("\n")))
}

// OutputSchema returns the JSON of an agent's output schema, or nil if it has none.
func (f *File) OutputSchema(agent string) (json.RawMessage, error) {
	text := strings.TrimSpace(f.Agents[agent].OutputSchema)
	var err error
	switch {
	case text == "":
		return nil, nil
	case !strings.HasPrefix(text, "{"):
		text, err = readText(Abs(filepath.Dir(f.Path), text))
	}
	if err == nil {
		_, err = schema.Compile([]byte(text))
	}
	if err != nil {
		return nil, f.Errorf([]string{"agents", agent, "output_schema"}, "output_schema must be a JSON Schema for an object, or the path of one: %w", err)
	}
	return json.RawMessage(text), nil
}
