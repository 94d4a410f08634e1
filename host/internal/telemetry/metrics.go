package telemetry

import (
	"bytes"
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/lens"
	"foundry/host/internal/store"
	"foundry/host/internal/wait"
	"foundry/sdk/api"
)

// countInterval is shorter than the time for which retention spares a finished run.
const countInterval = 2 * time.Second

// Metrics counts what the journal is told from now on, by any process.
type Metrics struct {
	store *store.Store

	mu     sync.Mutex
	cursor int64
	all    []*family

	runs, runSeconds                                            *family
	requests, requestSeconds, retries, tokens, cost, unmeasured *family
	calls, callSeconds, denials, approvals                      *family
}

// NewMetrics returns counters that start at the present.
func NewMetrics(ctx context.Context, s *store.Store) (m *Metrics, err error) {
	m = &Metrics{store: s}
	metric := func(name, kind, help string, labels ...string) *family {
		m.all = append(m.all, newFamily(name, kind, help, labels...))
		return m.all[len(m.all)-1]
	}
	m.runs = metric("runs_total", "counter", "Runs that have ended, subagents' included.", "agent", "status")
	m.runSeconds = metric("run_duration_seconds", "histogram", "Time from a run's submission to its end.", "agent")
	m.requests = metric("model_requests_total", "counter", "Model requests that have ended, each with its retries.", "model", "outcome")
	m.requestSeconds = metric("model_request_duration_seconds", "histogram", "Time of a model request, with its retries.", "model")
	m.retries = metric("model_retries_total", "counter", "Attempts that failed and were made again.")
	m.tokens = metric("model_tokens_total", "counter", "Tokens that providers have reported.", "model", "type")
	m.cost = metric("model_cost_total", "counter", "Cost of the replies that have one, in the currency of the prices.", "model")
	m.unmeasured = metric("model_unmeasured_total", "counter", "Replies whose tokens or cost are not known.", "model", "figure")
	m.calls = metric("tool_calls_total", "counter", "Tool calls that have a result.", "tool", "outcome")
	m.callSeconds = metric("tool_call_duration_seconds", "histogram", "Time of the calls that ran.", "tool")
	m.denials = metric("denials_total", "counter", "Refused calls, and refused attempts to reach something.", "class")
	m.approvals = metric("approvals_total", "counter", "Approvals that have been settled.", "status")
	m.retries.add(0)
	m.cursor, err = s.Head(ctx)
	return m, err
}

// Follow keeps counting until the context ends, so that nothing is deleted before it is counted.
func (m *Metrics) Follow(ctx context.Context) {
	for wait.For(ctx, countInterval) {
		_ = m.catchUp(ctx) // the next scrape reports it
	}
}

func (m *Metrics) catchUp(ctx context.Context) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	newest, err := m.store.Head(ctx)
	for err == nil && m.cursor < newest {
		var page event.Page
		if page, err = m.store.MilestonesAfter(ctx, m.cursor); err == nil {
			for _, e := range page.Events {
				m.count(e)
			}
			m.cursor = page.Next
		}
	}
	return err
}

// Text returns the metrics as they now stand, in Prometheus's text format.
func (m *Metrics) Text(ctx context.Context) ([]byte, error) {
	health, err := m.store.Health(ctx)
	if err = cmp.Or(err, m.catchUp(ctx)); err != nil {
		return nil, err
	}
	active := newFamily("runs_active", "gauge", "Runs that are not over.", "status")
	active.add(float64(health.Queued), "queued")
	active.add(float64(health.Running), "running")
	active.add(float64(health.Waiting), "waiting")
	size := newFamily("journal_bytes", "gauge", "Space that the journal uses.")
	size.add(float64(health.Bytes))
	failing := newFamily("journal_failing", "gauge", "1 while the journal cannot be written.")
	failing.add(float64(min(len(health.Error), 1)))

	m.mu.Lock()
	defer m.mu.Unlock()
	var out bytes.Buffer
	for _, f := range append([]*family{active, size, failing}, m.all...) {
		f.write(&out)
	}
	return out.Bytes(), nil
}

func (m *Metrics) count(e api.Event) {
	mark := lens.MarkOf(e)
	_, outcome, _ := strings.Cut(e.Type, ".")
	timed := func(f *family, name string) {
		if mark.DurationMS > 0 {
			f.add(mark.DurationMS/1000, name)
		}
	}
	switch e.Type {
	case event.RunCompleted, event.RunFailed, event.RunCancelled:
		m.runs.add(1, e.Agent, outcome)
		timed(m.runSeconds, e.Agent)
	case event.ModelCompleted, event.ModelFailed:
		m.requests.add(1, mark.Model, outcome)
		if timed(m.requestSeconds, mark.Model); e.Type == event.ModelCompleted {
			m.countSpend(mark)
		}
	case event.ModelRetry:
		m.retries.add(1)
	case event.ToolCompleted, event.ToolFailed:
		if mark.MayBeMadeUp() {
			mark.Tool = lens.UnknownTool
		}
		m.calls.add(1, mark.Tool, cmp.Or(mark.Reason, outcome))
		if timed(m.callSeconds, mark.Tool); mark.Reason == event.ReasonDenied || mark.Reason == event.ReasonInvalid {
			m.deny(cmp.Or(mark.Denial, mark.Reason))
		}
	case event.GrantDenied:
		m.deny(mark.Kind)
	case event.ApprovalResolved:
		m.approvals.add(1, mark.Status)
	}
}

func (m *Metrics) countSpend(mark lens.Mark) {
	if u := mark.Usage; u == nil {
		m.unmeasured.add(1, mark.Model, "tokens")
	} else {
		m.tokens.add(float64(u.InputTokens), mark.Model, "input")
		m.tokens.add(float64(u.OutputTokens), mark.Model, "output")
		if u.CacheReadTokens > 0 {
			m.tokens.add(float64(u.CacheReadTokens), mark.Model, "cache_read")
		}
	}
	if mark.Cost == nil {
		m.unmeasured.add(1, mark.Model, "cost")
	} else {
		m.cost.add(*mark.Cost, mark.Model)
	}
}

func (m *Metrics) deny(class string) {
	if !lens.IsDenialClass(class) {
		class = "unclassified"
	}
	m.denials.add(1, class)
}
