package app

import (
	"path/filepath"

	"foundry/host/internal/build"
)

// configWatch follows the files that are read only at the start.
type configWatch struct {
	paths          []string
	seen, reported string
}

func newConfigWatch(p *Project) *configWatch {
	paths := []string{p.Config.Path, filepath.Join(p.home(), ".env")}
	now := build.Glance("", paths)
	return &configWatch{paths, now, now}
}

// changed reports each change once, when it has stood since the last look.
func (w *configWatch) changed() bool {
	last := w.seen
	if w.seen = build.Glance("", w.paths); w.seen != last || w.seen == w.reported {
		return false
	}
	w.reported = w.seen
	return true
}
