package rig

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"foundry/host/internal/testenv"
)

// Process is a foundry that ends, at the latest, with its test.
type Process struct {
	T              testing.TB
	Cmd            *exec.Cmd
	Stdout, Stderr output
	exited         chan struct{}
}

// Start runs foundry in the project's folder, and does not wait for it.
func (p *Project) Start(args ...string) *Process {
	p.T.Helper()
	proc := &Process{T: p.T, Cmd: exec.Command(binary, args...), exited: make(chan struct{})}
	proc.Cmd.Dir, proc.Cmd.Stdout, proc.Cmd.Stderr = p.Dir, &proc.Stdout, &proc.Stderr
	proc.Cmd.Env = []string{
		"HOME=" + p.home, "USERPROFILE=" + p.home, "SYSTEMROOT=" + os.Getenv("SYSTEMROOT"),
		"FOUNDRY_CACHE=" + testenv.CacheDir(), "FOUNDRY_TOKEN=" + p.Token, "OPENAI_API_KEY=key-for-the-script-model",
		"FOUNDRY_DATABASE_URL=" + p.Database,
	}
	proc.Cmd.Env = append(proc.Cmd.Env, p.Env...)
	if err := proc.Cmd.Start(); err != nil {
		p.T.Fatal(err)
	}
	go func() {
		_ = proc.Cmd.Wait() // the status is in ProcessState
		close(proc.exited)
	}()
	p.T.Cleanup(func() {
		proc.Kill()
		if text := proc.Stderr.String(); p.T.Failed() && text != "" {
			p.T.Logf("foundry %s wrote, in the end:\n%s", args[0], text[max(0, len(text)-3000):])
		}
	})
	return proc
}

// Kill sends SIGKILL, and returns once the process is gone.
func (proc *Process) Kill() {
	_ = proc.Cmd.Process.Kill() // it may be gone already
	<-proc.exited
}

// Gone reports whether the process has ended.
func (proc *Process) Gone() bool {
	select {
	case <-proc.exited:
		return true
	default:
		return false
	}
}

// ExpectExit waits for the process to end, and checks its status.
func (proc *Process) ExpectExit(status int) *Process {
	proc.T.Helper()
	Await(proc.T, "foundry "+proc.Cmd.Args[1]+" to exit", proc.Gone)
	if got := proc.Cmd.ProcessState.ExitCode(); got != status {
		proc.T.Fatalf("foundry %s exited with %d, want %d", strings.Join(proc.Cmd.Args[1:], " "), got, status)
	}
	return proc
}

// output can be read while a process writes to it.
type output struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}

// FirstLine waits for a whole line, and reports false if the process ends without one.
func (proc *Process) FirstLine() (line string, ok bool) {
	proc.T.Helper()
	Await(proc.T, "a line of output", func() bool {
		gone := proc.Gone()
		line, _, ok = strings.Cut(proc.Stdout.String(), "\n")
		return ok || gone
	})
	return line, ok
}
