package grant

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	maxListEntries   = 100_000
	maxRenameEntries = 20_000 // below a folder that is renamed
)

// treeLock keeps a path from changing its meaning between its check and its
// use. Guests make no links, so only a rename can do that: it locks for writing
// and all else for reading. There is one lock because mounts can overlap.
var treeLock sync.RWMutex

// Folder is a granted folder. It is safe for concurrent use.
//
// Its methods take slash paths relative to the mount, with or without a leading
// slash. They return a [*Refusal] for what is not granted, and otherwise errors
// that wrap a [syscall.Errno], an error of package fs, or [ErrTooLarge].
type Folder struct {
	root   *os.Root
	mount  Mount
	shield shield
}

// OpenFolder opens a mount. One inside a hidden path is refused, and one inside
// a read-only path opens but refuses every write. The links that lead from
// protected paths are read now, and not again.
func OpenFolder(m Mount, p Protection) (*Folder, error) {
	for _, path := range slices.Concat(p.Hidden, p.ReadOnly) {
		if !filepath.IsAbs(path) {
			return nil, fmt.Errorf("the protected path %q is not absolute", path)
		}
	}
	dir, err := filepath.Abs(m.Dir)
	if err != nil {
		return nil, fmt.Errorf("folder %s: %w", m.Dir, err)
	}
	treeLock.RLock()
	defer treeLock.RUnlock()
	if info, err := os.Stat(dir); err != nil {
		return nil, fmt.Errorf("folder %s: %w", m.Dir, errors.Unwrap(err))
	} else if !info.IsDir() {
		return nil, fmt.Errorf("folder %s: %w; grant the folder that holds it", m.Dir, syscall.ENOTDIR)
	}
	f := &Folder{mount: m}
	if f.shield, err = newShield(dir, m.Write, p); err != nil {
		return nil, fmt.Errorf("folder %s: %w", m.Dir, err)
	}
	if f.shield.levels[""] == hidden {
		return nil, fmt.Errorf("folder %s: %w", m.Dir, f.refuse("", reasonHidden))
	}
	if f.root, err = os.OpenRoot(dir); err != nil {
		return nil, fmt.Errorf("folder %s: %w", m.Dir, err)
	}
	return f, nil
}

// Close releases the folder. Files that were opened stay open.
func (f *Folder) Close() error { return f.root.Close() }

// OpenFile opens a regular file; a folder gives [syscall.EISDIR]. It ignores
// flags that package os does not define, and never makes a file executable.
//
// The file's Name is a host path, and its descriptor allows changes of mode and
// time even when it is open for reading. Neither may reach a guest.
func (f *Folder) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	const changing = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREATE | os.O_TRUNC
	const exclusive = os.O_CREATE | os.O_EXCL
	const irregular = "which is not a regular file"
	flag &= changing | os.O_EXCL | os.O_SYNC
	treeLock.RLock()
	defer treeLock.RUnlock()
	p, err := f.locate(name, flag&exclusive != exclusive)
	if err != nil {
		return nil, err
	}
	if flag&changing != 0 {
		if err := f.checkEdit(name, p); err != nil {
			return nil, err
		}
	}
	switch {
	case p.info == nil:
	case flag&exclusive == exclusive:
		return nil, &fs.PathError{Op: "open", Path: name, Err: syscall.EEXIST}
	case p.info.IsDir():
		return nil, &fs.PathError{Op: "open", Path: name, Err: syscall.EISDIR}
	case !p.info.Mode().IsRegular():
		return nil, f.refuse(name, irregular)
	}
	file, err := f.root.OpenFile(p.path, flag|openNonblocking, perm&0o666)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, f.refuse(name, irregular)
	}
	return file, nil
}

// ReadDir lists a folder in the order of its names, without what is hidden.
func (f *Folder) ReadDir(name string) ([]fs.DirEntry, error) {
	treeLock.RLock()
	defer treeLock.RUnlock()
	dir, err := f.existing(name, true)
	if err != nil {
		return nil, err
	}
	if !dir.info.IsDir() {
		return nil, &fs.PathError{Op: "readdir", Path: name, Err: syscall.ENOTDIR}
	}
	entries, err := f.list(dir.path, maxListEntries)
	if err != nil {
		return nil, err
	}
	visible := entries[:0]
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && f.named(dir, entry.Name(), info).level != hidden {
			visible = append(visible, fs.FileInfoToDirEntry(info))
		}
	}
	slices.SortFunc(visible, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return visible, nil
}

func (f *Folder) list(path string, limit int) ([]fs.DirEntry, error) {
	dir, err := f.root.OpenFile(path, os.O_RDONLY|openNonblocking, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	var entries []fs.DirEntry
	for len(entries) <= limit {
		batch, err := dir.ReadDir(1024)
		if errors.Is(err, io.EOF) {
			return entries, nil
		} else if err != nil {
			// The error names the folder by its host path.
			if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
				pathErr.Path = path
			}
			return nil, err
		}
		entries = append(entries, batch...)
	}
	return nil, fmt.Errorf("the folder %s is %w: the limit is %d entries", path, ErrTooLarge, limit)
}

// Stat describes a file, following links.
func (f *Folder) Stat(name string) (fs.FileInfo, error) { return f.stat(name, true) }

// Lstat describes a file, or a link itself.
func (f *Folder) Lstat(name string) (fs.FileInfo, error) { return f.stat(name, false) }

