package grant

import (
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const (
	maxPathBytes = 4096
	maxPathDepth = 64
	maxPathSteps = 256 // names in a path and in the links that it follows
	maxPathLinks = 16
)

// The reasons for refusing a file.
const (
	reasonOutside   = "which leads out of the granted folder"
	reasonHidden    = "which is kept from plugins"
	reasonProtected = "which plugins may not change"
	reasonReadOnly  = "which is granted for reading only"
)

// place is an entry of a mount, reached through no symbolic link.
type place struct {
	path  string      // for os.Root
	key   string      // for the shield
	info  fs.FileInfo // nil if there is no such entry
	level level
}

// locate resolves name one entry at a time, so that each name on the way is
// checked, also those inside links. It refuses what is hidden, whether or not it
// exists. Only the last entry may be missing. The caller holds treeLock.
func (f *Folder) locate(name string, followLast bool) (place, error) {
	fail := func(err error) (place, error) {
		return place{}, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	if len(name) > maxPathBytes {
		return fail(syscall.ENAMETOOLONG)
	}
	top, err := f.root.Lstat(".")
	if err != nil {
		return place{}, err
	}
	stack := []place{{path: ".", info: top, level: f.shield.levels[""]}}
	pending := splitNames(name)
	// What is reached through a protected link is protected too.
	viaLinks, links := unprotected, 0
	for steps := 0; len(pending) > 0; steps++ {
		dir, next := stack[len(stack)-1], pending[0]
		pending = pending[1:]
		switch {
		case steps == maxPathSteps || len(stack) > maxPathDepth:
			return fail(syscall.ENAMETOOLONG)
		case dir.info == nil:
			return fail(syscall.ENOENT)
		case !dir.info.IsDir():
			return fail(syscall.ENOTDIR)
		case next == ".." && len(stack) == 1:
			return place{}, f.refuse(name, reasonOutside)
		case next == "..":
			stack = stack[:len(stack)-1]
			continue
		case !isOneName(next):
			return fail(syscall.EINVAL)
		}
		p, err := f.child(dir, next)
		if err != nil {
			return place{}, err
		}
		if p.level == hidden {
			return place{}, f.refuse(name, reasonHidden)
		}
		if !p.isLink() || len(pending) == 0 && !followLast {
			stack = append(stack, p)
			continue
		}
		if links++; links > maxPathLinks {
			return fail(syscall.ELOOP)
		}
		target, err := f.linkTarget(name, p)
		if err != nil {
			return place{}, err
		}
		viaLinks = max(viaLinks, p.level)
		pending = append(splitNames(target), pending...)
	}
	p := stack[len(stack)-1]
	p.level = max(p.level, viaLinks)
	return p, nil
}

// existing is locate for an entry that must exist.
func (f *Folder) existing(name string, followLast bool) (place, error) {
	p, err := f.locate(name, followLast)
	if err == nil && p.info == nil {
		err = &fs.PathError{Op: "open", Path: name, Err: syscall.ENOENT}
	}
	return p, err
}

// child looks up one name in dir.
func (f *Folder) child(dir place, name string) (place, error) {
	p := f.named(dir, name, nil)
	if p.level == hidden {
		return p, nil
	}
	info, err := f.root.Lstat(p.path)
	if errors.Is(err, fs.ErrNotExist) {
		return p, nil
	} else if err != nil {
		return p, err
	}
	if shortName.MatchString(name) {
		// A short name that exists but is not listed is an alias, perhaps of a
		// protected entry.
		entries, err := f.list(dir.path, maxListEntries)
		if err != nil {
			return p, err
		}
		if !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), name) }) {
			p.level = hidden
			return p, nil
		}
	}
	return f.named(dir, name, info), nil
}

// named returns the place for an entry of dir. Its info may be nil.
func (f *Folder) named(dir place, name string, info fs.FileInfo) place {
	folded := foldName(name)
	p := place{path: path.Join(dir.path, name), key: dir.key + "/" + folded, info: info}
	p.level = max(dir.level, nameLevel(folded), f.shield.levels[p.key])
	if info != nil && containsFile(f.shield.linked, info) {
		p.level = hidden
	}
	return p
}

// linkTarget reads a link, and refuses one that is not relative.
func (f *Folder) linkTarget(name string, link place) (string, error) {
	target, err := f.root.Readlink(link.path)
	if err != nil {
		return "", err
	}
	if target = filepath.ToSlash(target); path.IsAbs(target) || filepath.VolumeName(target) != "" {
		return "", f.refuse(name, reasonOutside)
	}
	return target, nil
}

func (p place) isLink() bool { return p.info != nil && p.info.Mode()&fs.ModeSymlink != 0 }

func splitNames(name string) []string {
	return slices.DeleteFunc(strings.Split(name, "/"), func(s string) bool { return s == "" || s == "." })
}
