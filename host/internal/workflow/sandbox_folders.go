package workflow

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// CheckFolders refuses to lend the sandbox a folder that holds one of the hidden paths,
// or is inside one. A mount cannot leave out a file that is yet to be made or replaced.
func (g *SandboxGrant) CheckFolders(hidden []string) error {
	for _, inside := range slices.Sorted(maps.Keys(g.Read)) {
		for _, path := range hidden {
			if dir := g.Read[inside]; isWithin(path, dir) || isWithin(dir, path) {
				return fmt.Errorf("read under [sandbox] lends %s, and so %s, which is for Foundry's secrets or data; lend a folder apart from that", dir, path)
			}
		}
	}
	return nil
}

// isWithin reports whether a path, which need not exist, is in dir, however either is spelled.
func isWithin(path, dir string) bool {
	outer, err := os.Stat(dir)
	if err != nil {
		return false
	}
	for {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
		if info, err := os.Stat(path); err == nil && os.SameFile(info, outer) {
			return true
		}
		if path == filepath.Dir(path) {
			return false
		}
		path = filepath.Dir(path)
	}
}
