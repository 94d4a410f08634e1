package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"time"

	"foundry/scripting/sandbox/internal/guest"
)

// Serve spawns a command with PORT set, waits until it listens on that port, and
// relays a port of the host's loopback to it for as long as it runs: see
// [Process.Addr]. If ctx ends first, the command is stopped.
func (s *Sandbox) Serve(ctx context.Context, c Command, port int) (*Process, error) {
	switch {
	case port < 1024 || port > 65535:
		return nil, fmt.Errorf("a service cannot have port %d; choose one from 1024 to 65535", port)
	case slices.Contains(s.opts.Network.relayed(), port):
		return nil, fmt.Errorf("port %d of the sandbox leads to the host; choose another", port)
	case s.call(ctx, guest.RouteListening, port, nil) == nil:
		return nil, fmt.Errorf("something in the sandbox already listens on port %d; stop it, or choose another port", port)
	}
	env := map[string]string{"PORT": strconv.Itoa(port)}
	maps.Copy(env, c.Env)
	c.Env = env
	p, err := s.Spawn(ctx, c)
	if err != nil {
		return nil, err
	}
	if err := p.awaitPort(ctx, port); err != nil {
		return nil, p.abandon(err)
	}
	listener, err := s.listen(port)
	if err != nil {
		return nil, p.abandon(err)
	}
	// The service has ended only once its port is closed.
	service := &Process{sandbox: s, number: p.number, addr: listener.Addr().String(), done: make(chan struct{})}
	go s.relayIn(listener, port)
	go func() {
		<-p.done
		stopListening(listener)
		service.outcome, service.err = p.outcome, p.err
		close(service.done)
	}()
	return service, nil
}

// Addr returns the HOST:PORT at which the host reaches a service, and "" for any other process.
func (p *Process) Addr() string { return p.addr }

func (p *Process) awaitPort(ctx context.Context, port int) error {
	for p.sandbox.call(ctx, guest.RouteListening, port, nil) != nil {
		select {
		case <-p.done:
			if p.err != nil {
				return p.err
			}
			return fmt.Errorf("the service exited with code %d before it listened on port %d", p.outcome.ExitCode, port)
		case <-ctx.Done():
			return fmt.Errorf("the service did not listen on port %d, and was stopped: %w", port, context.Cause(ctx))
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil
}

// abandon stops a service that failed to start, and adds its last words to the error.
func (p *Process) abandon(err error) error {
	ctx, cancel := context.WithTimeout(p.sandbox.life, answerGrace)
	defer cancel()
	result, _ := p.Stop(ctx)
	var said lastBytes
	_, _ = said.Write(slices.Concat(result.Stdout, result.Stderr))
	if text := bytes.TrimSpace(said); len(text) > 0 {
		return fmt.Errorf("%w; it wrote:\n%s", err, text)
	}
	return err
}

// listen prefers the port that a service had before, so that its URL survives a restart.
func (s *Sandbox) listen(port int) (net.Listener, error) {
	if last, ok := s.hostPorts.Load(port); ok {
		if listener, err := net.Listen("tcp", last.(string)); err == nil {
			return listener, nil
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("opening a port for the service: %w", err)
	}
	s.hostPorts.Store(port, listener.Addr().String())
	return listener, nil
}
