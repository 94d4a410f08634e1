package plugin

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"

	xsys "github.com/tetratelabs/wazero/experimental/sys"
	"github.com/tetratelabs/wazero/sys"

	"foundry/host/internal/grant"
	"foundry/host/internal/run"
)

// Limits on a guest's files.
const (
	maxOpenFiles = 256
	// maxListed bounds the entries that the host holds for all open folders together.
	maxListed = 400_000
	// maxFileBytes bounds how large a guest can make a file.
	maxFileBytes = 1 << 30
	// maxTransfer bounds one read or write, so that the guest can be stopped between them.
	maxTransfer = 4 << 20
)

const openedDir = "dir"

// seekOffset keeps go vet from taking wazero's Seek for a misspelt io.Seeker.
type seekOffset = int64

func (m *mount) OpenFile(name string, flag xsys.Oflag, perm fs.FileMode) (xsys.File, xsys.Errno) {
	switch {
	case name == "." && flag == xsys.O_RDONLY && perm == 0:
		// This is wazero opening the mount itself, once, and it panics on an error.
		return &directory{handle: handle{mount: m, name: name}}, 0
	case len(name) > maxPathBytes:
		return nil, xsys.ENAMETOOLONG
	case m.instance.openFiles >= maxOpenFiles:
		return nil, xsys.EAGAIN // wazero has no EMFILE
	}
	osFlag := openFlags(flag)
	writes := osFlag&(os.O_WRONLY|os.O_RDWR|os.O_CREATE|os.O_TRUNC) != 0
	h := handle{mount: m, name: name, counted: true}
	f := &file{handle: h, appends: osFlag&os.O_APPEND != 0}
	kind, errno := []byte(openedDir), xsys.Errno(0)
	// A runtime opens its mounts as it starts, when it may not yet reach what is in them.
	if m.path(name) != path.Clean(m.guest) || writes {
		op := "open"
		if writes {
			op = opCreate
		}
		kind, errno = m.do(op, name, strconv.Itoa(int(flag)), func() ([]byte, error) { return f.open(flag, osFlag, writes) })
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
	mount *mount
	name  string
	// counted is set while it counts against maxOpenFiles.
	counted bool
}

func (h *handle) Dev() (uint64, xsys.Errno)    { return 0, 0 }
func (h *handle) Ino() (sys.Inode, xsys.Errno) { return h.mount.inode(h.name), 0 }

func (h *handle) Utimens(atim, mtim int64) xsys.Errno { return h.mount.Utimens(h.name, atim, mtim) }

func (h *handle) Close() xsys.Errno {
	if h.counted {
		h.counted = false
		h.mount.instance.openFiles--
	}
	return 0
}

// file is an open regular file. In a replay, live is nil.
type file struct {
	handle
	live    *os.File
	appends bool
	// checked is the file as it was when all of it was searched for secrets.
	checked fs.FileInfo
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
	if f.checked, err = f.live.Stat(); err == nil {
		err = f.checkForSecrets(0, f.checked.Size())
	}
	if err != nil {
		_ = f.live.Close()
	}
	return nil, err
}

// recheck looks for secrets around what was just read, if the file has changed
// since it was opened. A guest could otherwise hold it open and wait for one.
func (f *file) recheck(position func() (int64, error), n int) error {
	if f.mount.session.grants.Scrubber == nil || n == 0 {
		return nil
	}
	info, err := f.live.Stat()
	if err != nil || info.Size() == f.checked.Size() && info.ModTime().Equal(f.checked.ModTime()) {
		return err
	}
	at, err := position()
	if err != nil {
		return err
	}
	return f.checkForSecrets(max(0, at-int64(n)-secretMargin), min(info.Size(), at+int64(n)+secretMargin))
}

// checkForSecrets refuses a file that holds a secret in a range. Scrubbing it
// instead would have a plugin that edits the file write the placeholder back.
func (f *file) checkForSecrets(from, to int64) error {
	const stride = 1 << 20
	c, scrubber := f.mount.session.current, f.mount.session.grants.Scrubber
	if scrubber == nil || from >= to {
		return nil
	}
	window := make([]byte, min(to-from, stride+secretMargin))
	for offset := from; offset < to; offset += stride {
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
	return f.read(buf, "", f.position, func(p []byte) (int, error) { return f.live.Read(p) })
}

func (f *file) Pread(buf []byte, offset int64) (int, xsys.Errno) {
	return f.read(buf, fmt.Sprint(" at ", offset), func() (int64, error) { return offset, nil }, func(p []byte) (int, error) { return f.live.ReadAt(p, offset) })
}

func (f *file) position() (int64, error) { return f.live.Seek(0, io.SeekCurrent) }

func (f *file) read(buf []byte, where string, position func() (int64, error), live func([]byte) (int, error)) (int, xsys.Errno) {
	buf = buf[:min(len(buf), maxTransfer)]
	data, errno := f.mount.do("read", f.name, strconv.Itoa(len(buf))+where, func() ([]byte, error) {
		n, err := live(buf)
		if err == nil || errors.Is(err, io.EOF) {
			err = f.recheck(position, n)
		}
		if err != nil {
			clear(buf[:n]) // buf is the guest's own memory
			return nil, err
		}
		return bytes.Clone(buf[:n]), nil
	})
	return copy(buf, data), errno
}

func (f *file) Write(buf []byte) (int, xsys.Errno) {
	return f.write(buf, "", func(p []byte, _ int64) error {
		at, err := f.position()
		if f.appends {
			at, err = f.live.Seek(0, io.SeekEnd)
		}
		if err = cmp.Or(err, fits(at, p)); err == nil {
			_, err = f.live.Write(p)
		}
		return err
	})
}

func (f *file) Pwrite(buf []byte, offset int64) (int, xsys.Errno) {
	return f.write(buf, fmt.Sprint(" at ", offset), func(p []byte, done int64) (err error) {
		if err = fits(offset+done, p); err == nil {
			_, err = f.live.WriteAt(p, offset+done)
		}
		return err
	})
}

func fits(at int64, p []byte) error {
	if at > maxFileBytes-int64(len(p)) {
		return xsys.ERANGE
	}
	return nil
}

// write writes all of buf, since after a short write wazero would go on to the next
// buffer. Only the hash of the bytes goes on the tape, which is enough to compare them.
func (f *file) write(buf []byte, where string, live func(p []byte, done int64) error) (done int, errno xsys.Errno) {
	for part := range slices.Chunk(buf, maxTransfer) {
		errno = f.mount.change("write", f.name, fmt.Sprintf("%d sha256:%s%s", len(part), run.Hash(part), where), func() error {
			f.mount.session.current.tape.bytes += len(part)
			return live(part, int64(done))
		})
		if errno != 0 {
			break
		}
		done += len(part)
	}
	return done, errno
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
