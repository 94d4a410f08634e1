package app

import (
	"errors"
	"fmt"
	"os/exec"

	"foundry/host/internal/config"
	"foundry/scripting/browser"
)

// diagnosePrograms looks for what scripts and MCP servers run. It starts none of them.
func (p *Project) diagnosePrograms() (all []Diagnosis) {
	for key, table := range config.Sorted(p.Config.MCP) {
		server, err := p.Config.ResolveMCP(key, p.Getenv)
		detail := "over HTTP (not tried)"
		if err == nil && table.Command != "" {
			if detail, err = exec.LookPath(server.Command); err != nil {
				err = fmt.Errorf("%s was not found; install it, or correct command in %s", server.Command, config.FileName)
			}
		}
		all = append(all, diagnose("MCP servers", key, detail, err))
	}
	var granted config.ScriptGrants
	for _, pl := range p.Config.Plugins {
		granted = granted.Plus(pl.ScriptGrants)
	}
	for _, agent := range p.Config.Agents {
		granted = granted.Plus(agent.ScriptGrants)
	}
	optional := func(name string, needed bool, find func() (string, error)) {
		detail, err := find()
		d := diagnose("Scripts", name, detail, err)
		if err != nil && !needed {
			d.Status = Absent
		}
		all = append(all, d)
	}
	optional("browser", granted.Browser, p.findBrowser)
	optional("sandbox", granted.Sandbox, p.findSandbox)
	return all
}

func (p *Project) findBrowser() (string, error) {
	if p.Config.Browser.Remote != "" {
		return "remote (not tried)", nil
	}
	return browser.Find(p.Config.Browser.Path)
}

func (p *Project) findSandbox() (string, error) {
	chosen := p.Config.Sandbox
	for _, backend := range [][2]string{{"bubblewrap", "bwrap"}, {"docker", "docker"}, {"podman", "podman"}} {
		suits := chosen.Backend == backend[0] || chosen.Backend == "" && (chosen.Image == "" || backend[0] != "bubblewrap")
		if path, err := exec.LookPath(backend[1]); err == nil && suits {
			return path + " (not tried)", nil
		}
	}
	if chosen.Backend != "" {
		return "", fmt.Errorf("%s was not found; install it, or correct backend under [sandbox]", chosen.Backend)
	}
	return "", errors.New("no back end was found; install bubblewrap, Docker or Podman")
}
