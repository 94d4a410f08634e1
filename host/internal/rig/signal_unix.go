//go:build unix

package rig

import (
	"net/http"
	"syscall"
)

// Signal sends the process a signal.
func (proc *Process) Signal(sig syscall.Signal) {
	proc.T.Helper()
	if err := proc.Cmd.Process.Signal(sig); err != nil {
		proc.T.Fatal(err)
	}
}

// Pause stops the process, and returns once it stands still. SIGCONT lets it go on.
func (proc *Process) Pause() {
	proc.T.Helper()
	proc.Signal(syscall.SIGSTOP)
	var status syscall.WaitStatus
	if _, err := syscall.Wait4(proc.Cmd.Process.Pid, &status, syscall.WUNTRACED, nil); err != nil {
		proc.T.Fatal(err)
	}
}

// Terminate tells a server to shut down, and returns once it is no longer ready.
func (s *Server) Terminate() {
	s.T.Helper()
	s.Signal(syscall.SIGTERM)
	Await(s.T, "the server to drain", func() bool { return StatusOf(s.Try("/health", "", nil, nil)) != http.StatusOK })
}
