package app

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"foundry/host/internal/config"
	"foundry/host/internal/loop"
	"foundry/host/internal/replay"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// trial is one run of a case: its recording, and what it asked for that the case does not script.
type trial struct {
	recording *replay.Recording
	gaps      []string
}

// try runs a case once, in a data folder that is then removed. Its recording is for a file in dir.
func (s *Suite) try(ctx context.Context, c *replay.Case, dir string) (t trial, err error) {
	scratch, err := os.MkdirTemp("", "foundry-test-")
	if err != nil {
		return t, err
	}
	defer os.RemoveAll(scratch)
	launch, system := s.Project.Launch, s.Project.system
	launch.Set, system.DataDir, system.scratch = slices.Clone(launch.Set), filepath.Join(scratch, "data"), true
	for key, value := range config.Sorted(c.Set) {
		launch.Set = append(launch.Set, key+"="+value)
	}
	p, err := OpenProject(launch, system)
	if err != nil {
		return t, err
	}
	defer p.Close()
	if !s.Live {
		p.isolate()
	}
	choice, err := p.Choose(ctx, c.Agent)
	if err != nil {
		return t, err
	}
	_, plugins, err := p.Reach(ctx, choice)
	if err == nil {
		err = p.CheckSettings(plugins)
	}
	if err == nil {
		err = p.stageFiles(plugins, c.Files, filepath.Join(scratch, "files"), s.Live)
	}
	if err != nil {
		return t, err
	}
	a, err := Open(ctx, p)
	if err != nil {
		return t, err
	}
	defer a.Close()
	script := c.Script()
	if !s.Live {
		a.models = map[string]loop.Model{"/" + Offline: script}
	}
	if !s.Live || len(c.HTTP) > 0 {
		a.standIn = script.Answer
	}
	r, err := a.runCase(ctx, choice, c, script)
	if err == nil {
		t.recording, err = a.Export(ctx, r, dir, CarryNever)
	}
	t.gaps = script.Gaps()
	return t, err
}

func (a *App) runCase(ctx context.Context, choice Choice, c *replay.Case, script *replay.Script) (r run.Run, err error) {
	agent, err := a.Compose(choice)
	if err == nil {
		err = a.CheckModel(agent)
	}
	if err == nil {
		r, err = a.Submit(ctx, agent, run.Request{Owner: c.Owner, OneShot: true, Setup: run.Setup{Content: api.Text(c.Message), Context: json.RawMessage(c.Context)}})
	}
	if err == nil {
		err = a.Engine.Execute(ctx, r.ID, script.Approve)
	}
	if err != nil {
		return r, err
	}
	a.Drain(ctx)
	if err := context.Cause(ctx); err != nil {
		return r, err
	}
	return a.Store.Run(ctx, r.ID)
}

// isolate takes from the config all that needs a secret, or could reach the network
// other than through a plugin's requests.
func (p *Project) isolate() {
	cfg, secrets := p.Config, p.allSecrets()
	p.Getenv = func(name string) string {
		if slices.Contains(secrets, name) {
			return "test-value-of-" + name
		}
		return ""
	}
	p.Launch.Model, p.Launch.Scripts.ScriptGrants, p.flags.budget.Cost = Offline, config.ScriptGrants{}, nil
	cfg.Models, cfg.Secrets, cfg.Budget.Cost = nil, nil, nil
	for name, table := range cfg.Agents {
		table.MCP, table.ScriptGrants, table.Budget.Cost = nil, config.ScriptGrants{}, nil
		cfg.Agents[name] = table
	}
	for key, entry := range cfg.Plugins {
		entry.ScriptGrants = config.ScriptGrants{}
		cfg.Plugins[key] = entry
	}
}

// stageFiles puts a scratch folder in place of each granted one that a case has files
// for, and unless the case is live, of each that could be written.
func (p *Project) stageFiles(plugins []*Plugin, files map[string]string, root string, live bool) error {
	unplaced := maps.Clone(files)
	for _, pl := range plugins {
		given, staged := p.Grants(pl), config.Grants{Read: map[string]string{}, Write: map[string]string{}}
		for _, guest := range slices.AppendSeq(slices.Collect(maps.Keys(given.Read)), maps.Keys(given.Write)) {
			into, dir := staged.Read, filepath.Join(root, filepath.FromSlash(guest))
			if given.Write[guest] != "" {
				if into = staged.Write; !live {
					into[guest] = dir
				}
			}
			for name, content := range files {
				if strings.HasPrefix(name, strings.TrimSuffix(guest, "/")+"/") {
					if err := WriteFile(filepath.Join(root, filepath.FromSlash(name)), []byte(content)); err != nil {
						return err
					}
					into[guest] = dir
					delete(unplaced, name)
				}
			}
			if err := os.MkdirAll(dir, 0o700); err != nil {
				return err
			}
		}
		p.Consent(pl, staged)
	}
	if len(unplaced) > 0 {
		return fmt.Errorf("the file %s is in no folder that a plugin is granted; grant one at that path in the guest", slices.Min(slices.Collect(maps.Keys(unplaced))))
	}
	return nil
}
