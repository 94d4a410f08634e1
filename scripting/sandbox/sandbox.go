// Package sandbox runs shell commands apart from the machine: in a workspace, with
// none of the host's files or environment, a network of their own, and caps on time,
// output, memory and processes. With no back end to confine them, it runs nothing.
//
// A sandbox ends with the process that started it, however that ends. Inside it runs
// a supervisor, which with bubblewrap is this program again: importing the package
// makes the program serve as one, before main, when it is given a private argument.
//
// The package knows no JavaScript, and imports nothing from host.
package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"foundry/scripting/sandbox/internal/guest"
)

var (
	// ErrNoBackend is wrapped by the error of [Start] when nothing can confine commands.
	ErrNoBackend = errors.New("no sandbox is available, and commands never run without one")
	// ErrClosed is the error of a sandbox that was closed, or whose supervisor died.
	ErrClosed = errors.New("the sandbox has ended, and its processes with it; its workspace is kept")
)

// closeGrace is how long a supervisor has to end by itself.
const closeGrace = 5 * time.Second

// Sandbox is a running sandbox. It is safe for concurrent use.
type Sandbox struct {
	opts    Options
	backend string
	launch  *launch
	root    *os.Root
	pipe    guest.Pipe
	conn    *http.ClientConn

	// life ends when the sandbox is closed or dies, and exited when its processes are gone.
	life   context.Context
	end    context.CancelFunc
	exited chan struct{}

	lastJob   atomic.Int64
	running   atomic.Int64
	hostPorts sync.Map // the host's address that each service's port had last
	// These hold a token for each connection that is relayed.
	inbound, outbound chan struct{}
}

// launch is a back end's way to start a supervisor.
type launch struct {
	cmd *exec.Cmd
	// owner is the user that files in the workspace are given to, or 0 to leave them.
	owner int
	// started, if set, is called once cmd runs.
	started func() error
	// kill ends a sandbox whose supervisor no longer listens.
	kill func()
	// release, if set, is called when cmd has ended or has failed to start.
	release func()
	// hint is what to do if the supervisor does not come up.
	hint string
}

// Start starts a sandbox. ctx bounds only the start, which may have to pull an image.
// A start that fails leaves nothing running.
func Start(ctx context.Context, opts Options) (*Sandbox, error) {
	opts, err := opts.complete()
	if err != nil {
		return nil, err
	}
	backends := []string{opts.Backend}
	switch opts.Backend {
	case Bubblewrap, Docker, Podman:
	case "":
		if backends = []string{Docker, Podman}; runtime.GOOS == "linux" && opts.Image == "" {
			backends = []string{Bubblewrap, Docker, Podman}
		}
	default:
		return nil, fmt.Errorf("there is no sandbox back end called %q; choose bubblewrap, docker or podman", opts.Backend)
	}
	if err := os.MkdirAll(opts.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("making the sandbox's workspace: %w", err)
	}
	var reasons []string
	for _, backend := range backends {
		s, err := start(ctx, backend, opts)
		if err == nil {
			return s, nil
		}
		if ctx.Err() != nil {
			return nil, fmt.Errorf("starting a sandbox with %s: %w", backend, context.Cause(ctx))
		}
		reasons = append(reasons, backend+": "+err.Error())
	}
	return nil, fmt.Errorf("%w (%s)", ErrNoBackend, strings.Join(reasons, ". "))
}

func start(ctx context.Context, backend string, opts Options) (_ *Sandbox, err error) {
	s := &Sandbox{opts: opts, backend: backend, exited: make(chan struct{})}
	s.inbound, s.outbound = make(chan struct{}, guest.MaxTunnels), make(chan struct{}, guest.MaxTunnels)
	if backend == Bubblewrap {
		s.launch, err = bubblewrap(ctx, opts)
	} else {
		s.launch, err = container(ctx, backend, opts)
	}
	if err != nil {
		return nil, err
	}
	s.life, s.end = context.WithCancel(context.WithoutCancel(ctx))
	var complaints lastBytes
	s.launch.cmd.Stderr = &complaints
	if err = s.spawn(); err == nil {
		err = s.connect(ctx)
	}
	if err != nil {
		_ = s.Close()
		if said := strings.TrimSpace(string(complaints)); said != "" {
			err = fmt.Errorf("%s; %s", said, s.launch.hint)
		}
		return nil, err
	}
	s.serveNetwork()
	return s, nil
}

