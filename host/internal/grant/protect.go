package grant

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	maxSurveyEntries = 10_000 // in the mount, and in each protected folder
	maxSurveyLinks   = 256
	maxHostLinks     = 40 // in one host path
)

// Protection lists what stays protected inside a granted folder. Each is the
// absolute host path of a file or a folder, which need not exist yet.
type Protection struct {
	// Hidden paths are out of reach and unlisted.
	Hidden []string
	// ReadOnly paths cannot be written, created, removed or renamed.
	ReadOnly []string
}

// processPaths show this process's environment, memory and open files as
// regular files.
var processPaths = []string{"/proc", "/dev/fd"}

// shield is what is protected in one mount. Its keys are folded paths within
// the mount, each name after a slash, and "" is the mount itself.
type shield struct {
	levels map[string]level
	// pinned holds the folders and links on the way to a protected path. Moving
	// or replacing one would change what that path names.
	pinned map[string]bool
	// linked holds the hidden files that have other hard links.
	linked []fs.FileInfo
}

// survey builds a shield. It compares folders by identity, so it does not
// matter how the mount and the protected paths are spelled.
type survey struct {
	shield
	write bool
	chain []fs.FileInfo // the mount, then the folders above it
	links int
}

// newShield surveys the folder at the absolute path dir.
func newShield(dir string, write bool, p Protection) (shield, error) {
	s := survey{shield: shield{levels: map[string]level{}, pinned: map[string]bool{}}, write: write}
	resolved, _ := trace(dir)
	for _, path := range []string{dir, resolved} {
		for name := range strings.SplitSeq(filepath.ToSlash(path), "/") {
			s.raise("", nameLevel(foldName(name)))
		}
	}
	for path := resolved; ; path = filepath.Dir(path) {
		info, err := os.Stat(path)
		if err != nil {
			return shield{}, err
		}
		if s.chain = append(s.chain, info); path == filepath.Dir(path) {
			break
		}
	}
	for _, path := range processPaths {
		if filepath.IsAbs(path) {
			s.protect(path, hidden)
		}
	}
	for _, path := range p.Hidden {
		s.explore(s.protect(path, hidden), hidden)
	}
	for _, path := range p.ReadOnly {
		s.explore(s.protect(path, readOnly), readOnly)
	}
	if s.levels[""] == hidden {
		return s.shield, nil
	}
	// These are asked for by name, so that no number of files can crowd them out.
	for _, name := range []string{".env", ".git", "foundry.toml"} {
		s.explore(filepath.Join(resolved, name), nameLevel(name))
	}
	s.explore(resolved, unprotected)
	return s.shield, nil
}

func (s *survey) raise(key string, l level) { s.levels[key] = max(s.levels[key], l) }

// protect records a host path, and returns where it leads.
func (s *survey) protect(path string, l level) string {
	resolved, way := trace(path)
	for _, step := range way {
		if key, inside := s.key(step); inside {
			s.pinned[key] = true
		}
	}
	if key, inside := s.key(resolved); inside {
		s.raise(key, l)
	}
	if info, err := os.Stat(resolved); err == nil && containsFile(s.chain, info) {
		s.raise("", l)
	}
	return resolved
}

// key returns the shield's key for a host path, if it is within the mount.
func (s *survey) key(path string) (key string, inside bool) {
	for {
		if info, err := os.Lstat(path); err == nil && os.SameFile(info, s.chain[0]) {
			return key, true
		}
		parent := filepath.Dir(path)
		if parent == path {
			return "", false
		}
		key, path = "/"+foldName(filepath.Base(path))+key, parent
	}
}

// explore looks, breadth first, for the other names of protected files: the
// targets of protected links, such as a .env or a Git hook, and hard links.
func (s *survey) explore(start string, l level) {
	type item struct {
		path  string
		kind  fs.FileMode
		level level
	}
	info, err := os.Lstat(start)
	if err != nil || l == readOnly && !s.write {
		return
	}
	queue := []item{{start, info.Mode().Type(), l}}
	for i := 0; i < len(queue); i++ {
		it := queue[i]
		if !it.kind.IsDir() {
			s.visit(it.path, it.kind, it.level)
			continue
		}
		name := filepath.Base(it.path)
		if i > 0 && (name == "node_modules" || name == "objects" && it.level == readOnly) {
			continue
		}
		for _, entry := range someEntries(it.path, maxSurveyEntries-len(queue)) {
			l := max(it.level, nameLevel(foldName(entry.Name())))
			queue = append(queue, item{filepath.Join(it.path, entry.Name()), entry.Type(), l})
		}
	}
}

func (s *survey) visit(path string, kind fs.FileMode, l level) {
	if l == unprotected || l == readOnly && !s.write {
		return
	}
	if kind&fs.ModeSymlink != 0 {
		if s.links++; s.links > maxSurveyLinks {
			return
		}
		path = s.protect(path, l)
	}
	if l == readOnly && filepath.Base(path) != ".git" {
		return
	}
	info, err := os.Lstat(path)
	switch {
	case err != nil || !info.Mode().IsRegular():
	case l == readOnly:
		if dir := gitDir(path); dir != "" {
			s.protect(dir, readOnly)
		}
	case hasOtherLinks(path, info):
		s.linked = append(s.linked, info)
	}
}

// gitDir returns the repository that a .git file points to, or "".
func gitDir(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxPathBytes))
	dir, ok := strings.CutPrefix(string(content), "gitdir:")
	if err != nil || !ok {
		return ""
	}
	if dir = strings.TrimSpace(dir); filepath.IsAbs(dir) {
		return dir
	}
	return filepath.Join(filepath.Dir(path), dir)
}

// someEntries returns up to limit of a host folder's entries, as far as it can be read.
func someEntries(path string, limit int) []fs.DirEntry {
	if limit <= 0 {
		return nil
	}
	dir, err := os.OpenFile(path, os.O_RDONLY|openNonblocking, 0)
	if err != nil {
		return nil
	}
	defer dir.Close()
	entries, _ := dir.ReadDir(limit)
	return entries
}

// trace follows the links in an absolute host path that need not exist. It
// returns where the path leads, and every entry that it passes.
func trace(path string) (resolved string, way []string) {
	var pending []string
	enter := func(path string) {
		if volume := filepath.VolumeName(path); filepath.IsAbs(path) {
			resolved, path = volume+string(filepath.Separator), path[len(volume):]
		}
		pending = append(strings.Split(filepath.ToSlash(path), "/"), pending...)
	}
	enter(path)
	for links := 0; len(pending) > 0; {
		name := pending[0]
		pending = pending[1:]
		next := filepath.Join(resolved, name)
		way = append(way, next)
		if target, err := os.Readlink(next); err == nil && links < maxHostLinks {
			links++
			enter(target)
			continue
		}
		if shortName.MatchString(name) {
			if long, err := filepath.EvalSymlinks(next); err == nil {
				next, way = long, append(way, long)
			}
		}
		resolved = next
	}
	return resolved, way
}

func containsFile(files []fs.FileInfo, file fs.FileInfo) bool {
	return slices.ContainsFunc(files, func(other fs.FileInfo) bool { return os.SameFile(file, other) })
}
