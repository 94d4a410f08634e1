package app

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"foundry/host/internal/config"
	"foundry/host/internal/grant"
	"foundry/sdk/api"
)

// The kinds of permission.
const (
	PermissionNet       = "net"
	PermissionRead      = "read"
	PermissionWrite     = "write"
	PermissionSecret    = "secret"
	PermissionRawSecret = "raw secret"
	PermissionPayloads  = "payloads"
)

// Permission is one thing that a manifest asks for.
type Permission struct {
	Kind string `json:"kind"`
	// Target is a network rule, a path in the guest, or a secret's name.
	Target string `json:"target,omitempty"`
	// Hosts are those that a secret would be sent to.
	Hosts  []string `json:"hosts,omitempty"`
	Reason string   `json:"reason,omitempty"`
	// Dir is the user's folder, once one is known.
	Dir string `json:"-"`
}

func (p Permission) String() string {
	switch p.Kind {
	case PermissionSecret:
		return fmt.Sprintf("secret %s, sent to %s", p.Target, strings.Join(p.Hosts, ", "))
	case PermissionRawSecret:
		return fmt.Sprintf("raw secret %s, which the plugin itself would hold", p.Target)
	case PermissionPayloads:
		return "payloads: the messages, inputs and outputs of other plugins"
	case PermissionBrowser, PermissionEvaluate, PermissionSandbox:
		return scriptPermissions[p.Kind].meaning
	default:
		return p.Kind + " " + p.Target
	}
}

// Asked lists what a manifest asks for.
func Asked(m api.Manifest) []Permission {
	asked := []Permission{}
	for _, n := range m.Permissions.Net {
		asked = append(asked, Permission{Kind: PermissionNet, Target: n.Rule, Reason: n.Reason})
	}
	for _, f := range m.Permissions.Files {
		asked = append(asked, Permission{Kind: PermissionRead, Target: f.Path, Reason: f.Reason})
		if f.Write {
			asked[len(asked)-1].Kind = PermissionWrite
		}
	}
	for _, s := range m.Permissions.Secrets {
		if s.Raw {
			asked = append(asked, Permission{Kind: PermissionRawSecret, Target: s.Name, Reason: s.Reason})
		} else {
			asked = append(asked, Permission{Kind: PermissionSecret, Target: s.Name, Hosts: s.Hosts, Reason: s.Reason})
		}
	}
	if p := m.Permissions.Payloads; p != nil {
		asked = append(asked, Permission{Kind: PermissionPayloads, Reason: p.Reason})
	}
	return append(asked, askedForScripts(m.Permissions)...)
}

// Granted describes each of some grants in a line.
func Granted(g config.Grants) []string {
	var lines []string
	for _, rule := range g.Net {
		lines = append(lines, "net "+rule)
	}
	for _, rule := range g.Ask {
		lines = append(lines, "net "+rule+", asking each time")
	}
	for guest, dir := range config.Sorted(g.Read) {
		lines = append(lines, "read "+guest+" = "+dir)
	}
	for guest, dir := range config.Sorted(g.Write) {
		lines = append(lines, "write "+guest+" = "+dir)
	}
	for name, hosts := range config.Sorted(g.Secrets) {
		lines = append(lines, Permission{Kind: PermissionSecret, Target: name, Hosts: hosts}.String())
	}
	for _, name := range g.RawSecrets {
		lines = append(lines, Permission{Kind: PermissionRawSecret, Target: name}.String())
	}
	if g.Payloads {
		lines = append(lines, Permission{Kind: PermissionPayloads}.String())
	}
	return append(lines, grantedForScripts(g.ScriptGrants)...)
}

// Grant returns the grants that meet the permission.
func (p Permission) Grant() config.Grants {
	switch p.Kind {
	case PermissionNet:
		return config.Grants{Net: []string{p.Target}}
	case PermissionRead:
		return config.Grants{Read: map[string]string{p.Target: p.Dir}}
	case PermissionWrite:
		return config.Grants{Write: map[string]string{p.Target: p.Dir}}
	case PermissionSecret:
		return config.Grants{Secrets: map[string][]string{p.Target: p.Hosts}}
	case PermissionRawSecret:
		return config.Grants{RawSecrets: []string{p.Target}}
	case PermissionBrowser, PermissionEvaluate, PermissionSandbox:
		return config.Grants{ScriptGrants: scriptPermissions[p.Kind].grant}
	default:
		return config.Grants{Payloads: true}
	}
}

