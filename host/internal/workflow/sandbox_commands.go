package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"foundry/scripting/sandbox"
)

const (
	// backgroundTimeout is the longest that a background command runs. A service has no limit.
	backgroundTimeout = time.Hour
	// listenTimeout is how long a service has to listen, unless its script says otherwise.
	listenTimeout = 30 * time.Second
	// keptServices bounds the services and background commands whose output is remembered.
	keptServices   = 64
	maxServiceName = 64
	defaultLogTail = 100
)

// box is a running sandbox, with the names of its services and background commands.
type box struct {
	*sandbox.Sandbox

	mu       sync.Mutex
	services []service
	jobs     int
}

type service struct {
	*sandbox.Process
	name, command string
	port          int
}

func (s service) isRunning() bool { return !isClosed(s.Done()) }

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func (b *box) Alive() bool { return !isClosed(b.Done()) }

func (b *box) Busy() bool { return slices.ContainsFunc(b.all(), service.isRunning) }

func (b *box) Serves(addr netip.AddrPort) bool {
	return slices.ContainsFunc(b.all(), func(s service) bool { return s.Addr() == addr.String() && s.isRunning() })
}

func (b *box) all() []service {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.services)
}

// add remembers a service in place of the last one of its name.
func (b *box) add(s service) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.services = slices.DeleteFunc(b.services, func(old service) bool { return old.name == s.name })
	if i := slices.IndexFunc(b.services, func(old service) bool { return !old.isRunning() }); i >= 0 && len(b.services) >= keptServices {
		b.services = slices.Delete(b.services, i, i+1)
	}
	b.services = append(b.services, s)
}

func (b *box) find(name string) (service, error) {
	var names []string
	for _, s := range b.all() {
		if s.name == name {
			return s, nil
		}
		names = append(names, s.name)
	}
	if names == nil {
		return service{}, fmt.Errorf("there is no service %.80q, nor any other since the sandbox last started", name)
	}
	return service{}, fmt.Errorf("there is no service %.80q; the names are %s", name, strings.Join(names, ", "))
}

func (b *box) checkName(name string) error {
	if len(name) > maxServiceName {
		return fmt.Errorf("a name has %d bytes at most", maxServiceName)
	}
	if s, err := b.find(name); err == nil && s.isRunning() {
		return fmt.Errorf("%q is running already; stop it with sandbox.stopService, or give another name", name)
	}
	return nil
}

func (b *box) nextJobName() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.jobs++
	return fmt.Sprintf("job-%d", b.jobs)
}

type execInput struct {
	ID         string            `json:"id" jsonschema:"from sandbox.create"`
	Command    string            `json:"command" jsonschema:"a line for bash"`
	Cwd        string            `json:"cwd,omitempty" jsonschema:"the default is /workspace"`
	Env        map[string]string `json:"env,omitempty"`
	Stdin      string            `json:"stdin,omitempty"`
	TimeoutMS  uint32            `json:"timeoutMs,omitempty" jsonschema:"when it is killed, if that is before the sandbox's own limit"`
	Background bool              `json:"background,omitempty" jsonschema:"return at once, with a name for wait, serviceLogs and stopService"`
}

// commandOutput has no exit code while the command runs, and Running only for one in the background.
type commandOutput struct {
	Name        string `json:"name,omitempty"`
	Running     *bool  `json:"running,omitempty"`
	ExitCode    *int   `json:"exitCode,omitempty"`
	Stdout      string `json:"stdout"`
	Stderr      string `json:"stderr"`
	Truncated   bool   `json:"truncated,omitempty"`
	TimedOut    bool   `json:"timedOut,omitempty"`
	OutOfMemory bool   `json:"outOfMemory,omitempty"`
}

func outputOf(r sandbox.Result) commandOutput {
	return commandOutput{
		ExitCode: &r.ExitCode, Stdout: string(r.Stdout), Stderr: string(r.Stderr),
		Truncated: r.Truncated, TimedOut: r.TimedOut, OutOfMemory: r.OutOfMemory,
	}
}

// output returns the last lines of what a service has written, or with 0 all that is kept.
func (s service) output(ctx context.Context, lines int) (commandOutput, error) {
	result, running, err := s.Output(ctx)
	out := outputOf(result)
	if out.Name, out.Running = s.name, &running; running {
		out.ExitCode = nil
	}
	for _, text := range []*string{&out.Stdout, &out.Stderr} {
		if all := slices.Collect(strings.Lines(*text)); lines > 0 && len(all) > lines {
			*text, out.Truncated = strings.Join(all[len(all)-lines:], ""), true
		}
	}
	return out, err
}

func millis(n uint32) time.Duration { return time.Duration(n) * time.Millisecond }

func sandboxExec(ctx context.Context, c *call, in execInput) (commandOutput, error) {
	b, err := c.changeSandbox(ctx, in.ID, "run "+in.Command)
	if err != nil {
		return commandOutput{}, err
	}
	command := sandbox.Command{Line: in.Command, Dir: in.Cwd, Env: in.Env, Stdin: []byte(in.Stdin), Timeout: millis(in.TimeoutMS)}
	if !in.Background {
		result, err := b.Exec(ctx, command)
		return outputOf(result), err
	}
	limit := max(backgroundTimeout, c.Sandbox.Timeout)
	command.Timeout = min(cmp.Or(command.Timeout, limit), limit)
	s := service{name: b.nextJobName(), command: in.Command}
	for b.checkName(s.name) != nil {
		s.name = b.nextJobName()
	}
	if s.Process, err = b.Spawn(ctx, command); err != nil {
		return commandOutput{}, err
	}
	b.add(s)
	return commandOutput{Name: s.name, Running: new(true)}, nil
}

