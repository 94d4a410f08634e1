package run

import (
	"context"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/loop"
)

// requestRecord is a model request as it is stored. It names what the journal
// holds already, so its size does not grow with the conversation.
type requestRecord struct {
	Model string `json:"model"`
	// System, Tools and Context are the hashes of blobs.
	System  string `json:"system"`
	Tools   string `json:"tools"`
	Context string `json:"context,omitempty"`
	// Messages is how many of the conversation's messages were sent, from the first.
	Messages int `json:"messages"`
}

// replyRecord is a model's reply, or its failure, as it is stored.
type replyRecord struct {
	Reply *loop.Reply `json:"reply,omitempty"`
	Error string      `json:"error,omitempty"`
}

// tracedModel puts each request, its progress and its reply into the journal.
type tracedModel struct {
	*worker
	model loop.Model
	name  string
}

func (t *tracedModel) Generate(ctx context.Context, req loop.Request) (loop.Reply, error) {
	turn := t.Checkpoint.Turns + 1
	t.journal.note(event.New(event.ModelStarted, event.Model{Turn: turn, Model: t.name, Record: t.recordRequest(req)}))

	start := time.Now()
	var firstToken time.Duration
	req.OnProgress = func(p loop.Progress) {
		if firstToken == 0 && (p.Kind == loop.ProgressText || p.Kind == loop.ProgressThinking) {
			firstToken = time.Since(start)
		}
		switch p.Kind {
		case loop.ProgressText:
			t.journal.delta(turn, p.Text)
		case loop.ProgressRetry:
			t.journal.note(event.New(event.ModelRetry, event.Model{Turn: turn, Attempt: p.Attempt, DelayMS: event.Millis(p.Delay), Error: p.Text}))
		case loop.ProgressWarning:
			t.journal.note(event.New(event.ModelWarning, event.Model{Turn: turn, Message: p.Text}))
		}
	}
	reply, err := t.model.Generate(ctx, req)
	data := event.Model{Turn: turn, Model: t.name, DurationMS: event.Millis(time.Since(start))}
	if err != nil {
		if ctx.Err() == nil {
			data.Error, data.Record = err.Error(), t.journal.record(RecordReply, event.Marshal(replyRecord{Error: err.Error()}))
			t.journal.note(event.New(event.ModelFailed, data))
		}
		return loop.Reply{}, err
	}
	// The record needs the ids, so that a replay makes the same calls.
	reply.Message.MintCallIDs()
	for _, call := range reply.Message.Calls {
		data.Tools = append(data.Tools, call.Name)
	}
	data.Record = t.journal.record(RecordReply, event.Marshal(replyRecord{Reply: &reply}))
	data.Text, data.Usage, data.FirstTokenMS = reply.Message.Text(), reply.Usage, event.Millis(firstToken)
	t.Checkpoint.Turns, t.Checkpoint.Usage = turn, t.Checkpoint.Usage.Plus(reply.Usage)
	t.stage(event.ModelCompleted, data)
	return reply, nil
}

func (t *tracedModel) recordRequest(req loop.Request) string {
	record := requestRecord{
		Model:    t.name,
		System:   t.journal.record(RecordBlob, []byte(req.System)),
		Tools:    t.journal.record(RecordBlob, event.Marshal(req.Tools)),
		Messages: len(req.Messages),
	}
	if len(req.Context) > 0 {
		record.Context = t.journal.record(RecordBlob, event.Marshal(req.Context))
	}
	return t.journal.record(RecordRequest, event.Marshal(record))
}