// MetBy reports whether the grants give all of the permission.
func (p Permission) MetBy(g config.Grants) bool {
	_, readable := g.Read[p.Target]
	_, writable := g.Write[p.Target]
	hosts, hasSecret := g.Secrets[p.Target]
	switch p.Kind {
	case PermissionNet:
		return covers(slices.Concat(g.Net, g.Ask), p.Target)
	case PermissionRead:
		return readable || writable
	case PermissionWrite:
		return writable
	case PermissionSecret:
		return hasSecret && !slices.ContainsFunc(p.Hosts, func(host string) bool { return !covers(hosts, host) })
	case PermissionRawSecret:
		return slices.Contains(g.RawSecrets, p.Target)
	case PermissionBrowser, PermissionEvaluate, PermissionSandbox:
		return g.Plus(scriptPermissions[p.Kind].grant) == g.ScriptGrants
	default:
		return g.Payloads
	}
}

// Answered reports whether the user has made a choice about the permission,
// which may be to grant less than is asked.
func (p Permission) Answered(g config.Grants) bool {
	_, hasSecret := g.Secrets[p.Target]
	switch p.Kind {
	case PermissionNet:
		return len(g.Net)+len(g.Ask) > 0
	case PermissionRead, PermissionWrite:
		return len(g.Read)+len(g.Write) > 0
	case PermissionSecret:
		return hasSecret
	default:
		return p.MetBy(g)
	}
}

// Wider returns the permissions of a that no permission of b includes.
func Wider(a, b []Permission) []Permission {
	wider := []Permission{}
	for _, p := range a {
		if !slices.ContainsFunc(b, func(q Permission) bool { return p.MetBy(q.Grant()) }) {
			wider = append(wider, p)
		}
	}
	return wider
}

func covers(granted []string, asked string) bool {
	want, err := grant.ParseRule(asked)
	return err == nil && slices.ContainsFunc(granted, func(text string) bool {
		rule, err := grant.ParseRule(text)
		return err == nil && rule.Covers(want)
	})
}

// HowToGrant returns the flag and the config line that grant a permission.
func (pl *Plugin) HowToGrant(p Permission) string {
	var flag, line string
	switch p.Kind {
	case PermissionNet:
		flag, line = "--allow-net "+ShellQuote(p.Target), fmt.Sprintf("net = [%q]", p.Target)
	case PermissionRead, PermissionWrite:
		dir := cmp.Or(p.Dir, "DIR")
		flag, line = fmt.Sprintf("--allow-%s %s", p.Kind, ShellQuote(dir+":"+p.Target)), fmt.Sprintf(`%s = { %q = %q }`, p.Kind, p.Target, dir)
	case PermissionSecret:
		var flags, hosts []string
		if len(p.Hosts) == 0 {
			p.Hosts = []string{"HOST"}
		}
		for _, host := range p.Hosts {
			flags, hosts = append(flags, "--secret "+ShellQuote(p.Target+"@"+host)), append(hosts, fmt.Sprintf("%q", host))
		}
		flag, line = strings.Join(flags, " "), fmt.Sprintf("secrets = { %s = [%s] }", p.Target, strings.Join(hosts, ", "))
	case PermissionRawSecret:
		line = fmt.Sprintf("raw_secrets = [%q]", p.Target)
	case PermissionBrowser, PermissionEvaluate, PermissionSandbox:
		flag, line = scriptPermissions[p.Kind].flag, p.Kind+" = true"
	default:
		flag, line = "--allow-payloads", "payloads = true"
	}
	line = fmt.Sprintf("%s under [plugins.%s] in %s", line, pl.Name, config.FileName)
	if flag == "" {
		return line
	}
	return flag + ", or " + line
}

var shellSafe = regexp.MustCompile(`^[A-Za-z0-9_@:./,-]+$`)

// ShellQuote keeps a text one word, in a command that the user may paste.
func ShellQuote(word string) string {
	if shellSafe.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
