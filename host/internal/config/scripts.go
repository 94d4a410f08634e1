package config

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"foundry/host/internal/grant"
	"foundry/host/internal/suggest"
)

// ScriptGrants are what the scripts of a plugin or an agent may use.
type ScriptGrants struct {
	// Browser grants a browser, which reaches the hosts under net.
	Browser bool `toml:"browser" json:"browser,omitempty"`
	// Evaluate lets scripts run JavaScript inside the browser's pages.
	Evaluate bool `toml:"evaluate" json:"evaluate,omitempty"`
	// Profile names a browser profile that keeps its sign-ins.
	Profile string `toml:"profile" json:"profile,omitempty"`
	// Sandbox grants a sandbox, which reaches the hosts under net.
	Sandbox bool `toml:"sandbox" json:"sandbox,omitempty"`
}

// Plus returns both grants together. The profile of more wins.
func (g ScriptGrants) Plus(more ScriptGrants) ScriptGrants {
	return ScriptGrants{
		Browser: g.Browser || more.Browser, Evaluate: g.Evaluate || more.Evaluate,
		Profile: cmp.Or(more.Profile, g.Profile), Sandbox: g.Sandbox || more.Sandbox,
	}
}

// AgentScripts are the keys of an agent that give its model the tools that run scripts.
type AgentScripts struct {
	ScriptGrants
	// ExecuteTools lets the model write scripts that call the agent's other tools.
	ExecuteTools bool `toml:"execute_tools"`
	// Net is what the browser and the sandbox may reach.
	Net []string `toml:"net"`
	// Secrets maps a secret to the hosts on which the browser may fill it in.
	Secrets map[string][]string `toml:"secrets"`
	// Approve lists those of execute_browser, execute_sandbox and execute_tools that need approval.
	Approve []string `toml:"approve"`
}

// Scripts is the table [scripts].
type Scripts struct {
	// Timeout bounds the scripts of one tool call.
	Timeout time.Duration `toml:"timeout"`
	// Compute bounds the time that one script spends outside its calls.
	Compute   time.Duration `toml:"compute"`
	MemoryMiB int           `toml:"memory_mib"`
	// Idle is how long a conversation's browsers and sandboxes outlive its last script.
	Idle time.Duration `toml:"idle"`
	// MaxOpen is how many conversations may have a browser or a sandbox at once.
	MaxOpen int `toml:"max_open"`
}

// Browser is the table [browser]. It grants nothing.
type Browser struct {
	// Path is Chromium, Chrome or Edge.
	Path string `toml:"path"`
	// Args are further arguments for it.
	Args   []string `toml:"args"`
	Headed bool     `toml:"headed"`
	// Proxy is the URL of a proxy to go through. It may hold ${SECRET}.
	Proxy string `toml:"proxy"`
	// Remote is the CDP address of a browser elsewhere. It may hold ${SECRET}.
	Remote string `toml:"remote"`
	// AllowRemote accepts that a remote browser cannot be held to the network grants.
	AllowRemote bool `toml:"allow_remote"`
}

// Sandbox is the table [sandbox]. It grants nothing.
type Sandbox struct {
	// Backend is bubblewrap, docker or podman.
	Backend string `toml:"backend"`
	// Image is the container's.
	Image string `toml:"image"`
	// Timeout bounds one command.
	Timeout   time.Duration `toml:"timeout"`
	MemoryMiB int           `toml:"memory_mib"`
	Processes int           `toml:"processes"`
	// Read maps a path in the sandbox to a folder that it may read, such as a toolchain.
	Read map[string]string `toml:"read"`
	// Env is added to every command's environment.
	Env map[string]string `toml:"env"`
}

// minScriptMemoryMiB is what the Go runtime needs to grow its heap at all.
const minScriptMemoryMiB = 128

// SecretNames lists the secrets that the addresses refer to.
func (b Browser) SecretNames() (names []string) {
	for _, match := range secretReference.FindAllStringSubmatch(b.Proxy+" "+b.Remote, -1) {
		names = append(names, match[1])
	}
	return names
}

