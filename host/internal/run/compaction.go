package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"foundry/host/internal/compact"
	"foundry/host/internal/event"
	"foundry/host/internal/loop"
	"foundry/sdk/api"
)

// maxOverflows bounds how often one turn is compacted because the provider refused it.
const maxOverflows = 4

// compactor is the loop's model: it sends the history as far as it fits.
type compactor struct {
	*worker
	// undercount is how many tokens the provider counts for each that is estimated.
	undercount float64
	// futile is the size at which the last try at a summary did no good.
	futile int
}

func (c *compactor) Generate(ctx context.Context, req loop.Request) (loop.Reply, error) {
	for overflows := 0; ; overflows++ {
		p := c.prompt(req)
		size := compact.Tokens(p.Request)
		if window := c.window(); overflows == 0 && window > 0 && size > window*3/4 && size > c.futile+window/10 {
			if err := c.compact(ctx, req); isFutile(err) {
				c.futile = size
			} else if err != nil {
				return loop.Reply{}, err
			}
			p = c.prompt(req)
			size = compact.Tokens(p.Request)
		}
		reply, err := c.request(ctx, p)
		if u := reply.Usage; u != nil && size > 1000 {
			c.undercount = min(4, float64(u.InputTokens)/float64(size))
		}
		if !errors.Is(err, loop.ErrContextOverflow) || overflows == maxOverflows {
			return reply, err
		}
		c.learnWindow(size)
		if compactErr := c.compact(ctx, req); isFutile(compactErr) {
			return loop.Reply{}, fmt.Errorf("%w (compaction did not help: %w)", err, compactErr)
		} else if compactErr != nil {
			return loop.Reply{}, compactErr
		}
	}
}

// learnWindow notes that a request of this size did not fit.
func (c *compactor) learnWindow(size int) {
	c.Checkpoint.Window = min(size*9/10, cmp.Or(c.Checkpoint.Window, size))
}

func isFutile(err error) bool {
	return errors.Is(err, compact.ErrNoProgress) || errors.Is(err, compact.ErrEmptySummary)
}

func (c *compactor) prompt(req loop.Request) prompt {
	p := prompt{Request: req, head: c.Compaction.Head(req.Messages), from: c.Compaction.Through, to: len(req.Messages)}
	p.Messages = c.Compaction.View(req.Messages)
	return p
}

// window is the model's context window in estimated tokens, or zero if it is unknown.
func (c *compactor) window() int {
	configured := int(float64(c.model().Window) / max(1, c.undercount))
	return min(cmp.Or(configured, c.Checkpoint.Window), cmp.Or(c.Checkpoint.Window, configured))
}

func (c *compactor) compact(ctx context.Context, req loop.Request) error {
	history, before := req.Messages, compact.Tokens(c.prompt(req).Request)
	req.Messages = nil
	room := c.window() - compact.Tokens(req)
	if room <= 0 {
		return compact.ErrNoProgress
	}
	next, err := compact.Compactor{Room: room, Task: c.Checkpoint.Task, Summarise: c.summarise}.Advance(ctx, c.Compaction, history)
	if errors.Is(err, compact.ErrEmptySummary) {
		c.warn("the model's summary was empty, so the history is kept as it is")
	}
	if err != nil {
		return err
	}
	if lost := next.LostPins(history); lost > c.Compaction.LostPins(history) {
		c.warn(fmt.Sprintf("what is pinned outgrew a quarter of the context window, so only a summary stands for %d of those messages; pin less, or use a model with a larger window", lost))
	}
	c.Compaction, c.futile, req.Messages = next, 0, next.View(history)
	data := event.Compaction{Messages: next.Through, TokensBefore: before, TokensAfter: compact.Tokens(req), Text: next.Summary}
	return c.journal.commit(ctx, Change{Compaction: &next, Checkpoint: c.checkpoint(), Events: []event.Draft{event.New(event.ContextCompacted, data)}})
}

func (c *compactor) warn(message string) {
	c.journal.note(event.New(event.ModelWarning, event.Model{Turn: c.Checkpoint.Turns + 1, Message: message}))
}

func (c *compactor) summarise(ctx context.Context, text string) (string, error) {
	messages := []loop.Message{{Role: loop.RoleUser, Content: api.Text(text)}}
	req := loop.Request{System: cmp.Or(c.agent.Definition.CompactionPrompt, compact.DefaultPrompt), Messages: messages}
	reply, err := c.request(ctx, prompt{Request: req, head: messages, purpose: purposeCompaction})
	if errors.Is(err, loop.ErrContextOverflow) {
		c.learnWindow(compact.Tokens(req))
	}
	// No message follows for the reply's event to commit with.
	c.journal.add(Change{Events: c.takeStaged(), Checkpoint: c.checkpoint()})
	return reply.Message.Text(), err
}
