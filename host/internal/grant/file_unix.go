//go:build unix

package grant

import (
	"io/fs"
	"syscall"
)

// openNonblocking keeps an open from waiting if the file has become a FIFO.
const openNonblocking = syscall.O_NONBLOCK

// hasOtherLinks reports whether a regular file may have a second name.
func hasOtherLinks(_ string, info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return !ok || stat.Nlink > 1
}
