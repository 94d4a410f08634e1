package run

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"foundry/host/internal/loop"
)

// Budget bounds a run together with all its subagents. Zero is no bound, but for
// Turns, where it is ten times the run's own limit.
type Budget struct {
	Tokens, Turns int
	Cost          float64
	// Time counts while the run has a worker, and not while it is queued or waits.
	Time time.Duration
}

// Price is what a model charges for a million tokens.
type Price struct{ Input, Output, CacheRead, CacheWrite float64 }

func (p Price) of(u loop.Usage) float64 {
	fresh := max(0, u.InputTokens-u.CacheReadTokens-u.CacheWriteTokens)
	return (float64(fresh)*p.Input + float64(u.OutputTokens)*p.Output +
		float64(u.CacheReadTokens)*p.CacheRead + float64(u.CacheWriteTokens)*p.CacheWrite) / 1e6
}

// Spend is what counts against a budget. Where a provider reports no usage, an
// estimate counts, so that the budget still holds. It is a stored format.
type Spend struct {
	Turns  int     `json:"turns,omitempty"`
	Tokens int64   `json:"tokens,omitempty"`
	Cost   float64 `json:"cost,omitempty"`
	// Unpriced is set once a request had no price or no reported usage, so that the cost is not known.
	Unpriced bool `json:"unpriced,omitempty"`
}

func (s Spend) plus(t Spend) Spend {
	return Spend{Turns: s.Turns + t.Turns, Tokens: s.Tokens + t.Tokens, Cost: s.Cost + t.Cost, Unpriced: s.Unpriced || t.Unpriced}
}

// KnownCost returns the cost, or nil if it was not measured.
func (s Spend) KnownCost() *float64 {
	if s.Unpriced || s.Tokens == 0 {
		return nil
	}
	return &s.Cost
}

// budgetError says which budget is spent, and how to raise it.
type budgetError struct{ key, limit, spent string }

func (e *budgetError) Error() string {
	value := "N"
	if e.key == "time" {
		value = "DURATION"
	}
	return fmt.Sprintf("the run's %s budget of %s is spent%s; raise it with --budget %[1]s=%[4]s, or with %[1]s under [budget] or the agent's own budget in foundry.toml",
		e.key, e.limit, e.spent, value)
}

// ledger is the spending of one tree of runs. A tree is in one process at a time,
// so a lock is enough to keep subagents that run side by side within it.
type ledger struct {
	budget Budget
	mu     sync.Mutex
	spent  Spend
}

// admit lets a model request start unless a budget is spent, and counts its turns.
func (l *ledger) admit(turns int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.spent.Turns >= l.budget.Turns {
		return &budgetError{key: "turns", limit: fmt.Sprint(l.budget.Turns)}
	}
	if err := l.overspent(); err != nil {
		return err
	}
	l.spent.Turns += turns
	return nil
}

// check is admit for a request whose turn is counted already.
func (l *ledger) check() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.overspent()
}

func (l *ledger) overspent() error {
	switch b, s := l.budget, l.spent; {
	case b.Tokens > 0 && s.Tokens >= int64(b.Tokens):
		return &budgetError{"tokens", fmt.Sprint(b.Tokens), fmt.Sprintf(" (%d used)", s.Tokens)}
	case b.Cost > 0 && s.Cost >= b.Cost:
		return &budgetError{"cost", fmt.Sprint(b.Cost), fmt.Sprintf(" (%.4g used)", s.Cost)}
	}
	return nil
}

func (l *ledger) charge(s Spend) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.spent = l.spent.plus(s)
}

// openLedger starts a root run's ledger from what its tree has stored, and returns
// a context that ends when the time is spent.
func (w *worker) openLedger(ctx context.Context) (context.Context, context.CancelFunc, error) {
	budget := w.agent.Budget
	if budget.Turns == 0 {
		budget.Turns = 10 * w.maxTurns()
	}
	spent, err := w.treeSpend(ctx, w.Checkpoint)
	if err != nil {
		return nil, nil, err
	}
	w.tree.ledger = &ledger{budget: budget, spent: spent}
	if budget.Time == 0 {
		return ctx, func() {}, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, budget.Time-w.checkpoint().Active, &budgetError{key: "time", limit: budget.Time.String()})
	return ctx, cancel, nil
}

// treeSpend adds to a run's spending that of the subagents which it has yet to collect.
func (w *worker) treeSpend(ctx context.Context, c Checkpoint) (Spend, error) {
	total := c.Spent
	for _, id := range c.Delegated {
		child, err := w.store.Run(ctx, id)
		if errors.Is(err, ErrNotFound) {
			continue
		}
		var more Spend
		if err == nil {
			more, err = w.treeSpend(ctx, child.Checkpoint)
		}
		if err != nil {
			return total, err
		}
		total = total.plus(more)
	}
	return total, nil
}