// spawn starts the back end's process. Whatever happens, exited is closed in the end.
func (s *Sandbox) spawn() error {
	started := make(chan error)
	go func() {
		// A signal for a parent's death comes when the thread that forked ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(s.exited)
		defer s.end()
		if s.launch.release != nil {
			defer s.launch.release()
		}
		err := s.startProcess()
		if started <- err; s.launch.cmd.Process != nil {
			_ = s.launch.cmd.Wait()
		}
	}()
	return <-started
}

func (s *Sandbox) startProcess() (err error) {
	if s.root, err = os.OpenRoot(s.opts.Dir); err != nil {
		return err
	}
	if err := s.own("."); err != nil {
		return err
	}
	var stdin, stdout *os.File
	if stdin, s.pipe.Out, err = os.Pipe(); err != nil {
		return err
	}
	defer stdin.Close()
	if s.pipe.In, stdout, err = os.Pipe(); err != nil {
		return err
	}
	defer stdout.Close()
	cmd := s.launch.cmd
	cmd.Stdin, cmd.Stdout, cmd.WaitDelay = stdin, stdout, time.Second
	if err := cmd.Start(); err != nil || s.launch.started == nil {
		return err
	}
	return s.launch.started()
}

func (s *Sandbox) connect(ctx context.Context) (err error) {
	transport := &http.Transport{
		DialContext:            func(context.Context, string, string) (net.Conn, error) { return s.pipe, nil },
		MaxResponseHeaderBytes: 4 << 10,
		DisableCompression:     true,
	}
	transport.Protocols, transport.HTTP2 = guest.Protocol()
	if s.conn, err = transport.NewClientConn(ctx, "http", "supervisor:80"); err != nil {
		return err
	}
	return s.call(ctx, guest.RouteReady, 0, nil)
}

// Backend returns the back end that was chosen.
func (s *Sandbox) Backend() string { return s.backend }

// Done is closed when the sandbox and all its processes have ended.
func (s *Sandbox) Done() <-chan struct{} { return s.exited }

// Close ends every process of the sandbox, and waits for that. The workspace stays.
func (s *Sandbox) Close() error {
	s.end()
	s.pipe.Out.Close()
	select {
	case <-s.exited:
	case <-time.After(closeGrace):
		s.launch.kill()
		<-s.exited
	}
	s.pipe.In.Close()
	if s.root == nil {
		return nil
	}
	return s.root.Close()
}

// open sends a request to the supervisor, and returns the body of its answer.
func (s *Sandbox) open(ctx context.Context, route string, n int, body io.Reader) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, fmt.Sprintf("http://supervisor%s?n=%d", route, n), body)
	if err != nil {
		return nil, err
	}
	resp, err := s.conn.RoundTrip(req)
	if err != nil {
		return nil, lost(ctx)
	}
	if resp.StatusCode != http.StatusOK {
		defer resp.Body.Close()
		reason, _ := io.ReadAll(io.LimitReader(resp.Body, 1<<10))
		return nil, errors.New(string(bytes.TrimSpace(reason)))
	}
	return resp.Body, nil
}

// call is open for an answer that is empty, or an outcome.
func (s *Sandbox) call(ctx context.Context, route string, n int, outcome *guest.Outcome) error {
	body, err := s.open(ctx, route, n, nil)
	if err != nil {
		return err
	}
	defer body.Close()
	if outcome == nil {
		return nil
	}
	return s.decode(ctx, body, outcome)
}

// decode bounds what it reads, since the supervisor shares a sandbox with the commands.
func (s *Sandbox) decode(ctx context.Context, body io.Reader, outcome *guest.Outcome) error {
	if json.NewDecoder(io.LimitReader(body, 3*int64(s.opts.Limits.Output)+1<<10)).Decode(outcome) != nil {
		return lost(ctx)
	}
	return nil
}

// lost returns the error for a request that got no answer.
func lost(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return ErrClosed
}

// lastBytes keeps the end of what is written to it.
type lastBytes []byte

func (b *lastBytes) Write(p []byte) (int, error) {
	*b = append(*b, p...)
	*b = (*b)[max(0, len(*b)-1<<10):]
	return len(p), nil
}
