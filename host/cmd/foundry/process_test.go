package main_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"foundry/host/internal/rig"
	"foundry/sdk/api"
)

// patience only turns a hang into a failure. No test measures time.
const patience = 2 * time.Minute

// command prepares foundry in the working folder. It is killed when the test ends.
func (p *project) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(p.t.Context(), patience)
	p.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Dir = p.dir
	for name, value := range p.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

// run runs foundry to its end, with nothing on standard input.
func (p *project) run(args ...string) result {
	p.t.Helper()
	return p.start(args...).wait()
}

// pipe runs foundry to its end, with a text on standard input.
func (p *project) pipe(input string, args ...string) result {
	p.t.Helper()
	cmd := p.command(args...)
	cmd.Stdin = strings.NewReader(input)
	return launch(p.t, cmd).wait()
}

// start starts foundry, and leaves it running.
func (p *project) start(args ...string) *process {
	p.t.Helper()
	return launch(p.t, p.command(args...))
}

type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr *output
	done           chan struct{}
}

// launch starts a command, and collects the output that it does not send elsewhere.
func launch(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	proc := &process{t: t, cmd: cmd, stdout: newOutput(t), stderr: newOutput(t), done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = proc.stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = proc.stderr
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait() // the result has the status
		proc.stdout.end()
		proc.stderr.end()
		close(proc.done)
	}()
	t.Cleanup(func() { <-proc.done })
	return proc
}

func (proc *process) wait() result {
	<-proc.done
	return result{proc.t, proc.cmd.Args[1:], proc.cmd.ProcessState.ExitCode(), proc.stdout.String(), proc.stderr.String()}
}

// interrupt presses Ctrl-C, and waits for the end.
func (proc *process) interrupt() result {
	proc.t.Helper()
	if runtime.GOOS == "windows" {
		proc.t.Skip("Windows cannot send Ctrl-C to one process")
	}
	if err := proc.cmd.Process.Signal(os.Interrupt); err != nil {
		proc.t.Fatal(err)
	}
	return proc.wait()
}

// kill ends the process with no warning.
func (proc *process) kill() result {
	proc.t.Helper()
	if err := proc.cmd.Process.Kill(); err != nil {
		proc.t.Fatal(err)
	}
	return proc.wait()
}

// output is a stream that a test can wait on while it is written.
type output struct {
	t     *testing.T
	grown *sync.Cond
	text  strings.Builder
	seen  int
	ended bool
}

func newOutput(t *testing.T) *output { return &output{t: t, grown: sync.NewCond(new(sync.Mutex))} }

func (o *output) Write(data []byte) (int, error) {
	o.grown.L.Lock()
	defer o.grown.L.Unlock()
	o.grown.Broadcast()
	return o.text.Write(data)
}

func (o *output) end() {
	o.grown.L.Lock()
	defer o.grown.L.Unlock()
	o.grown.Broadcast()
	o.ended = true
}

func (o *output) String() string {
	o.grown.L.Lock()
	defer o.grown.L.Unlock()
	return o.text.String()
}

// await waits for a text to come after the one last awaited, and returns what came between.
func (o *output) await(text string) string {
	o.t.Helper()
	o.grown.L.Lock()
	defer o.grown.L.Unlock()
	for {
		if between, _, found := strings.Cut(o.text.String()[o.seen:], text); found {
			o.seen += len(between) + len(text)
			return between
		}
		if o.ended {
			o.t.Fatalf("the output ended without %q:\n%s", text, o.text.String())
		}
		o.grown.Wait()
	}
}

// result is how a command ended. Its checks return it, so that they chain.
type result struct {
	t              *testing.T
	args           []string
	status         int
	stdout, stderr string
}

func (r result) String() string {
	return fmt.Sprintf("foundry %.200q: status %d\n--- stdout\n%.6000s\n--- stderr\n%.6000s", r.args, r.status, r.stdout, r.stderr)
}

func (r result) exits(status int) result {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("want status %d from %s", status, r)
	}
	return r
}

// answers checks that the command succeeded, and printed exactly one text.
func (r result) answers(text string) result {
	r.t.Helper()
	if r.exits(0); r.stdout != text+"\n" {
		r.t.Errorf("want the answer %q from %s", text, r)
	}
	return r
}

// prints checks for texts on standard output.
func (r result) prints(parts ...string) result {
	r.t.Helper()
	contains(r.t, r.stdout, parts...)
	return r
}

// notes checks for texts on standard error.
func (r result) notes(parts ...string) result {
	r.t.Helper()
	contains(r.t, r.stderr, parts...)
	return r
}

// hides checks that the texts are on neither stream.
func (r result) hides(parts ...string) result {
	r.t.Helper()
	lacks(r.t, r.stdout+r.stderr, parts...)
	return r
}

// events decodes the output of --json, and keeps these types, or all if none is given.
func (r result) events(types ...string) []api.Event {
	r.t.Helper()
	var events []api.Event
	for line := range strings.Lines(r.stdout) {
		if e := decode[api.Event](r.t, line); api.MatchEvent(types, e.Type) {
			events = append(events, e)
		}
	}
	return events
}

// endsWith checks the type of the last event, and returns that event.
func (r result) endsWith(eventType string) api.Event {
	r.t.Helper()
	events := r.events()
	if len(events) == 0 || events[len(events)-1].Type != eventType {
		r.t.Fatalf("want %s last from %s", eventType, r)
	}
	return events[len(events)-1]
}

func decode[T any, Text ~string | ~[]byte](t *testing.T, text Text) T {
	t.Helper()
	var value T
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %.2000s", err, text)
	}
	return value
}

// field returns one field of each event's data: a string as it is, and else as JSON.
func field(t *testing.T, name string, events ...api.Event) []string {
	t.Helper()
	var values []string
	for _, e := range events {
		value := string(decode[map[string]json.RawMessage](t, e.Data)[name])
		if strings.HasPrefix(value, `"`) {
			value = decode[string](t, value)
		}
		values = append(values, value)
	}
	return values
}

var contains, lacks = rig.ExpectText, rig.ExpectNoText

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}
