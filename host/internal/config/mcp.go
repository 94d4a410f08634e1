package config

import (
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"foundry/host/internal/suggest"
)

// MCPServer is a table under [mcp]. It has either Command or URL. In Args, Env, URL
// and Headers, ${NAME} stands for the secret of that name.
type MCPServer struct {
	// Command is a program that speaks MCP on its standard streams. It is not sandboxed.
	Command string   `toml:"command"`
	Args    []string `toml:"args"`
	// Dir is where the program runs: by default, the folder of the config.
	Dir string `toml:"dir"`
	// Env and PassEnv, which names variables of Foundry's own, are its whole environment.
	Env     map[string]string `toml:"env"`
	PassEnv []string          `toml:"pass_env"`

	// URL is an endpoint for streamable HTTP.
	URL     string            `toml:"url"`
	Headers map[string]string `toml:"headers"`

	// Allow, Ask and Hide name tools, with * for any text. A tool that none names is asked about.
	Allow []string `toml:"allow"`
	Ask   []string `toml:"ask"`
	Hide  []string `toml:"hide"`
	// Prefix goes before the names of the tools: by default, the key and an underscore.
	Prefix       string        `toml:"prefix"`
	StartTimeout time.Duration `toml:"start_timeout"`
	CallTimeout  time.Duration `toml:"call_timeout"`
}

// The ways to treat a server's tool, which are also the keys that list them.
const (
	MCPAllow = "allow"
	MCPAsk   = "ask"
	MCPHide  = "hide"
)

// Rules returns the server's lists of tools, by their keys.
func (s MCPServer) Rules() map[string][]string {
	return map[string][]string{MCPAllow: s.Allow, MCPAsk: s.Ask, MCPHide: s.Hide}
}

// Treatment returns the key of the list that names a tool most exactly, or of the strictest of those.
func (s MCPServer) Treatment(tool string) string {
	treatment, best := MCPAsk, -1
	for _, key := range []string{MCPAllow, MCPAsk, MCPHide} {
		for _, pattern := range s.Rules()[key] {
			exactness := len(strings.ReplaceAll(pattern, "*", ""))
			if pattern == tool {
				exactness = len(tool) + 1
			}
			if exactness >= best && matchesStars(pattern, tool) {
				treatment, best = key, exactness
			}
		}
	}
	return treatment
}

func matchesStars(pattern, name string) bool {
	matches, _ := regexp.MatchString(`^`+strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, `.*`)+`$`, name)
	return matches
}

var secretReference = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_]{0,127})\}`)

// SecretNames lists the secrets that the table refers to.
func (s MCPServer) SecretNames() []string {
	var names []string
	for _, text := range slices.Concat(s.Args, []string{s.URL}, slices.Collect(maps.Values(s.Env)), slices.Collect(maps.Values(s.Headers))) {
		for _, match := range secretReference.FindAllStringSubmatch(text, -1) {
			names = append(names, match[1])
		}
	}
	return names
}

// ResolveMCP returns a server's table with its secrets filled in, its paths absolute,
// and the variables that it passes on added to Env.
func (f *File) ResolveMCP(key string, getenv func(string) string) (MCPServer, error) {
	s, values := f.MCP[key], map[string]string{}
	for _, name := range slices.Sorted(slices.Values(s.SecretNames())) {
		value, err := f.SecretValue(name, getenv)
		if err != nil {
			return s, err
		}
		values["${"+name+"}"] = value
	}
	fill := func(text string) string {
		return secretReference.ReplaceAllStringFunc(text, func(reference string) string { return values[reference] })
	}
	filled := s
	filled.URL, filled.Args, filled.Env, filled.Headers = fill(s.URL), nil, map[string]string{}, map[string]string{}
	for _, arg := range s.Args {
		filled.Args = append(filled.Args, fill(arg))
	}
	for _, name := range s.PassEnv {
		if value := getenv(name); value != "" {
			filled.Env[name] = value
		}
	}
	for name, value := range s.Env {
		filled.Env[name] = fill(value)
	}
	for name, value := range s.Headers {
		filled.Headers[name] = fill(value)
	}
	filled.Dir = Abs(filepath.Dir(f.Path), s.Dir)
	if s.Command != "" && filepath.Base(s.Command) != s.Command {
		filled.Command = Abs(filepath.Dir(f.Path), s.Command)
	}
	return filled, nil
}

func (f *File) checkMCP() error {
	for name, s := range Sorted(f.MCP) {
		if err := f.checkMCPServer(name, s); err != nil {
			return err
		}
	}
	for name, a := range Sorted(f.Agents) {
		for i, key := range a.MCP {
			if _, ok := f.MCP[key]; !ok {
				return f.Errorf([]string{"agents", name, "mcp"}, "MCP server %.80q is not under [mcp]; %s", key, suggest.Hint(key, slices.Collect(maps.Keys(f.MCP))))
			}
			if slices.Contains(a.MCP[:i], key) {
				return f.Errorf([]string{"agents", name, "mcp"}, "MCP server %q is listed twice; remove one", key)
			}
		}
	}
	return nil
}

func (f *File) checkMCPServer(name string, s MCPServer) error {
	at := func(keys ...string) []string { return append([]string{"mcp", name}, keys...) }
	_, isPlugin := f.Plugins[name]
	u, urlErr := url.Parse(secretReference.ReplaceAllString(s.URL, "0"))
	switch {
	case !keyPattern.MatchString(name):
		return f.Errorf(at(), "an MCP server's key is 1 to 64 letters, digits, dashes and underscores, which %.80q is not", name)
	case isPlugin:
		return f.Errorf(at(), "%q is the key of both a plugin and an MCP server; rename one", name)
	case (s.Command == "") == (s.URL == ""):
		return f.Errorf(at(), "MCP server %q needs either command or url", name)
	case s.Command != "" && len(s.Headers) > 0:
		return f.Errorf(at("headers"), "headers are for a server with a url; give a command its secrets in env")
	case s.URL != "" && (len(s.Args)+len(s.Env)+len(s.PassEnv) > 0 || s.Dir != ""):
		return f.Errorf(at("url"), "args, dir, env and pass_env are for a server with a command; give one with a url its secrets in headers")
	case s.URL != "" && secretReference.FindString(s.URL) != s.URL && (urlErr != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https"):
		return f.Errorf(at("url"), "url must be an address such as https://example.com/mcp")
	case s.Prefix != "" && !keyPattern.MatchString(s.Prefix):
		return f.Errorf(at("prefix"), "a prefix is 1 to 64 letters, digits, dashes and underscores")
	case slices.ContainsFunc(s.PassEnv, func(name string) bool { return !ValidSecretName(name) }):
		return f.Errorf(at("pass_env"), `pass_env lists the names of variables, as in ["PATH", "HOME"]`)
	}
	for variable := range Sorted(s.Env) {
		if !ValidSecretName(variable) {
			return f.Errorf(at("env", variable), "%.80q cannot be the name of a variable", variable)
		}
	}
	for header, value := range Sorted(s.Headers) {
		if !httpguts.ValidHeaderFieldName(header) || !httpguts.ValidHeaderFieldValue(value) {
			return f.Errorf(at("headers", header), "the header %.80q has a character that HTTP does not allow", header)
		}
	}
	return nil
}