type startServiceInput struct {
	ID        string            `json:"id" jsonschema:"from sandbox.create"`
	Command   string            `json:"command" jsonschema:"a line for bash, which gets the port as PORT too"`
	Port      int               `json:"port" jsonschema:"what it listens on inside the sandbox, from 1024 up"`
	Name      string            `json:"name,omitempty" jsonschema:"the default is port-PORT"`
	Cwd       string            `json:"cwd,omitempty" jsonschema:"the default is /workspace"`
	Env       map[string]string `json:"env,omitempty"`
	TimeoutMS uint32            `json:"timeoutMs,omitempty" jsonschema:"how long it may take to listen; the default is 30000"`
}

type serviceState struct {
	Name    string `json:"name"`
	Command string `json:"command,omitempty"`
	Running bool   `json:"running"`
	Port    int    `json:"port,omitempty"`
	URL     string `json:"url,omitempty"`
}

func (s service) state() serviceState {
	state := serviceState{Name: s.name, Running: s.isRunning(), Port: s.port}
	if state.Running && s.port != 0 {
		state.URL = "http://" + s.Addr()
	}
	return state
}

func startService(ctx context.Context, c *call, in startServiceInput) (serviceState, error) {
	s := service{name: cmp.Or(in.Name, fmt.Sprintf("port-%d", in.Port)), command: in.Command, port: in.Port}
	b, err := c.sandbox(ctx, in.ID)
	if err == nil {
		err = b.checkName(s.name)
	}
	if err == nil {
		b, err = c.changeSandbox(ctx, in.ID, "start the service "+in.Command)
	}
	if err != nil {
		return serviceState{}, err
	}
	limit := cmp.Or(millis(in.TimeoutMS), listenTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%s have passed; check the port, or raise timeoutMs", limit))
	defer cancel()
	if s.Process, err = b.Serve(ctx, sandbox.Command{Line: in.Command, Dir: in.Cwd, Env: in.Env}, in.Port); err != nil {
		return serviceState{}, err
	}
	b.add(s)
	return s.state(), nil
}

func listServices(ctx context.Context, c *call, in sandboxInput) ([]serviceState, error) {
	b, err := c.sandbox(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	states := []serviceState{}
	for _, s := range b.all() {
		state := s.state()
		state.Command = clip(s.command, 200)
		states = append(states, state)
	}
	return states, nil
}

func (c *call) service(ctx context.Context, id, name string) (service, error) {
	b, err := c.sandbox(ctx, id)
	if err != nil {
		return service{}, err
	}
	return b.find(name)
}

type serviceLogsInput struct {
	ID   string `json:"id" jsonschema:"from sandbox.create"`
	Name string `json:"name" jsonschema:"from startService, or from exec in the background"`
	Tail uint32 `json:"tail,omitempty" jsonschema:"how many lines of each stream; the default is 100"`
}

func serviceLogs(ctx context.Context, c *call, in serviceLogsInput) (commandOutput, error) {
	s, err := c.service(ctx, in.ID, in.Name)
	if err != nil {
		return commandOutput{}, err
	}
	return s.output(ctx, int(cmp.Or(in.Tail, defaultLogTail)))
}

type waitForServiceInput struct {
	ID        string `json:"id" jsonschema:"from sandbox.create"`
	Name      string `json:"name" jsonschema:"from startService, or from exec in the background"`
	TimeoutMS uint32 `json:"timeoutMs,omitempty" jsonschema:"when to return with running: true; the default is to wait for as long as the script may"`
}

func waitForService(ctx context.Context, c *call, in waitForServiceInput) (commandOutput, error) {
	s, err := c.service(ctx, in.ID, in.Name)
	if err != nil {
		return commandOutput{}, err
	}
	var expired <-chan time.Time
	if in.TimeoutMS > 0 {
		expired = time.After(millis(in.TimeoutMS))
	}
	select {
	case <-s.Done():
	case <-expired:
	case <-ctx.Done():
		return commandOutput{}, context.Cause(ctx)
	}
	return s.output(ctx, 0)
}

type stopServiceInput struct {
	ID   string `json:"id" jsonschema:"from sandbox.create"`
	Name string `json:"name" jsonschema:"from startService, or from exec in the background"`
}

func stopService(ctx context.Context, c *call, in stopServiceInput) (serviceState, error) {
	s, err := c.service(ctx, in.ID, in.Name)
	if err == nil {
		err = c.intend(ctx, fmt.Sprintf("in the sandbox %s, stop %s", in.ID, in.Name))
	}
	if err != nil {
		return serviceState{}, err
	}
	if _, err := s.Stop(ctx); err != nil && !errors.Is(err, sandbox.ErrClosed) {
		return serviceState{}, err
	}
	return s.state(), nil
}
