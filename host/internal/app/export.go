package app

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"foundry/host/internal/replay"
	"foundry/host/internal/run"
)

// When a recording carries a plugin's module.
const (
	// CarryAuto is when its source could not be found from the file.
	CarryAuto   = "auto"
	CarryAlways = "always"
	CarryNever  = "never"
)

// Recording returns a run's recording, without secrets and with no module in it.
func (a *App) Recording(ctx context.Context, r run.Run) (*replay.Recording, error) {
	rec, err := replay.Export(ctx, a.Store, r)
	if err != nil || a.scrubber == nil {
		return rec, err
	}
	// The journal has none of the secrets that were known at the time. These are today's.
	return rec, rec.Scrub(a.scrubber)
}

// Export returns the recording for a file in a folder, or for "" in any folder of the project.
func (a *App) Export(ctx context.Context, r run.Run, dir, carry string) (*replay.Recording, error) {
	rec, err := a.Recording(ctx, r)
	if err != nil {
		return nil, err
	}
	home, inProject := canonical(a.home()), true
	if dir != "" {
		dir = canonical(dir)
		down, err := filepath.Rel(home, dir)
		if inProject = err == nil && filepath.IsLocal(down); inProject {
			up, _ := filepath.Rel(dir, home)
			rec.Project = filepath.ToSlash(up)
		}
	}
	for name, b := range rec.Plugins {
		pl := a.identify(b.ID)
		_, firstParty := pl.firstParty()
		_, missing := os.Stat(pl.Entry.Source)
		if path, err := filepath.Rel(home, canonical(pl.Entry.Source)); firstParty {
			b.Source = pl.Entry.Source
		} else if err == nil && missing == nil && filepath.IsLocal(path) {
			b.Source = filepath.ToSlash(path)
		}
		if found := firstParty || inProject && (pl.Configured || b.Source != ""); carry == CarryNever || carry == CarryAuto && found {
			continue
		}
		wasm, err := a.Store.Record(ctx, b.SHA256)
		if err != nil {
			return nil, fmt.Errorf("cannot read the module of plugin %q: %w", name, err)
		}
		rec.Carry(wasm)
	}
	return rec, nil
}

// ReadRecording reads a recording's file. Its errors leave it to the caller to name that.
func ReadRecording(path string) (*replay.Recording, error) {
	file, err := readRegular(path, replay.MaxBytes)
	if err != nil {
		return nil, err
	}
	return replay.Decode(file)
}
