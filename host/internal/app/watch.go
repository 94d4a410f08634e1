package app

import (
	"slices"

	"foundry/host/internal/build"
)

// watch follows what one plugin is made from.
type watch struct {
	// paths are listed anew for each build, so that a file which only a failed build
	// has read is watched too.
	paths []string
	// seen is how they were last time, and loaded how they were as the last build began.
	seen, loaded string
}

func newWatch(pl *Plugin) *watch {
	w := &watch{}
	w.begin(pl, nil)
	if pl.isFolder() {
		// A save while the server started is not in its build. If there was none, the cache answers.
		w.loaded = ""
	}
	return w
}

// begin notes the state that a build is about to read.
func (w *watch) begin(pl *Plugin, paths []string) {
	w.paths = paths
	w.seen = w.glance(pl)
	w.loaded = w.seen
}

// due reports whether there is a change, and it has stood since the last look.
func (w *watch) due(pl *Plugin) bool {
	last := w.seen
	w.seen = w.glance(pl)
	return w.seen == last && w.changed()
}

// changed reports whether the last look found what no build has read.
func (w *watch) changed() bool { return w.seen != w.loaded }

func (w *watch) glance(pl *Plugin) string {
	source := canonical(pl.Entry.Source)
	return build.Glance(source, sortedSet(slices.Concat([]string{source}, w.paths, pl.Inputs)))
}
