package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"foundry/host/internal/plugin/guard"
	"foundry/host/internal/run"
	"foundry/host/internal/schema"
	"foundry/sdk/api"
)

// Severity says whether a finding keeps a plugin from working.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Finding is one thing that is wrong with a module.
type Finding struct {
	Severity Severity `json:"severity"`
	// Where is "module", a path in the manifest, or a call.
	Where   string `json:"where"`
	Message string `json:"message"`
	// Stack is the guest's, for a crash.
	Stack string `json:"stack,omitempty"`
}

// maxFindings bounds a report. Beyond it findings are only counted.
const maxFindings = 200

// Report is what [Examine] found.
type Report struct {
	SHA256 string `json:"sha256"`
	// Format is empty if the module speaks no known interface.
	Format string `json:"format,omitempty"`
	// Calls counts the trial calls.
	Calls    int       `json:"calls"`
	Errors   int       `json:"errors"`
	Warnings int       `json:"warnings"`
	Findings []Finding `json:"findings"`
	// Manifest is as much as could be read.
	Manifest api.Manifest `json:"-"`
}

// Add adds a finding, unless it is there already.
func (r *Report) Add(severity Severity, where, format string, args ...any) {
	r.add(Finding{Severity: severity, Where: where, Message: fmt.Sprintf(format, args...)})
}

func (r *Report) add(f Finding) {
	if slices.Contains(r.Findings, f) {
		return
	}
	if f.Severity == Error {
		r.Errors++
	} else {
		r.Warnings++
	}
	// Warnings cannot crowd out an error.
	if len(r.Findings) < maxFindings || f.Severity == Error && r.Errors <= maxFindings {
		r.Findings = append(r.Findings, f)
	}
}

// refuse adds an error, if there is one and it has not been told at a more exact place.
func (r *Report) refuse(where string, err error) {
	if err != nil && !slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Severity == Error && strings.HasSuffix(err.Error(), f.Message) }) {
		r.add(Finding{Error, where, err.Error(), run.StackOf(err)})
	}
}

// Examine tests a module against the ABI. Where [Load] stops at the first fault, it
// goes on as far as it can, and it also calls each part once, with nothing granted.
func Examine(ctx context.Context, wasm []byte, opts Options) *Report {
	r := &Report{SHA256: run.Hash(wasm), Findings: []Finding{}}
	m := r.examineModule(ctx, wasm, opts)
	if m == nil {
		return r
	}
	defer m.Close()
	tap := &tap{dialect: m.dialect}
	m.dialect, r.Format = tap, m.dialect.name()
	manifest, err := m.readManifest(ctx, opts.Settings)
	if tap.heard == nil {
		r.refuse("module", withDataRemedy(wasm, err))
		return r
	}
	r.Manifest = manifest
	if r.Format == FormatNative && !r.examineManifest(tap.heard, err) {
		return r
	}
	if r.refuse("manifest", err); err != nil {
		return r
	}
	if again, err := m.readManifest(ctx, opts.Settings); err != nil || !reflect.DeepEqual(again, manifest) {
		r.Add(Warning, "manifest", "it differs from one load to the next, which spoils the model's cache and any replay; list its parts in a fixed order, with no time or random number")
	}
	for i, t := range manifest.Tools {
		if strings.TrimSpace(t.Description) == "" {
			r.Add(Warning, PathOf("tools", i, t.Name), "it has no description, which is what a model chooses a tool by; add one")
		}
	}
	m.Manifest = manifest
	r.examineStart(ctx, m)
	r.tryCalls(ctx, m, tap, opts.Settings)
	return r
}

// examineStart warns of what keeps a Go plugin from having a snapshot.
func (r *Report) examineStart(ctx context.Context, m *Module) {
	if !m.allowsSnapshots() {
		return
	}
	if state, _, err := m.rehearse(ctx, (&Grants{}).mountPaths()); err == nil && state.Unfit != "" {
		r.Add(Warning, "module", `it %s as it starts, so it gets no snapshot and each run's first call is slower; do that in a call instead, or set "snapshot": false (sdk.NoSnapshot)`, state.Unfit)
	}
}

