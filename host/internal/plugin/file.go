package plugin

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	xsys "github.com/tetratelabs/wazero/experimental/sys"
	"github.com/tetratelabs/wazero/sys"

	"foundry/host/internal/grant"
	"foundry/host/internal/run"
)

// Limits on a guest's files.
const (
	maxOpenFiles = 256
	// maxFileBytes bounds how large a guest can make a file.
	maxFileBytes = 1 << 30
	// maxTransfer bounds one read, so that the guest can be stopped between reads.
	maxTransfer = 4 << 20
)

const openedDir = "dir"

// seekOffset keeps go vet from taking wazero's Seek for a misspelt io.Seeker.
type seekOffset = int64

func (m *mount) OpenFile(name string, flag xsys.Oflag, _ fs.FileMode) (xsys.File, xsys.Errno) {
	if m.instance.openFiles >= maxOpenFiles {
		return nil, xsys.EAGAIN // wazero has no EMFILE
	}
	osFlag := openFlags(flag)
	writes := osFlag&(os.O_WRONLY|os.O_RDWR|os.O_CREATE|os.O_TRUNC) != 0
	h := handle{mount: m, name: name}
	f := &file{handle: h, appends: osFlag&os.O_APPEND != 0}
	kind, errno := []byte(openedDir), xsys.Errno(0)
	// A runtime opens its mounts as it starts, when it may not yet reach what is in them.
	if m.path(name) != path.Clean(m.guest) || writes {
		kind, errno = m.do("open", name, strconv.Itoa(int(flag)), func() ([]byte, error) { return f.open(flag, osFlag, writes) })
	}
	if errno != 0 {
		return nil, errno
	}
	m.instance.openFiles++
	if string(kind) == openedDir {
		return &directory{handle: h}, 0
	}
	return f, 0
}

func openFlags(flag xsys.Oflag) int {
	osFlag := os.O_RDONLY
	switch flag & (xsys.O_RDWR | xsys.O_WRONLY) {
	case xsys.O_RDWR:
		osFlag = os.O_RDWR
	case xsys.O_WRONLY:
		osFlag = os.O_WRONLY
	}
	for from, to := range map[xsys.Oflag]int{xsys.O_APPEND: os.O_APPEND, xsys.O_CREAT: os.O_CREATE, xsys.O_EXCL: os.O_EXCL, xsys.O_TRUNC: os.O_TRUNC} {
		if flag&from != 0 {
			osFlag |= to
		}
	}
	return osFlag
}

// handle is what an open file and an open folder share.
type handle struct {
	mount  *mount
	name   string
	closed bool
}

func (h *handle) Dev() (uint64, xsys.Errno)    { return 0, 0 }
func (h *handle) Ino() (sys.Inode, xsys.Errno) { return h.mount.inode(h.name), 0 }

func (h *handle) Utimens(atim, mtim int64) xsys.Errno { return h.mount.Utimens(h.name, atim, mtim) }

func (h *handle) Close() xsys.Errno {
	if !h.closed {
		h.closed = true
		h.mount.instance.openFiles--
	}
	return 0
}

// file is an open regular file. In a replay, live is nil.
type file struct {
	handle
	live    *os.File
	appends bool
}

func (f *file) open(flag xsys.Oflag, osFlag int, writes bool) (kind []byte, err error) {
	folder := f.mount.folder()
	stat := folder.Stat
	if flag&xsys.O_NOFOLLOW != 0 {
		stat = folder.Lstat
	}
	switch info, err := stat(f.name); {
	case err != nil: // opening says why, or makes the file
	case info.Mode()&fs.ModeSymlink != 0:
		return nil, xsys.ELOOP
	case info.IsDir() && osFlag&(os.O_CREATE|os.O_TRUNC) == 0 && (!writes || flag&xsys.O_DIRECTORY != 0):
		return []byte(openedDir), nil
	case !info.IsDir() && flag&xsys.O_DIRECTORY != 0:
		return nil, xsys.ENOTDIR
	}
	if writes {
		if err := f.mount.intend("write", f.name); err != nil {
			return nil, err
		}
	}
	if f.live, err = folder.OpenFile(f.name, osFlag, 0o666); err != nil || osFlag&os.O_WRONLY != 0 {
		return nil, err
	}
	if err := f.checkForSecrets(); err != nil {
		_ = f.live.Close()
		return nil, err
	}
	return nil, nil
}

// checkForSecrets refuses a file that holds a secret. Scrubbing it instead would
// have a plugin that edits the file write the placeholder back.
func (f *file) checkForSecrets() error {
	const overlap = 64 << 10
	c, scrubber := f.mount.session.current, f.mount.session.grants.Scrubber
	info, err := f.live.Stat()
	if err != nil || scrubber == nil {
		return err
	}
	window := make([]byte, min(info.Size(), maxTransfer+overlap))
	for offset := int64(0); offset < info.Size(); offset += maxTransfer {
		n, err := f.live.ReadAt(window, offset)
		switch {
		case c.stopped.Load():
			return xsys.EINTR
		case err != nil && !errors.Is(err, io.EOF):
			return err
		case !bytes.Equal(scrubber.Bytes(window[:n]), window[:n]):
			return &grant.Refusal{Kind: grant.KindFile, Target: f.mount.path(f.name), Reason: "which holds the value of a secret or a model's key"}
		}
	}
	return nil
}

func (f *file) IsDir() (bool, xsys.Errno)               { return false, 0 }
func (f *file) Readdir(int) ([]xsys.Dirent, xsys.Errno) { return nil, xsys.EBADF }
func (f *file) IsAppend() bool                          { return f.appends }

