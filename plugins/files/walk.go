package main

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// The costs of work, in rough nanoseconds of a guest's time. A walk stops when
// its budget is spent, so that it ends with partial results and not at the
// host's time limit. It counts work since a guest's clock stands still in a call.
const (
	costOfEntry      = 10_000
	costOfRule       = 1_000
	costOfOpen       = 600_000
	costOfByte       = 30
	costOfRegexpStep = 100
)

var walkBudget int64 = 12e9

// entry is a file or a folder that a walk has reached.
type entry struct {
	fs.DirEntry
	path string
	// names is path split at its slashes, and depth counts those below the start.
	names []string
	depth int
	// ignored folders are reported, but not entered.
	ignored bool
}

// walker visits a tree in the order of its names, and follows no links.
type walker struct {
	// visit returns false to end the walk.
	visit func(entry) bool
	// maxDepth of 0 means no limit.
	maxDepth int

	spent int64
	// stoppedAt is the path at which the budget ran out, if it did.
	stoppedAt  string
	unreadable int
}

// walk visits what is inside a folder. The folder itself is never ignored, since
// it was asked for by name.
func (w *walker) walk(start string) error {
	rules := ignoreRules{}.with(".git/info/exclude", 0)
	var names []string
	if start != "." {
		names = strings.Split(start, "/")
	}
	for i := range names {
		rules = rules.with(path.Join(path.Join(names[:i]...), ".gitignore"), i)
	}
	for i := range names {
		if rules.above(i+1).ignores(names[:i+1], true) {
			rules = nil // or a rule such as "build/**" would hide all that was asked for
		}
	}
	children, err := os.ReadDir(onDisk(start))
	if err != nil {
		return readError(start, err)
	}
	w.descend(entry{path: start, names: names}, children, rules)
	return nil
}

func (w *walker) descend(folder entry, children []fs.DirEntry, rules ignoreRules) (more bool) {
	if slices.ContainsFunc(children, func(c fs.DirEntry) bool { return c.Name() == ".gitignore" }) {
		rules = rules.with(path.Join(folder.path, ".gitignore"), len(folder.names))
	}
	for _, child := range children {
		e := entry{
			DirEntry: child,
			path:     path.Join(folder.path, child.Name()),
			names:    append(slices.Clip(folder.names), child.Name()),
			depth:    folder.depth + 1,
		}
		if !w.spend(costOfEntry+costOfRule*int64(len(rules)), e.path) {
			return false
		}
		e.ignored = child.Name() == ".git" || rules.ignores(e.names, child.IsDir())
		if !w.visit(e) {
			return false
		}
		if !child.IsDir() || e.ignored || e.depth == w.maxDepth {
			continue
		}
		w.spent += costOfOpen
		if grandchildren, err := os.ReadDir(onDisk(e.path)); err != nil {
			w.unreadable++
		} else if !w.descend(e, grandchildren, rules) {
			return false
		}
	}
	return true
}

// spend reports whether the budget covers some work on the file at path.
func (w *walker) spend(cost int64, path string) bool {
	if w.spent += cost; w.spent > walkBudget {
		w.stoppedAt = path
		return false
	}
	return true
}

// notes returns the markers for what the walk missed.
func (w *walker) notes() string {
	var notes string
	if w.unreadable > 0 {
		notes += "[" + plural(w.unreadable, "path") + " could not be read.]\n"
	}
	if w.stoppedAt != "" {
		notes += "[Stopped at " + w.stoppedAt + ": this is too much for one call. Narrow it with path or glob.]\n"
	}
	return notes
}
