package terminal

import (
	"os"

	"golang.org/x/sys/unix"
)

// flushInput is best effort: a terminal that refuses it fails the read that follows.
func flushInput(in *os.File) { _ = unix.IoctlSetInt(int(in.Fd()), unix.TCFLSH, unix.TCIFLUSH) }