// WithSecrets returns an address with the value of each ${SECRET} put in.
func (f *File) WithSecrets(address string, getenv func(string) string) (filled string, err error) {
	filled = secretReference.ReplaceAllStringFunc(address, func(reference string) string {
		value, missing := f.SecretValue(strings.Trim(reference, "${}"), getenv)
		err = cmp.Or(err, missing)
		return strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
	})
	return filled, err
}

func (f *File) checkScripts() error {
	backends := []string{"bubblewrap", "docker", "podman"}
	hasScheme := func(address string, schemes ...string) bool {
		scheme, _, ok := strings.Cut(address, "://")
		return address == "" || ok && slices.Contains(schemes, scheme)
	}
	switch b := f.Browser; {
	case !hasScheme(b.Remote, "ws", "wss", "http", "https"):
		return f.Errorf([]string{"browser", "remote"}, "remote is a CDP address that starts with ws://, wss://, http:// or https://")
	case b.Remote != "" && !b.AllowRemote:
		return f.Errorf([]string{"browser", "remote"}, "a remote browser cannot be held to the network grants; to accept that, add allow_remote = true under [browser]")
	case !hasScheme(b.Proxy, "http", "https", "socks5"):
		return f.Errorf([]string{"browser", "proxy"}, "proxy is a URL that starts with http://, https:// or socks5://")
	case f.Sandbox.Backend != "" && !slices.Contains(backends, f.Sandbox.Backend):
		return f.Errorf([]string{"sandbox", "backend"}, "unknown back end %.40q; %s", f.Sandbox.Backend, suggest.Hint(f.Sandbox.Backend, backends))
	case f.Scripts.MemoryMiB != 0 && f.Scripts.MemoryMiB < minScriptMemoryMiB:
		return f.Errorf([]string{"scripts", "memory_mib"}, "memory_mib is at least %d", minScriptMemoryMiB)
	}
	for guest, dir := range Sorted(f.Sandbox.Read) {
		if !path.IsAbs(guest) || path.Clean(guest) != guest || dir == "" {
			return f.Errorf([]string{"sandbox", "read", guest}, `read maps an absolute path in the sandbox, with no final slash, to a folder, as in { "/opt/node" = "./node" }`)
		}
	}
	for name, p := range Sorted(f.Plugins) {
		if key, err := p.check(); err != nil {
			return f.Errorf([]string{"plugins", name, key}, "%w", err)
		}
	}
	for name, a := range Sorted(f.Agents) {
		if err := f.checkAgentScripts(name, a.AgentScripts); err != nil {
			return err
		}
	}
	return nil
}

func (g ScriptGrants) check() (key string, err error) {
	if g.Profile == "" {
		return "", nil
	}
	return "profile", grant.CheckProfile(g.Profile)
}

func (f *File) checkAgentScripts(name string, a AgentScripts) error {
	at := func(keys ...string) []string { return append([]string{"agents", name}, keys...) }
	if key, err := a.check(); err != nil {
		return f.Errorf(at(key), "%w", err)
	}
	tools := []string{"execute_browser", "execute_sandbox", "execute_tools"}
	for _, tool := range a.Approve {
		if tool != "*" && !slices.Contains(tools, tool) {
			return f.Errorf(at("approve"), "an agent's approve lists only %s; put %.80q under approve in its plugin's table", strings.Join(tools, ", "), tool)
		}
	}
	return f.checkGrants(at, Grants{Net: a.Net, Secrets: a.Secrets})
}

func (f *File) resolveScriptPaths(dir string) {
	if strings.ContainsAny(f.Browser.Path, `/\`) { // a bare name is looked for on PATH
		f.Browser.Path = Abs(dir, f.Browser.Path)
	}
	for guest, folder := range f.Sandbox.Read {
		f.Sandbox.Read[guest] = Abs(dir, folder)
	}
}
