//go:build unix

package sandbox

import (
	"net"
	"syscall"
)

// stopListening frees a port at once. Close alone does not while a child of this
// process, between its fork and its exec, holds a copy of the descriptor.
func stopListening(listener net.Listener) {
	if raw, err := listener.(*net.TCPListener).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_RDWR) }) // only Linux shuts a listener down
	}
	listener.Close()
}