func (f *file) SetAppend(enable bool) xsys.Errno {
	if enable != f.appends {
		return xsys.ENOTSUP
	}
	return 0
}

func (f *file) Stat() (sys.Stat_t, xsys.Errno) {
	return f.mount.stat("fstat", f.name, func() (fs.FileInfo, error) { return f.live.Stat() })
}

func (f *file) Read(buf []byte) (int, xsys.Errno) {
	return f.read(buf, "", func(p []byte) (int, error) { return f.live.Read(p) })
}

func (f *file) Pread(buf []byte, offset int64) (int, xsys.Errno) {
	return f.read(buf, fmt.Sprint(" at ", offset), func(p []byte) (int, error) { return f.live.ReadAt(p, offset) })
}

func (f *file) read(buf []byte, where string, live func([]byte) (int, error)) (int, xsys.Errno) {
	buf = buf[:min(len(buf), maxTransfer)]
	data, errno := f.mount.do("read", f.name, strconv.Itoa(len(buf))+where, func() ([]byte, error) {
		n, err := live(buf)
		if errors.Is(err, io.EOF) {
			err = nil
		}
		return bytes.Clone(buf[:n]), err
	})
	return copy(buf, data), errno
}

func (f *file) Write(buf []byte) (int, xsys.Errno) {
	return f.write(buf, "", func() (int64, error) { return f.live.Seek(0, io.SeekCurrent) }, func(p []byte, _ int64) (int, error) { return f.live.Write(p) })
}

func (f *file) Pwrite(buf []byte, offset int64) (int, xsys.Errno) {
	return f.write(buf, fmt.Sprint(" at ", offset), func() (int64, error) { return offset, nil }, func(p []byte, at int64) (int, error) { return f.live.WriteAt(p, at) })
}

// write puts only the hash of the bytes on the tape, which is enough to compare them.
func (f *file) write(buf []byte, where string, position func() (int64, error), live func([]byte, int64) (int, error)) (int, xsys.Errno) {
	buf = buf[:min(len(buf), maxTransfer)]
	errno := f.mount.change("write", f.name, fmt.Sprintf("%d sha256:%s%s", len(buf), run.Hash(buf), where), func() error {
		at, err := position()
		if err != nil {
			return err
		}
		if at > maxFileBytes-int64(len(buf)) {
			return xsys.ERANGE
		}
		f.mount.session.current.tape.bytes += len(buf)
		_, err = live(buf, at)
		return err
	})
	if errno != 0 {
		return 0, errno
	}
	return len(buf), 0
}

func (f *file) Truncate(size int64) xsys.Errno {
	if size > maxFileBytes {
		return xsys.ERANGE
	}
	return f.mount.change("truncate", f.name, fmt.Sprint(size), func() error { return f.live.Truncate(size) })
}

func (f *file) Seek(offset seekOffset, whence int) (int64, xsys.Errno) {
	data, errno := f.mount.do("seek", f.name, fmt.Sprint(offset, whence), func() ([]byte, error) {
		position, err := f.live.Seek(offset, whence)
		return strconv.AppendInt(nil, position, 10), err
	})
	position, _ := strconv.ParseInt(string(data), 10, 64)
	return position, errno
}

func (f *file) Datasync() xsys.Errno { return f.Sync() }

func (f *file) Sync() xsys.Errno {
	_, errno := f.mount.do("sync", f.name, "", func() ([]byte, error) { return nil, f.live.Sync() })
	return errno
}

func (f *file) Close() xsys.Errno {
	if f.live != nil {
		_ = f.live.Close()
	}
	return f.handle.Close()
}

// directory is an open folder. It holds no descriptor, and is listed at its first read.
type directory struct {
	handle
	xsys.DirFile
	unread []xsys.Dirent
	listed bool
}

func (d *directory) Stat() (sys.Stat_t, xsys.Errno) {
	if c := d.mount.session.current; c == nil || c.host == nil {
		return sys.Stat_t{Mode: fs.ModeDir | 0o555, Ino: d.mount.inode(d.name), Nlink: 1}, 0
	}
	return d.mount.Stat(d.name)
}

func (d *directory) Sync() xsys.Errno     { return 0 }
func (d *directory) Datasync() xsys.Errno { return 0 }

func (d *directory) Seek(offset seekOffset, whence int) (int64, xsys.Errno) {
	if offset != 0 || whence != io.SeekStart {
		return 0, xsys.EINVAL
	}
	d.unread, d.listed = nil, false
	return 0, 0
}

func (d *directory) Readdir(n int) ([]xsys.Dirent, xsys.Errno) {
	if !d.listed {
		if errno := d.list(); errno != 0 {
			return nil, errno
		}
	}
	if n <= 0 || n > len(d.unread) {
		n = len(d.unread)
	}
	entries := d.unread[:n:n]
	d.unread = d.unread[n:]
	return entries, 0
}

// list reads the entries, which the tape holds as "TYPE NAME/", since no name has a slash.
func (d *directory) list() xsys.Errno {
	data, errno := d.mount.do("list", d.name, "", func() (data []byte, err error) {
		entries, err := d.mount.folder().ReadDir(d.name)
		for _, entry := range entries {
			data = fmt.Appendf(data, "%d %s/", entry.Type(), entry.Name())
		}
		return data, err
	})
	for entry := range strings.SplitSeq(string(data), "/") {
		if kind, name, ok := strings.Cut(entry, " "); ok {
			mode, _ := strconv.ParseUint(kind, 10, 32)
			d.unread = append(d.unread, xsys.Dirent{Name: name, Type: fs.FileMode(mode), Ino: d.mount.inode(path.Join(d.name, name))})
		}
	}
	d.listed = errno == 0
	return errno
}
