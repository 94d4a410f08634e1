package run

import (
	"context"
	"errors"
	"fmt"
	"time"

	"foundry/host/internal/compact"
	"foundry/host/internal/event"
	"foundry/host/internal/loop"
)

// Model is a configured model.
type Model struct {
	loop.Model
	Name string
	// Window is how many tokens a request may take, and zero if that is unknown.
	Window int
	// Price is nil if the config gives none.
	Price *Price
}

// RequestRecord is a model request as it is stored. It names what the journal
// holds already, so its size does not grow with the conversation.
type RequestRecord struct {
	Model string `json:"model"`
	// System, Tools, Context and Head are the hashes of blobs.
	System  string `json:"system"`
	Tools   string `json:"tools"`
	Context string `json:"context,omitempty"`
	// The messages sent are those in Head, and then the conversation's own from
	// the index From up to Messages.
	Head     string `json:"head,omitempty"`
	From     int    `json:"from"`
	Messages int    `json:"messages"`
}

// ReplyRecord is a model's reply, or its failure, as it is stored.
type ReplyRecord struct {
	Reply *loop.Reply `json:"reply,omitempty"`
	Error string      `json:"error,omitempty"`
	// Overflow is set if the error is that the request did not fit.
	Overflow bool `json:"overflow,omitempty"`
}

// purposeCompaction marks a request for a summary, which is no turn of the run.
const purposeCompaction = "compaction"

// prompt is a request, and where its messages come from.
type prompt struct {
	loop.Request
	head     []loop.Message
	from, to int
	purpose  string
	// private keeps the reply's text out of the events.
	private bool
}

// model returns the run's model, or the fallback that has taken over.
func (w *worker) model() Model { return w.models[min(w.Checkpoint.Fallbacks, len(w.models)-1)] }

// request asks the model. When that has used up its retries, the next takes over for the rest of the run.
func (w *worker) request(ctx context.Context, p prompt) (loop.Reply, error) {
	for {
		reply, err := w.attempt(ctx, w.model(), p)
		_, spent := errors.AsType[*budgetError](err)
		if err == nil || spent || ctx.Err() != nil || errors.Is(err, loop.ErrContextOverflow) || w.Checkpoint.Fallbacks >= len(w.models)-1 {
			return reply, err
		}
		w.Checkpoint.Fallbacks++
		w.Checkpoint.Window = 0
		data := event.Model{Turn: w.Checkpoint.Turns + 1, Model: w.model().Name, Error: err.Error()}
		w.journal.add(Change{Events: []event.Draft{event.New(event.ModelFallback, data)}, Checkpoint: w.checkpoint()})
	}
}

// attempt makes one request under the budget, and puts it, its progress and its reply into the journal.
func (w *worker) attempt(ctx context.Context, m Model, p prompt) (loop.Reply, error) {
	turns := 1
	if p.purpose != "" {
		turns = 0
	}
	if err := w.admit(ctx, m, turns); err != nil {
		return loop.Reply{}, err
	}
	data := event.Model{Turn: w.Checkpoint.Turns + 1, Model: m.Name, Purpose: p.purpose, Record: w.recordRequest(m, p)}
	w.journal.note(event.New(event.ModelStarted, data))

	start := time.Now()
	// A retry is a request too, and a subagent beside this one may have spent the budget meanwhile.
	p.MayRetry = w.tree.ledger.check
	p.OnProgress = func(progress loop.Progress) {
		if data.FirstTokenMS == 0 && (progress.Kind == loop.ProgressText || progress.Kind == loop.ProgressThinking) {
			data.FirstTokenMS = event.Millis(time.Since(start))
		}
		w.noteProgress(data.Turn, p.purpose, progress)
	}
	reply, err := m.Generate(ctx, p.Request)
	if data.DurationMS = event.Millis(time.Since(start)); err != nil {
		w.tree.ledger.charge(Spend{Turns: -turns})
		if ctx.Err() == nil {
			data.Error, data.Record = err.Error(), w.journal.record(RecordReply, event.Marshal(ReplyRecord{Error: err.Error(), Overflow: errors.Is(err, loop.ErrContextOverflow)}))
			w.journal.note(event.New(event.ModelFailed, data))
		}
		return loop.Reply{}, err
	}
	// The record needs the ids, so that a replay makes the same calls.
	reply.Message.MintCallIDs()
	for _, call := range reply.Message.Calls {
		data.Tools = append(data.Tools, call.Name)
	}
	spend := spendOf(m, p.Request, reply)
	w.tree.ledger.charge(spend)
	spend.Turns = turns
	c := &w.Checkpoint
	c.Turns, c.Usage, c.Spent = c.Turns+turns, c.Usage.Plus(reply.Usage), c.Spent.plus(spend)
	data.Record = w.journal.record(RecordReply, event.Marshal(ReplyRecord{Reply: &reply}))
	data.Text, data.Usage, data.Cost = reply.Message.Text(), reply.Usage, spend.KnownCost()
	if p.private {
		data.Text = ""
	}
	w.stage(event.ModelCompleted, data)
	w.replied = true
	return reply, nil
}

func (w *worker) admit(ctx context.Context, m Model, turns int) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if err := w.tree.ledger.budget.Check(m); err != nil {
		return err
	}
	return w.tree.ledger.admit(turns)
}

// Check refuses a model whose spending the budget could not count.
func (b Budget) Check(m Model) error {
	if b.Cost > 0 && m.Price == nil {
		return fmt.Errorf("there is a cost budget, but the model %s has no price; give it price = { input = N, output = N }, for a million tokens, under [models] in foundry.toml", m.Name)
	}
	return nil
}

func spendOf(m Model, req loop.Request, reply loop.Reply) Spend {
	usage := reply.Usage
	// Some proxies report zeros for what they did not count.
	estimated := usage == nil || usage.InputTokens+usage.OutputTokens <= 0
	if estimated {
		usage = &loop.Usage{InputTokens: int64(compact.Tokens(req)), OutputTokens: int64(compact.MessageTokens(reply.Message))}
	}
	spend := Spend{Tokens: usage.InputTokens + usage.OutputTokens, Unpriced: m.Price == nil || estimated}
	if m.Price != nil {
		spend.Cost = m.Price.of(*usage)
	}
	return spend
}

func (w *worker) noteProgress(turn int, purpose string, p loop.Progress) {
	switch {
	case p.Kind == loop.ProgressText && purpose == "":
		w.journal.delta(turn, p.Text)
	case p.Kind == loop.ProgressRetry:
		w.journal.note(event.New(event.ModelRetry, event.Model{Turn: turn, Purpose: purpose, Attempt: p.Attempt, DelayMS: event.Millis(p.Delay), Error: p.Text}))
	case p.Kind == loop.ProgressWarning:
		w.journal.note(event.New(event.ModelWarning, event.Model{Turn: turn, Purpose: purpose, Message: p.Text}))
	}
}

func (w *worker) recordRequest(m Model, p prompt) string {
	record := RequestRecord{
		Model:  m.Name,
		System: w.journal.record(RecordBlob, []byte(p.System)),
		Tools:  w.journal.record(RecordBlob, event.Marshal(p.Tools)),
		From:   p.from, Messages: p.to,
	}
	if len(p.Context) > 0 {
		record.Context = w.journal.record(RecordBlob, event.Marshal(p.Context))
	}
	if len(p.head) > 0 {
		record.Head = w.journal.record(RecordBlob, event.Marshal(p.head))
	}
	return w.journal.record(RecordRequest, event.Marshal(record))
}
