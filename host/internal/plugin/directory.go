package plugin

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strconv"
	"strings"

	xsys "github.com/tetratelabs/wazero/experimental/sys"
	"github.com/tetratelabs/wazero/sys"
)

// directory is an open folder. It holds no descriptor, and is listed at its first read.
type directory struct {
	handle
	xsys.DirFile
	unread []xsys.Dirent
	listed bool
	// held is its share of maxListed.
	held int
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
	d.forget()
	return 0, 0
}

func (d *directory) forget() {
	d.mount.instance.listed -= d.held
	d.unread, d.listed, d.held = nil, false, 0
}

func (d *directory) Close() xsys.Errno {
	d.forget()
	return d.handle.Close()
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
	count := bytes.Count(data, []byte("/"))
	switch {
	case errno != 0:
		return errno
	case d.mount.instance.listed+count > maxListed:
		return xsys.EAGAIN
	}
	d.mount.instance.listed += count
	d.listed, d.held = true, count
	for entry := range strings.SplitSeq(string(data), "/") {
		if kind, name, ok := strings.Cut(entry, " "); ok {
			mode, _ := strconv.ParseUint(kind, 10, 32)
			d.unread = append(d.unread, xsys.Dirent{Name: name, Type: fs.FileMode(mode), Ino: d.mount.inode(path.Join(d.name, name))})
		}
	}
	return 0
}
