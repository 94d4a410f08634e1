package app

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"foundry/host/internal/build"
	"foundry/host/internal/bundle"
	"foundry/host/internal/config"
	"foundry/host/internal/model"
	"foundry/host/internal/run"
)

// The states of a [Diagnosis].
const (
	Healthy = "ok"
	// Absent is for what is not there, and is not needed.
	Absent = "absent"
	// Broken is for what keeps this project from working.
	Broken = "problem"
)

// Diagnosis is the state of one thing that Foundry uses. It holds no secret.
type Diagnosis struct {
	Group  string `json:"group"`
	Name   string `json:"name"`
	Status string `json:"status"`
	Detail string `json:"detail"`
}

func diagnose(group, name, detail string, err error) Diagnosis {
	if err != nil {
		return Diagnosis{group, name, Broken, err.Error()}
	}
	return Diagnosis{group, name, Healthy, detail}
}

// DiagnoseToolchains reports on each language, as seen from dir.
func DiagnoseToolchains(ctx context.Context, dir string) (all []Diagnosis) {
	for _, t := range build.Toolchains(ctx, dir) {
		d := Diagnosis{"Toolchains", t.Language, Healthy, t.Version}
		if t.Problem != "" {
			d.Status, d.Detail = Absent, t.Problem
		}
		all = append(all, d)
	}
	return all
}

// Diagnose reports on the project's folders, models, plugins and secrets. It builds no
// plugin, runs none, and uses no network but to reach its database.
func (p *Project) Diagnose(ctx context.Context) []Diagnosis {
	all := slices.Concat(p.diagnoseFiles(), p.diagnoseDatabase(ctx), p.diagnoseModels())
	for key := range config.Sorted(p.Config.Plugins) {
		detail, err := p.diagnosePlugin(ctx, p.identify(key))
		all = append(all, diagnose("Plugins", key, detail, err))
	}
	how := "built with Go on first use"
	if bundle.Compiled(bundle.Plugins()[0]) {
		how = "compiled"
	}
	all = append(all, Diagnosis{"Plugins", "first-party", Healthy, strings.Join(bundle.Plugins(), ", ") + " (" + how + ")"})
	all = append(all, p.diagnosePrograms()...)
	for _, name := range p.allSecrets() {
		_, err := p.Config.SecretValue(name, p.Getenv)
		all = append(all, diagnose("Secrets", name, "set", err))
	}
	scrubber := p.newScrubber()
	for i := range all {
		all[i].Detail = scrubber.String(all[i].Detail)
	}
	return all
}

func (p *Project) diagnoseFiles() []Diagnosis {
	const group = "Project"
	all := []Diagnosis{{group, "config", Healthy, p.Config.Path}}
	if p.Config.Path == "" {
		all[0] = Diagnosis{group, "config", Absent, "no " + config.FileName + " in this folder"}
	}
	if env := filepath.Join(p.home(), ".env"); isFile(env) {
		all = append(all, Diagnosis{group, ".env", Healthy, env})
	}
	data := p.DataDir
	if !p.HasJournal() {
		data += " (no journal there yet)"
	}
	_, cacheErr := p.cache()
	return append(all, diagnose(group, "data", data, checkWritable(p.DataDir)), diagnose(group, "cache", p.cacheRoot(), cacheErr))
}

// checkWritable tries the folder, or if it is yet to be made, the nearest that exists.
func checkWritable(dir string) error {
	if dir == "" {
		return errNoDataDir
	}
	nearest := dir
	for _, err := os.Lstat(nearest); err != nil && nearest != filepath.Dir(nearest); _, err = os.Lstat(nearest) {
		nearest = filepath.Dir(nearest)
	}
	file, err := os.CreateTemp(nearest, ".foundry-doctor-")
	if err != nil {
		return fmt.Errorf("%s cannot be written (%w); choose another folder with --data", dir, err)
	}
	return cmp.Or(file.Close(), os.Remove(file.Name()))
}

func (p *Project) diagnoseModels() (all []Diagnosis) {
	const group = "Models"
	try := func(name string, cfg model.Config, err error) {
		if err == nil {
			_, err = model.New(cfg, p.Getenv)
		}
		all = append(all, diagnose(group, name, strings.TrimSuffix(cfg.Provider+"/"+cfg.Model, "/"), err))
	}
	if spec := p.Launch.DefaultModel; spec != "" {
		cfg, err := p.parseModel(spec)
		try("FOUNDRY_MODEL", cfg, err)
	}
	for key := range config.Sorted(p.Config.Models) {
		cfg, err := p.parseModel(key)
		try(key, cfg, err)
	}
	if !p.HasModel() {
		all = append(all, Diagnosis{group, "default", Absent, "an offline stand-in answers; set FOUNDRY_MODEL to PROVIDER/NAME, or add [models.default] to " + config.FileName})
	}
	if set := slices.DeleteFunc(p.keyVariables(), func(name string) bool { return p.Getenv(name) == "" }); len(set) > 0 {
		all = append(all, Diagnosis{group, "keys", Healthy, strings.Join(set, ", ")})
	}
	return all
}

func (p *Project) diagnosePlugin(ctx context.Context, pl *Plugin) (string, error) {
	source := pl.Entry.Source
	for _, mounts := range []map[string]string{pl.Entry.Read, pl.Entry.Write} {
		for _, dir := range config.Sorted(mounts) {
			if info, err := os.Stat(dir); err != nil || !info.IsDir() {
				return "", fmt.Errorf("it is granted %s, which is not a folder; make it, or correct %s", dir, config.FileName)
			}
		}
	}
	name, firstParty := pl.firstParty()
	switch {
	case firstParty:
		return source, bundle.CheckPlugin(name)
	case pl.isFolder():
		t := build.ToolchainOf(ctx, pl.folder())
		if t.Problem != "" {
			return "", fmt.Errorf("%s: %s", source, t.Problem)
		}
		return fmt.Sprintf("%s (%s)", source, t.Language), nil
	case isShared(source): // it might have to be downloaded
		return source + " (not tried)", nil
	}
	wasm, err := p.read(ctx, pl)
	if err != nil {
		return "", fmt.Errorf("%w; correct its source in %s", err, config.FileName)
	}
	return source, pl.CheckPin(run.Hash(wasm))
}
