package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"strings"
	"time"

	"foundry/scripting/sandbox/internal/guest"
)

const (
	// Linux takes no argument over 128 KiB.
	maxCommandBytes = 100_000
	maxRunning      = 64
	// answerGrace is how long past a command's time the supervisor has to report it.
	answerGrace = 30 * time.Second
)

// Command is a line for the shell: bash where the sandbox has it, else sh.
type Command struct {
	Line string
	// Dir is where it runs, absolute or relative to the workspace.
	Dir   string
	Env   map[string]string
	Stdin []byte
	// Timeout is when it is killed, with all that it started.
	Timeout time.Duration
}

// Result is what a command did.
type Result struct {
	// ExitCode is 128 plus the signal for a command that was killed, and 124 if TimedOut.
	ExitCode       int
	Stdout, Stderr []byte
	// Truncated says that a stream was over [Limits.Output], and has lost its middle.
	Truncated bool
	TimedOut  bool
	// OutOfMemory says that a process was killed to keep to [Limits.Memory]. Where a
	// cgroup or an rlimit steps in first, only the exit code and the output tell.
	OutOfMemory bool
}

// Process is a command that runs in the background.
type Process struct {
	sandbox *Sandbox
	number  int
	addr    string

	done    chan struct{}
	outcome guest.Outcome // set, with err, before done is closed
	err     error
}

// Exec runs a command, for [Limits.Timeout] at most, and returns when its shell exits.
// What it leaves running lasts until the sandbox is closed. If ctx ends, the command
// is killed. A command that fails is a Result, not an error.
func (s *Sandbox) Exec(ctx context.Context, c Command) (Result, error) {
	if c.Timeout == 0 || c.Timeout > s.opts.Limits.Timeout {
		c.Timeout = s.opts.Limits.Timeout
	}
	p, err := s.run(ctx, ctx, c, false)
	if err != nil {
		return Result{}, err
	}
	<-p.done
	return Result(p.outcome), p.err
}

// Spawn starts a command that runs until it and all that it started have ended, it
// is stopped, its own Timeout passes, or the sandbox is closed. ctx bounds the start.
func (s *Sandbox) Spawn(ctx context.Context, c Command) (*Process, error) {
	return s.run(ctx, context.WithoutCancel(ctx), c, true)
}

// run starts a command within ctx, and lets it run within life.
func (s *Sandbox) run(ctx, life context.Context, c Command, background bool) (*Process, error) {
	job, err := s.job(c, background)
	if err != nil {
		return nil, err
	}
	if s.running.Add(1) > maxRunning {
		s.running.Add(-1)
		return nil, fmt.Errorf("the sandbox already runs %d commands, which is the most; stop one first", maxRunning)
	}
	life, cancel := context.WithCancel(life)
	defer context.AfterFunc(ctx, cancel)()
	// A supervisor that misses a deadline can no longer be relied on for any.
	watchdog := time.AfterFunc(c.Timeout+answerGrace, func() { _ = s.Close() })
	if c.Timeout == 0 {
		watchdog.Stop()
	}
	p := &Process{sandbox: s, number: int(s.lastJob.Add(1)), done: make(chan struct{})}
	finish := func() {
		watchdog.Stop()
		cancel()
		s.running.Add(-1)
		close(p.done)
	}
	body, err := s.open(life, guest.RouteRun, p.number, bytes.NewReader(job))
	if err != nil {
		finish()
		return nil, err
	}
	go func() {
		defer finish()
		defer body.Close()
		p.err = s.decode(life, body, &p.outcome)
	}()
	return p, nil
}

func (s *Sandbox) job(c Command, background bool) ([]byte, error) {
	switch {
	case strings.TrimSpace(c.Line) == "":
		return nil, errors.New("the command is empty")
	case len(c.Line) > maxCommandBytes:
		return nil, fmt.Errorf("the command has %d bytes, and the most is %d; write it to a file and run that", len(c.Line), maxCommandBytes)
	case strings.ContainsRune(c.Line, 0):
		return nil, errors.New("a command cannot hold a NUL; pass such data on standard input or in a file")
	case len(c.Stdin) > maxFileBytes:
		return nil, fmt.Errorf("the command's input has %d bytes, and the most is %d", len(c.Stdin), maxFileBytes)
	case c.Timeout < 0:
		return nil, errors.New("a command's time-out cannot be negative")
	}
	if err := checkEnv(c.Env); err != nil {
		return nil, err
	}
	if !path.IsAbs(c.Dir) {
		c.Dir = path.Join(guest.Workspace, c.Dir)
	}
	env := map[string]string{"HOME": guest.Workspace, "LANG": "C.UTF-8", "PYTHONUNBUFFERED": "1"}
	maps.Copy(env, proxyEnv())
	maps.Copy(env, s.opts.Env)
	maps.Copy(env, c.Env)
	return json.Marshal(guest.Job{Command: c.Line, Dir: c.Dir, Env: env, Stdin: c.Stdin, Timeout: c.Timeout, Background: background})
}

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Output returns what the process has written so far, and whether it still runs.
func (p *Process) Output(ctx context.Context) (result Result, running bool, err error) {
	select {
	case <-p.done:
		return Result(p.outcome), false, p.err
	default:
	}
	var outcome guest.Outcome
	if p.sandbox.call(ctx, guest.RouteOutput, p.number, &outcome) == nil {
		return Result(outcome), true, nil
	}
	result, err = p.Wait(ctx)
	return result, false, err
}

// Wait waits for the process to end. If ctx ends first, the process runs on.
func (p *Process) Wait(ctx context.Context) (Result, error) {
	select {
	case <-p.done:
		return Result(p.outcome), p.err
	case <-ctx.Done():
		return Result{}, context.Cause(ctx)
	}
}

// Stop sends SIGTERM to the process and all that it started, and SIGKILL two seconds later.
func (p *Process) Stop(ctx context.Context) (Result, error) {
	if err := p.sandbox.call(ctx, guest.RouteStop, p.number, nil); err != nil {
		return Result{}, err
	}
	return p.Wait(ctx)
}
