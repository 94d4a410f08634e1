package app

import (
	"foundry/host/internal/config"
	"foundry/sdk/api"
)

// The kinds of permission that a plugin's scripts need. Each is also its key in the config.
const (
	PermissionBrowser  = "browser"
	PermissionEvaluate = "evaluate"
	PermissionSandbox  = "sandbox"
)

type scriptPermission struct {
	flag, meaning string
	grant         config.ScriptGrants
}

var scriptPermissions = map[string]scriptPermission{
	PermissionBrowser:  {"--browser", "browser: driving Chromium, on the hosts that it is granted", config.ScriptGrants{Browser: true}},
	PermissionEvaluate: {"--allow-evaluate", "evaluate: running its own code in the browser's pages, which can read what is typed there", config.ScriptGrants{Evaluate: true}},
	PermissionSandbox:  {"--sandbox", "sandbox: running commands in a confined workspace", config.ScriptGrants{Sandbox: true}},
}

func askedForScripts(p api.Permissions) (asked []Permission) {
	if p.Browser != nil {
		asked = append(asked, Permission{Kind: PermissionBrowser, Reason: p.Browser.Reason})
		if p.Browser.Evaluate {
			asked = append(asked, Permission{Kind: PermissionEvaluate, Reason: p.Browser.Reason})
		}
	}
	if p.Sandbox != nil {
		asked = append(asked, Permission{Kind: PermissionSandbox, Reason: p.Sandbox.Reason})
	}
	return asked
}

func grantedForScripts(g config.ScriptGrants) (lines []string) {
	for _, p := range config.Sorted(scriptPermissions) {
		if g.Plus(p.grant) == g {
			lines = append(lines, p.meaning)
		}
	}
	if g.Browser && g.Profile != "" {
		lines = append(lines, "browser profile "+g.Profile)
	}
	return lines
}

// scriptFlagsFor returns those of the flags' grants that a plugin asks for.
func (p *Project) scriptFlagsFor(pl *Plugin) (g config.ScriptGrants) {
	flags := p.Launch.Scripts.ScriptGrants
	for _, asked := range askedForScripts(pl.Module.Manifest.Permissions) {
		if one := scriptPermissions[asked.Kind].grant; flags.Plus(one) == flags {
			g = g.Plus(one)
		}
	}
	if pl.Module.Manifest.Permissions.Browser != nil {
		g.Profile = flags.Profile
	}
	return g
}
