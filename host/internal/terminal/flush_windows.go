package terminal

import (
	"os"

	"golang.org/x/sys/windows"
)

// flushInput is best effort: a console that refuses it fails the read that follows.
func flushInput(in *os.File) { _ = windows.FlushConsoleInputBuffer(windows.Handle(in.Fd())) }
