package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"foundry/host/internal/build"
	"foundry/host/internal/bundle"
	"foundry/host/internal/config"
	"foundry/host/internal/pull"
)

// locate returns the source that an argument means. The bare name of a first-party
// plugin always means that plugin, whatever the working folder holds.
func (p *Project) locate(arg string) string {
	switch {
	case strings.HasPrefix(arg, config.FirstParty) || pull.Is(arg):
		return arg
	case slices.Contains(bundle.Plugins(), arg):
		return config.FirstParty + arg
	}
	return canonical(config.Abs(p.Launch.Dir, arg))
}

// firstParty returns the name of the first-party plugin that this is, if it is one.
func (pl *Plugin) firstParty() (string, bool) {
	return strings.CutPrefix(pl.Entry.Source, config.FirstParty)
}

func (p *Project) readFirstParty(ctx context.Context, pl *Plugin, name string) ([]byte, error) {
	if _, err := os.Lstat(config.Abs(p.Launch.Dir, name)); err == nil && !pl.Configured {
		p.progress("Using the first-party plugin %s; for the %[1]s in this folder, write ./%[1]s", name)
	}
	module, err := bundle.Plugin(ctx, name, p.cache, func() { p.progress("Building %s (once for this Foundry)", name) })
	if _, missing := errors.AsType[*build.MissingError](err); missing {
		err = fmt.Errorf("%w, or use a release of Foundry, which has it compiled", err)
	}
	return module, err
}

// folder describes the plugin's source as one to build.
func (pl *Plugin) folder() build.Source {
	return build.Source{Dir: canonical(pl.Entry.Source), Command: pl.Entry.Build, Inputs: pl.Entry.Inputs}
}

func (pl *Plugin) isFolder() bool {
	info, err := os.Stat(pl.Entry.Source)
	return err == nil && info.IsDir()
}

func (p *Project) readFolder(ctx context.Context, pl *Plugin) ([]byte, error) {
	store, err := p.cache()
	if err != nil {
		return nil, err
	}
	src := pl.folder()
	src.Force = p.forceBuilds
	built, err := build.Build(ctx, src, store, func() { p.progress("Building %s", pl.Name) })
	if err != nil {
		return nil, err
	}
	pl.Inputs = built.Inputs
	return built.Module, nil
}

// Rebuild loads a source folder from a new run of its toolchain, whatever the cache holds
// and whatever hash the config pins.
func (p *Project) Rebuild(ctx context.Context, arg string) (*Plugin, error) {
	pl := p.identify(arg)
	_, firstParty := pl.firstParty()
	// What is asked for here is a folder, so one that has a first-party plugin's name comes first.
	if local := p.identify(config.Abs(p.Launch.Dir, arg)); firstParty && pl.ID != arg && local.isFolder() {
		arg, pl = local.Entry.Source, local
	}
	if pull.Is(pl.Entry.Source) {
		return nil, fmt.Errorf("%s is downloaded, not built; give the folder of a plugin's source", arg)
	}
	if _, err := os.Stat(pl.Entry.Source); !firstParty && !pl.isFolder() && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is a file; give the folder of a plugin's source", pl.Entry.Source)
	}
	p.forceBuilds, p.ignorePins = true, true
	return p.Load(ctx, arg)
}

// madeFrom lists the files and folders that a plugin's next module would come from.
func (p *Project) madeFrom(ctx context.Context, pl *Plugin) []string {
	store, _ := p.cache() // without one, the inputs are listed afresh
	if pl.isFolder() {
		return build.Inputs(ctx, pl.folder(), store)
	}
	return append(p.extismInputs(pl.Entry.Source), pl.Entry.Source)
}

// trustedFor lists all that decides what a plugin's next module is.
func (p *Project) trustedFor(pl *Plugin) []string {
	if _, ok := pl.firstParty(); ok || pull.Is(pl.Entry.Source) {
		return nil
	}
	store, _ := p.cache()
	return slices.Concat(build.Trusted(context.Background(), pl.folder(), store), p.extismInputs(pl.Entry.Source), []string{pl.Entry.Source})
}
