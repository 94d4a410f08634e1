package plugin

import (
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"math"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	xsys "github.com/tetratelabs/wazero/experimental/sys"
	"github.com/tetratelabs/wazero/sys"

	"foundry/host/internal/grant"
)

const maxPathBytes = 4096

// mount is a granted folder as WASI sees it. Every operation goes through the
// tape, so in a replay there is no folder behind it.
type mount struct {
	xsys.UnimplementedFS
	session  *Session
	instance *instance
	index    int
	guest    string
}

func (m *mount) folder() *grant.Folder { return m.session.grants.Folders[m.index].Folder }

// do runs an operation on a path. The detail tells it from others on the tape.
func (m *mount) do(op, name, detail string, live func() ([]byte, error)) ([]byte, xsys.Errno) {
	c := m.session.current
	switch {
	case c == nil || c.host == nil:
		return nil, xsys.EACCES
	case len(name) > maxPathBytes:
		return nil, xsys.ENAMETOOLONG
	}
	a := c.exchange(op, []byte(strings.TrimSpace(m.path(name)+" "+detail)), func() answer {
		if !m.granted() && op == "stat" && m.path(name) == "/" {
			// C's library asks this before it opens a path, and the refusal should name that path.
			return answer{data: fmt.Appendf(nil, "%d 0 0", fs.ModeDir|0o555)}
		}
		if !m.granted() {
			return answer{errno: uint16(c.errno(m.refuseElsewhere(name, slices.Contains(writingOps, op))))}
		}
		data, err := live()
		return answer{data: data, errno: uint16(c.errno(err))}
	})
	return a.data, xsys.Errno(a.errno)
}

// writingOps are the operations on a path that need a writable folder.
var writingOps = []string{opCreate, "mkdir", "rename", "unlink", "rmdir", "touch"}

// opCreate opens a file in order to change it.
const opCreate = "create"

// change is do for an operation that writes.
func (m *mount) change(op, name, detail string, live func() error) xsys.Errno {
	_, errno := m.do(op, name, detail, func() ([]byte, error) {
		if err := m.intend(op, name); err != nil {
			return nil, err
		}
		return nil, live()
	})
	return errno
}

// intend refuses a write from a read-only call, and commits the intent of any other.
func (m *mount) intend(op, name string) error {
	c := m.session.current
	if c.host.ReadOnly() {
		return &grant.Refusal{Kind: grant.KindFile, Target: m.path(name), Reason: "to change it from a call that is declared read-only"}
	}
	if m.session.grants.Folders[m.index].Write {
		c.check(c.host.Intend(c.ctx, op+" "+c.quote(m.path(name), 200)))
	}
	return nil
}

func (m *mount) path(name string) string { return path.Join(m.guest, name) }

// errno puts an error into WASI's terms, and a refusal into the journal.
func (c *call) errno(err error) xsys.Errno {
	if refusal, ok := errors.AsType[*grant.Refusal](err); ok {
		c.deny(refusal)
		return xsys.EACCES
	}
	if errno, ok := errors.AsType[xsys.Errno](err); ok {
		return errno
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return xsys.UnwrapOSError(errno)
	}
	for _, known := range []error{fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, fs.ErrInvalid, fs.ErrClosed} {
		if errors.Is(err, known) {
			return xsys.UnwrapOSError(known)
		}
	}
	return xsys.UnwrapOSError(err)
}

// inode is made from the path, so that it says nothing of the host and replays alike.
func (m *mount) inode(name string) sys.Inode {
	h := fnv.New64a()
	h.Write([]byte(m.path(name)))
	return h.Sum64()
}

func (m *mount) stat(op, name string, live func() (fs.FileInfo, error)) (sys.Stat_t, xsys.Errno) {
	data, errno := m.do(op, name, "", func() ([]byte, error) {
		info, err := live()
		if err != nil {
			return nil, err
		}
		return fmt.Appendf(nil, "%d %d %d", info.Mode(), info.Size(), info.ModTime().UnixNano()), nil
	})
	st := sys.Stat_t{Ino: m.inode(name), Nlink: 1}
	if errno == 0 {
		if _, err := fmt.Sscan(string(data), &st.Mode, &st.Size, &st.Mtim); err != nil {
			errno = xsys.EIO
		}
	}
	st.Atim, st.Ctim = st.Mtim, st.Mtim
	return st, errno
}

func (m *mount) Stat(name string) (sys.Stat_t, xsys.Errno) {
	return m.stat("stat", name, func() (fs.FileInfo, error) { return m.folder().Stat(name) })
}

func (m *mount) Lstat(name string) (sys.Stat_t, xsys.Errno) {
	return m.stat("lstat", name, func() (fs.FileInfo, error) { return m.folder().Lstat(name) })
}

func (m *mount) Readlink(name string) (string, xsys.Errno) {
	target, errno := m.do("readlink", name, "", func() ([]byte, error) {
		target, err := m.folder().Readlink(name)
		return []byte(target), err
	})
	return string(target), errno
}

func (m *mount) Mkdir(name string, _ fs.FileMode) xsys.Errno {
	return m.change("mkdir", name, "", func() error { return m.folder().Mkdir(name, 0o777) })
}

func (m *mount) Rename(from, to string) xsys.Errno {
	if len(to) > maxPathBytes {
		return xsys.ENAMETOOLONG
	}
	return m.change("rename", from, m.path(to), func() error { return m.folder().Rename(from, to) })
}

func (m *mount) Unlink(name string) xsys.Errno { return m.remove("unlink", name, false, xsys.EISDIR) }
func (m *mount) Rmdir(name string) xsys.Errno  { return m.remove("rmdir", name, true, xsys.ENOTDIR) }

func (m *mount) remove(op, name string, wantDir bool, otherwise xsys.Errno) xsys.Errno {
	return m.change(op, name, "", func() error {
		if info, err := m.folder().Lstat(name); err == nil && info.IsDir() != wantDir {
			return otherwise
		}
		return m.folder().Remove(name)
	})
}

func (m *mount) Utimens(name string, atim, mtim int64) xsys.Errno {
	at := func(ns int64) time.Time {
		if ns == math.MinInt64 { // WASI's "leave as it is"
			return time.Time{}
		}
		return time.Unix(0, ns)
	}
	return m.change("touch", name, fmt.Sprint(atim, mtim), func() error { return m.folder().Chtimes(name, at(atim), at(mtim)) })
}

func (m *mount) Link(_, name string) xsys.Errno    { return m.refuseLink(name) }
func (m *mount) Symlink(_, name string) xsys.Errno { return m.refuseLink(name) }

func (m *mount) refuseLink(name string) xsys.Errno {
	_, errno := m.do("link", name, "", func() ([]byte, error) {
		return nil, &grant.Refusal{Kind: grant.KindFile, Target: m.path(name), Reason: "to make a link, which no plugin may"}
	})
	return errno
}