func (f *Folder) stat(name string, followLast bool) (fs.FileInfo, error) {
	treeLock.RLock()
	defer treeLock.RUnlock()
	p, err := f.existing(name, followLast)
	return p.info, err
}

// Readlink returns a link's target. An absolute one is a host path, and is refused.
func (f *Folder) Readlink(name string) (string, error) {
	treeLock.RLock()
	defer treeLock.RUnlock()
	p, err := f.existing(name, false)
	if err != nil {
		return "", err
	}
	return f.linkTarget(name, p)
}

// Mkdir makes a folder.
func (f *Folder) Mkdir(name string, perm fs.FileMode) error {
	treeLock.RLock()
	defer treeLock.RUnlock()
	p, err := f.locate(name, false)
	if err != nil {
		return err
	}
	if p.info != nil {
		return &fs.PathError{Op: "mkdir", Path: name, Err: syscall.EEXIST}
	}
	if err := f.checkWrite(name, p); err != nil {
		return err
	}
	return f.root.Mkdir(p.path, perm&fs.ModePerm)
}

// Chtimes sets a file's times, following links. A zero time is left as it is.
func (f *Folder) Chtimes(name string, atime, mtime time.Time) error {
	treeLock.RLock()
	defer treeLock.RUnlock()
	p, err := f.existing(name, true)
	if err != nil {
		return err
	}
	if err := f.checkEdit(name, p); err != nil {
		return err
	}
	return f.root.Chtimes(p.path, atime, mtime)
}

// Remove removes a file, a link or an empty folder.
func (f *Folder) Remove(name string) error {
	treeLock.RLock()
	defer treeLock.RUnlock()
	p, err := f.existing(name, false)
	if err != nil {
		return err
	}
	if err := f.checkUnlink(name, p); err != nil {
		return err
	}
	return f.root.Remove(p.path)
}

// Rename moves a file, or a folder that holds nothing protected. It does not
// move a symbolic link, since that would make a link with a new meaning.
func (f *Folder) Rename(from, to string) error {
	if !f.mount.Write {
		return f.refuse(from, reasonReadOnly) // without making others wait for the lock
	}
	treeLock.Lock()
	defer treeLock.Unlock()
	source, err := f.existing(from, false)
	if err != nil {
		return err
	}
	dest, err := f.locate(to, false)
	if err != nil {
		return err
	}
	if err := f.checkUnlink(from, source); err != nil {
		return err
	}
	if err := f.checkUnlink(to, dest); err != nil {
		return err
	}
	if !source.info.IsDir() && !source.info.Mode().IsRegular() {
		return f.refuse(from, "which is a link or a special file, and cannot be moved")
	}
	if source.info.IsDir() {
		if err := f.checkContents(from, source); err != nil {
			return err
		}
	}
	return f.root.Rename(source.path, dest.path)
}

func (f *Folder) checkWrite(name string, p place) error {
	switch {
	case p.level != unprotected:
		return f.refuse(name, reasonProtected)
	case !f.mount.Write:
		return f.refuse(name, reasonReadOnly)
	}
	return nil
}

// checkEdit checks a change to a file itself, which its every name would show.
// The other names cannot be found, and may be protected or outside the mount.
func (f *Folder) checkEdit(name string, p place) error {
	if err := f.checkWrite(name, p); err != nil {
		return err
	}
	if p.info != nil && p.info.Mode().IsRegular() && hasOtherLinks(filepath.Join(f.root.Name(), p.path), p.info) {
		return f.refuse(name, "which has other hard links, and can be replaced but not changed")
	}
	return nil
}

// checkUnlink checks that an entry may be taken away or replaced.
func (f *Folder) checkUnlink(name string, p place) error {
	if err := f.checkWrite(name, p); err != nil {
		return err
	}
	if p.key == "" {
		return f.refuse(name, "which is the granted folder itself")
	}
	if f.shield.pinned[p.key] {
		return f.refuse(name, "which is on the way to a path that plugins may not change")
	}
	return nil
}

// checkContents refuses to move a folder with a protected name anywhere below it.
func (f *Folder) checkContents(name string, top place) error {
	budget := maxRenameEntries
	for queue := []place{top}; len(queue) > 0; queue = queue[1:] {
		dir := queue[0]
		entries, err := f.list(dir.path, budget)
		if errors.Is(err, ErrTooLarge) || strings.Count(dir.path, "/") >= maxPathDepth {
			return fmt.Errorf("the folder %s is %w to rename: the limit is %d entries, %d deep", name, ErrTooLarge, maxRenameEntries, maxPathDepth)
		} else if err != nil {
			return err
		}
		budget -= len(entries)
		for _, entry := range entries {
			p := f.named(dir, entry.Name(), nil)
			if p.level != unprotected {
				return f.refuse(name, "which holds a path that plugins may not change")
			}
			if entry.IsDir() {
				queue = append(queue, p)
			}
		}
	}
	return nil
}

func (f *Folder) refuse(name, reason string) error {
	// A name that leads upwards is shown as the guest wrote it.
	target := strings.Join(append([]string{path.Join("/", f.mount.Guest)}, splitNames(name)...), "/")
	refusal := &Refusal{Kind: KindFile, Target: strings.Replace(target, "//", "/", 1), Reason: reason}
	if reason == reasonReadOnly {
		refusal.Allow = AllowFolder(f.mount.Guest, true)
	}
	return refusal
}
