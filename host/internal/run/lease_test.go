package run_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"testing"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/loop"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
	"foundry/sdk/api"
)

// bed is an engine on a store that can be made to fail. Its runs make one call of the tool.
type bed struct {
	*store.Store
	agent *run.Agent
	lease time.Duration
	tool  func(ctx context.Context, host run.Host) error
	// beforeCommit may refuse each commit.
	beforeCommit func() error
	// outage is how many reads of state fail before one is answered.
	outage int
}

func (b *bed) LeaseTime() time.Duration { return b.lease }

func (b *bed) Commit(ctx context.Context, lease run.Lease, c *run.Change) (bool, error) {
	if err := b.beforeCommit(); err != nil {
		return false, err
	}
	return b.Store.Commit(ctx, lease, c)
}

func (b *bed) GetState(context.Context, run.Space, string) (api.Entry, error) {
	if b.outage--; b.outage >= 0 {
		return api.Entry{}, run.ErrUnavailable
	}
	return api.Entry{}, nil
}

func (b *bed) Agent(context.Context, run.Run, run.Setup) (*run.Agent, error)    { return b.agent, nil }
func (b *bed) Subagent(context.Context, *run.Agent, string) (*run.Agent, error) { return b.agent, nil }
func (b *bed) Chain(string) ([]run.Model, error)                                { return nil, nil }

type session struct{ *bed }

func (session) Close() {}

func (s session) Call(ctx context.Context, _ api.Call, host run.Host) (json.RawMessage, error) {
	return event.Marshal(api.Result{Content: api.Text("done")}), s.tool(ctx, host)
}

// execute returns the run as it is stored afterwards, and the worker's error.
func (b *bed) execute(t *testing.T) (r run.Run, workErr error) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var err error
	b.Store, err = store.Open(t.Context(), t.TempDir())
	check(err)
	defer b.Close()
	plugin := &run.Plugin{ID: "p", Name: "p", Manifest: api.Manifest{Tools: []api.Tool{{Name: "act"}}}, Open: func() run.Session { return session{b} }}
	b.agent, err = run.Compose(run.Blueprint{Definition: api.Agent{Name: "a"}, Plugins: []*run.Plugin{plugin}})
	check(err)
	engine := run.NewEngine(b, b, run.Limits{}, event.Redactor{})
	r, err = engine.Submit(t.Context(), b.agent, run.Request{Setup: run.Setup{Content: api.Text("act"), Call: &loop.Call{Name: "act", Input: json.RawMessage(`{}`)}}})
	check(err)
	workErr = engine.Execute(t.Context(), r.ID, nil)
	r, err = b.Run(t.Context(), r.ID)
	check(err)
	return engine.Current(r), workErr
}

func TestAWorkerThatOutstaysItsLeaseRepeatsNoEffect(t *testing.T) {
	t.Parallel()
	var paused atomic.Bool
	var repeat error
	continued := make(chan struct{})
	b := &bed{lease: 500 * time.Millisecond}
	b.beforeCommit = func() error {
		if !paused.Load() {
			return nil
		}
		<-continued // so that no heartbeat finds out first
		return run.ErrLeaseLost
	}
	b.tool = func(ctx context.Context, host run.Host) error {
		if err := host.Intend(ctx, "POST a"); err != nil {
			return err
		}
		paused.Store(true)
		time.Sleep(b.lease)
		time.AfterFunc(b.lease/10, func() { close(continued) })
		// The checkpoint lists this effect already, so it needs no commit of its own.
		repeat = host.Intend(ctx, "POST a")
		return repeat
	}
	if _, err := b.execute(t); !errors.Is(repeat, run.ErrLeaseLost) || !errors.Is(err, run.ErrLeaseLost) {
		t.Errorf("the second effect got %v, and the worker %v", repeat, err)
	}
}

func TestAnOutageFailsNoRunButAFullDiskDoes(t *testing.T) {
	t.Parallel()
	for failure, want := range map[error]run.Status{run.ErrUnavailable: run.Running, store.ErrFull: run.Failed} {
		var failing atomic.Bool
		b := &bed{lease: time.Hour}
		b.tool = func(context.Context, run.Host) error { failing.Store(true); return nil }
		b.beforeCommit = func() error {
			if failing.Swap(false) {
				return failure
			}
			return nil
		}
		if r, _ := b.execute(t); r.Status != want {
			t.Errorf("after %q the run is %s, want %s", failure, r.Status, want)
		}
	}
}

var readState = api.HostCall{Op: api.OpStateGet, Scope: api.ScopePlugin, Key: "k"}

func TestAReadInACallWaitsOutAnOutage(t *testing.T) {
	t.Parallel()
	b := &bed{lease: time.Hour, outage: 2, beforeCommit: func() error { return nil }}
	b.tool = func(ctx context.Context, host run.Host) error {
		_, err := host.Serve(ctx, readState)
		return err
	}
	if r, err := b.execute(t); err != nil || r.Status != run.Completed || r.Output != "done" {
		t.Errorf("the run is %+v (error: %v)", r, err)
	}
}

func TestAReadThatGivesUpIsNoResultOfTheCall(t *testing.T) {
	t.Parallel()
	b := &bed{lease: time.Hour, outage: math.MaxInt, beforeCommit: func() error { return nil }}
	b.tool = func(ctx context.Context, host run.Host) error {
		ctx, timeOut := context.WithCancel(ctx)
		timeOut()
		_, err := host.Serve(ctx, readState)
		return fmt.Errorf("the plugin crashed: %.100s", fmt.Sprint(err))
	}
	if r, err := b.execute(t); err != nil || r.Status != run.Queued || r.Checkpoint.OpenCall == "" {
		t.Errorf("the run is %s with %+v, want it queued with its call open (error: %v)", r.Status, r.Checkpoint, err)
	}
}
