//go:build unix && !linux

package browser

import "syscall"

// dieWithParent has nothing to add here: the browser exits when its pipes close.
func dieWithParent(*syscall.SysProcAttr) {}