// PathOf names an entry of one of a manifest's lists.
func PathOf(list string, index int, name string) string {
	if partName.MatchString(name) {
		return fmt.Sprintf("manifest.%s[%s]", list, name)
	}
	return fmt.Sprintf("manifest.%s[%d]", list, index)
}

// examineModule returns the module compiled, or nil if it cannot be.
func (r *Report) examineModule(ctx context.Context, wasm []byte, opts Options) *Module {
	m := &Module{name: opts.Name, limits: opts.Limits.orDefaults(), Record: run.Record{Kind: run.RecordModule, Hash: r.SHA256, Body: wasm}}
	info, err := guard.Inspect(wasm)
	if err != nil {
		r.refuse("module", withRemedy(err))
		return nil
	}
	if r.refuse("module", checkTarget(wasm, info)); r.Errors > 0 {
		return nil
	}
	for _, imported := range info.Imports {
		r.refuse("module", checkImport(imported))
	}
	r.refuse("module", checkMemory(info, m.limits))
	m.dialect, err = dialectOf(info)
	for _, name := range []string{exportManifest, exportCall} {
		r.refuse("module", checkExports(info.Exports, name))
	}
	if r.refuse("module", err); r.Errors > 0 {
		return nil
	}
	if m.compiled, err = compileCached(ctx, m.Record, m.limits, opts); err != nil {
		r.refuse("module", withRemedy(err))
		return nil
	}
	return m
}

// examineManifest finds each fault of a manifest that can be told apart from the rest.
// It reports whether the manifest could be decoded, or else that has been explained.
func (r *Report) examineManifest(output []byte, refusal error) bool {
	var version struct{ ABI int }
	if json.Unmarshal(output, &version) == nil && version.ABI > api.ABI {
		r.refuse("manifest", refusal)
		return false
	}
	var m api.Manifest
	if !r.examineJSON("manifest", output, reflect.TypeOf(m)) {
		return false
	}
	if json.Unmarshal(output, &m) != nil || max(len(m.Tools), len(m.Agents), len(m.Permissions.Net), len(m.Permissions.Files)) > maxParts {
		return true
	}
	r.Manifest = m
	var tools []string
	for i, t := range m.Tools {
		tools = append(tools, t.Name)
		r.refuse(PathOf("tools", i, t.Name), checkManifest(api.Manifest{Tools: []api.Tool{t}}))
	}
	for i, a := range m.Agents {
		at := PathOf("agents", i, a.Name)
		r.refuse(at, checkManifest(api.Manifest{Agents: []api.Agent{{Name: a.Name, OutputSchema: a.OutputSchema}}}))
		for _, tool := range a.Tools[:min(len(a.Tools), maxFindings)] {
			r.refuse(at, listed("tool", []string{tool}, tools))
		}
	}
	for i, net := range m.Permissions.Net {
		r.refuse(PathOf("permissions.net", i, ""), checkPermissions(api.Permissions{Net: []api.NetPermission{net}}))
	}
	for i, file := range m.Permissions.Files {
		r.refuse(PathOf("permissions.files", i, ""), checkPermissions(api.Permissions{Files: []api.FilePermission{file}}))
	}
	for i, s := range m.Subscribers {
		for _, pattern := range s.Events {
			if strings.Contains(strings.TrimSuffix(pattern, "*"), "*") || !strings.ContainsAny(pattern, ".*") {
				r.Add(Warning, PathOf("subscribers", i, s.Name), `%.80q matches no event; give a whole type such as "tool.failed", or a prefix and a star such as "tool.*"`, pattern)
			}
		}
	}
	r.refuse("manifest", cmp.Or(checkManifest(m), refusal))
	return true
}

// sampleInput returns arguments that a tool's schema takes, if some can be made.
func sampleInput(t api.Tool) (json.RawMessage, bool) {
	if len(t.InputSchema) == 0 {
		return json.RawMessage("{}"), true
	}
	compiled, err := schema.Compile(t.InputSchema)
	if err != nil {
		return nil, false
	}
	return compiled.Sample()
}
