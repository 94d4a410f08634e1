package sandbox

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"foundry/scripting/sandbox/internal/guest"
)

const (
	maxFileBytes = 16 << 20
	maxEntries   = 2000
)

var errNotRegular = errors.New("it is not a regular file")

// Entry is a file, folder or link in the workspace.
type Entry struct {
	// Path is relative to the workspace.
	Path string
	// Type is the type bits of its mode, without following a link.
	Type fs.FileMode
	Size int64
}

// WriteFile writes a file of up to 16 MiB, with any missing folders.
//
// It and the other file methods take a slash path that is relative to the workspace,
// or starts with /workspace. They follow a link only if it is relative and stays inside.
func (s *Sandbox) WriteFile(name string, content []byte) (err error) {
	defer explain(&err, "write", name)
	if name, err = s.inWorkspace(name); err != nil {
		return err
	}
	if len(content) > maxFileBytes {
		return fmt.Errorf("it has %d bytes, and the most is %d", len(content), maxFileBytes)
	}
	if err := s.makeFolder(path.Dir(name)); err != nil {
		return err
	}
	f, err := s.openRegular(name, os.O_WRONLY|os.O_CREATE)
	if err != nil {
		return err
	}
	if owner := s.launch.owner; owner != 0 {
		err = f.Chown(owner, owner)
	}
	if err == nil {
		err = f.Truncate(0)
	}
	if err == nil {
		_, err = f.Write(content)
	}
	return errors.Join(err, f.Close())
}

// ReadFile reads a file of up to 16 MiB.
func (s *Sandbox) ReadFile(name string) (content []byte, err error) {
	defer explain(&err, "read", name)
	if name, err = s.inWorkspace(name); err != nil {
		return nil, err
	}
	f, err := s.openRegular(name, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if content, err = io.ReadAll(io.LimitReader(f, maxFileBytes+1)); len(content) > maxFileBytes {
		return nil, fmt.Errorf("it has over %d bytes; read a part with a command such as head", maxFileBytes)
	}
	return content, err
}

// ListFiles lists a folder in the order of its paths, and if recursive, those in it.
// Past 2,000 entries it leaves out the deepest, and reports that there are more.
func (s *Sandbox) ListFiles(name string, recursive bool) (entries []Entry, more bool, err error) {
	defer explain(&err, "list", name)
	if name, err = s.inWorkspace(name); err != nil {
		return nil, false, err
	}
	if entries, err = s.appendFolder(nil, name); err != nil {
		return nil, false, err
	}
	for i := 0; recursive && i < len(entries) && len(entries) <= maxEntries; i++ {
		if entries[i].Type.IsDir() {
			// A folder that cannot be read is listed without what is in it.
			entries, _ = s.appendFolder(entries, entries[i].Path)
		}
	}
	more, entries = len(entries) > maxEntries, entries[:min(len(entries), maxEntries)]
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
	return entries, more, nil
}

func (s *Sandbox) appendFolder(entries []Entry, name string) ([]Entry, error) {
	f, err := s.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return entries, err
	}
	defer f.Close()
	names, err := f.Readdirnames(maxEntries + 1)
	for _, base := range names {
		if info, err := s.root.Lstat(path.Join(name, base)); err == nil {
			entry := Entry{Path: path.Join(name, base), Type: info.Mode().Type()}
			if entry.Type.IsRegular() {
				entry.Size = info.Size()
			}
			entries = append(entries, entry)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return entries, err
}

// RemoveFile removes a file, a link or an empty folder, or if recursive, any folder.
func (s *Sandbox) RemoveFile(name string, recursive bool) (err error) {
	defer explain(&err, "remove", name)
	if name, err = s.inWorkspace(name); err != nil {
		return err
	}
	if name == "." {
		return errors.New("it is the workspace itself")
	}
	if _, err := s.root.Lstat(name); err != nil {
		return err
	}
	if recursive {
		return removeAll(s.root, name)
	}
	if err = s.root.Remove(name); errors.Is(err, fs.ErrExist) {
		return errors.New("the folder is not empty; remove it recursively")
	}
	return err
}

// RemoveWorkspace deletes the workspace of a sandbox that is not running. Unlike
// [os.RemoveAll], it gets through the read-only folders that package managers leave.
func RemoveWorkspace(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = os.Chmod(dir, 0o700)
	if root, err := os.OpenRoot(dir); err == nil {
		unlock(root, ".")
		root.Close()
	}
	return os.RemoveAll(dir)
}

func removeAll(root *os.Root, name string) error {
	if root.RemoveAll(name) == nil {
		return nil
	}
	unlock(root, name)
	return root.RemoveAll(name)
}

// unlock makes a folder, and each below it, writable.
func unlock(root *os.Root, name string) {
	if info, err := root.Lstat(name); err != nil || !info.IsDir() {
		return
	}
	_ = root.Chmod(name, 0o700)
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return
	}
	names, _ := f.Readdirnames(0)
	f.Close()
	for _, base := range names {
		unlock(root, path.Join(name, base))
	}
}

func (s *Sandbox) inWorkspace(name string) (string, error) {
	if s.life.Err() != nil {
		return "", ErrClosed
	}
	if len(name) > 4096 {
		return "", errors.New("a path may have 4096 bytes at most")
	}
	if !path.IsAbs(name) {
		name = path.Join(guest.Workspace, name)
	}
	rest, inside := strings.CutPrefix(path.Clean(name)+"/", guest.Workspace+"/")
	if !inside {
		return "", fmt.Errorf("it is outside %s; only a command reaches the rest of the sandbox", guest.Workspace)
	}
	return path.Clean(rest), nil
}

// openRegular does not wait for the other end of a named pipe that a command has left.
func (s *Sandbox) openRegular(name string, flag int) (*os.File, error) {
	f, err := s.root.OpenFile(name, flag|syscall.O_NONBLOCK, 0o644)
	if errors.Is(err, syscall.ENXIO) {
		return nil, errNotRegular
	}
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		f.Close()
		return nil, errNotRegular
	}
	return f, nil
}

func (s *Sandbox) makeFolder(name string) error {
	if _, err := s.root.Stat(name); !errors.Is(err, fs.ErrNotExist) || name == "." {
		return err
	}
	if err := s.makeFolder(path.Dir(name)); err != nil {
		return err
	}
	if err := s.root.Mkdir(name, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return s.own(name)
}

func (s *Sandbox) own(name string) error {
	if s.launch.owner == 0 {
		return nil
	}
	return s.root.Lchown(name, s.launch.owner, s.launch.owner)
}

// explain names a file as the sandbox knows it, and never by its path on the host.
func explain(err *error, verb, name string) {
	if *err == nil {
		return
	}
	cause := *err
	for pathErr := new(fs.PathError); errors.As(cause, &pathErr); {
		cause = pathErr.Err
	}
	// Package os does not export this error.
	if cause.Error() == "path escapes from parent" {
		cause = errors.New("a link on the way is absolute, or leads out of the workspace")
	}
	*err = fmt.Errorf("cannot %s %.200q: %w", verb, name, cause)
}
