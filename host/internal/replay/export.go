package replay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"foundry/host/internal/guidance"
	"foundry/host/internal/loop"
	"foundry/host/internal/plugin"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// Journal is the store, as an export reads it.
type Journal interface {
	Run(ctx context.Context, id string) (run.Run, error)
	Setup(ctx context.Context, id string) (run.Setup, error)
	History(ctx context.Context, conversationID string) ([]loop.Message, error)
	Records(ctx context.Context, runID string) ([]run.Record, error)
	RecordBody(ctx context.Context, r run.Record) ([]byte, error)
	Record(ctx context.Context, hash string) ([]byte, error)
	GuidanceEntries(ctx context.Context, space guidance.Space, after int) ([]json.RawMessage, error)
}

// Export returns the recording of a run that is over or waits. It carries no module, and names no source.
func Export(ctx context.Context, j Journal, r run.Run) (*Recording, error) {
	switch {
	case r.ParentRunID != "":
		return nil, &run.ConflictError{Message: fmt.Sprintf("run %s is a subagent's; use run %s, which holds it", r.ID, r.RootRunID)}
	case !r.Status.Final() && r.Status != run.Waiting:
		return nil, &run.ConflictError{Message: fmt.Sprintf("run %s is not over; wait for it, resume it or cancel it", r.ID)}
	}
	rec := &Recording{Format: formatName, Version: Version, Notice: notice, Plugins: map[string]*Build{}}
	root, err := (&exporter{ctx: ctx, journal: j, recording: rec, bytes: new(int)}).export(r)
	if err != nil {
		return nil, err
	}
	rec.Run = *root
	rec.Run.number()
	return rec, nil
}

var (
	errNoSteps = &run.ConflictError{Message: "the run ended before its first step, so there is nothing to replay"}
	errChanged = &run.ConflictError{Message: "the run's conversation has just been deleted"}
)

// exporter reads one run. Its first error sticks.
type exporter struct {
	ctx       context.Context
	journal   Journal
	recording *Recording
	// bytes counts what the whole tree has read.
	bytes *int
	err   error

	out     *Run
	history []loop.Message
	thread  *thread
	// start is the latest, and agent the hash of its outline.
	start *Start
	agent string
	turn  *Turn
	// here is the place of the record that is being read, and failed is set by a failure of the run's own.
	here   place
	failed bool
}

func (x *exporter) export(r run.Run) (*Run, error) {
	x.out = &Run{ID: r.ID, ConversationID: r.ConversationID, InstanceID: r.InstanceID, Owner: r.Owner, OneShot: r.OneShot}
	records, err := x.journal.Records(x.ctx, r.ID)
	if err == nil {
		x.out.Setup, err = x.journal.Setup(x.ctx, r.ID)
	}
	if err == nil {
		x.history, err = x.journal.History(x.ctx, r.ConversationID)
	}
	x.out.Setup.Builds, x.out.Setup.Launch, x.out.Setup.Configured, x.err = nil, nil, false, err
	for i := 0; i < len(records) && x.err == nil; i++ {
		if x.here.record = i; x.start != nil || records[i].Kind == run.RecordStart {
			x.read(records[i])
		}
	}
	if x.err != nil {
		return nil, x.err
	}
	if x.start == nil {
		return nil, errNoSteps
	}
	end := &End{Status: r.Status, Output: Body(r.Output), Error: r.Error, Stopped: r.Status != run.Completed && (r.Status != run.Failed || !x.failed), Cost: r.Cost}
	if !r.Status.Final() {
		end.Status = run.Waiting // a subagent that is queued waits with its root
	}
	x.here.record = len(records)
	x.add(Step{End: end}, "")
	x.keepCutResults()
	return x.out, x.err
}

// fetch reads from the journal, within the limit of a recording.
func (x *exporter) fetch(read func() ([]byte, error)) ([]byte, error) {
	if x.err != nil {
		return nil, x.err
	}
	body, err := read()
	if *x.bytes += len(body); *x.bytes > 4*MaxBytes {
		err = errTooLarge
	}
	x.err = err
	return body, err
}

func (x *exporter) blob(hash string) ([]byte, error) {
	return x.fetch(func() ([]byte, error) { return x.journal.Record(x.ctx, hash) })
}

func (x *exporter) body(r run.Record) []byte {
	body, _ := x.fetch(func() ([]byte, error) { return x.journal.RecordBody(x.ctx, r) })
	return body
}

// decode reads a record.
func decode[T any](x *exporter, r run.Record) (value T) {
	if body := x.body(r); x.err == nil {
		x.err = json.Unmarshal(body, &value)
	}
	return value
}

// decodeBlob reads a blob, unless its hash is empty.
func decodeBlob[T any](x *exporter, hash string) (value T) {
	if hash == "" {
		return value
	}
	if body, err := x.blob(hash); err == nil {
		x.err = json.Unmarshal(body, &value)
	}
	return value
}

// add appends a step, which belongs to the call with this id if the history has one.
func (x *exporter) add(s Step, callID string) {
	s.place.record, s.place.entries, s.place.callID = x.here.record, x.here.entries, callID
	if own := x.history[x.out.Start.Messages:]; callID != "" {
		s.place.messages = resultPosition(own, callID, x.out.Start.Messages)
	}
	x.out.Steps = append(x.out.Steps, s)
}

func (x *exporter) read(record run.Record) {
	switch record.Kind {
	case run.RecordStart:
		x.begin(decode[run.StartRecord](x, record))
	case run.RecordModels:
		if m := decode[run.ModelsRecord](x, record); !slices.ContainsFunc(x.start.Models, func(n run.ModelsRecord) bool { return n.Key == m.Key }) {
			x.start.Models = append(x.start.Models, m)
		}
	case run.RecordRequest:
		x.ask(decode[run.RequestRecord](x, record))
	case run.RecordReply:
		reply := decode[run.ReplyRecord](x, record)
		x.turn.Reply, x.turn.Error, x.turn.Overflow = reply.Reply, reply.Error, reply.Overflow
		x.thread.replied(x.turn)
	case plugin.RecordCall:
		x.tape(x.body(record))
	case run.RecordOutcome:
		x.outcome(decode[run.OutcomeRecord](x, record))
	case run.RecordGate:
		gate := decode[run.GateRecord](x, record)
		x.add(Step{Approval: &gate}, gate.CallID)
		x.noteDirectCall(gate.CallID)
	case run.RecordNested:
		nested := decode[run.NestedRecord](x, record)
		x.add(Step{Nested: &nested}, nested.Parent)
	case run.RecordImage:
		x.add(Step{Image: x.body(record)}, "")
	case run.RecordSubagent:
		x.subagent(decode[run.SubagentRecord](x, record))
	case run.RecordFailure:
		x.failed = true
	case guidance.RecordRead:
		x.readGuidance(decode[guidance.ReadRecord](x, record))
	case guidance.RecordStamp:
		stamp := decode[guidance.Stamp](x, record)
		x.start.Guidance.Wrote, x.here.entries = append(x.start.Guidance.Wrote, stamp), stamp.Through
	}
}

func (x *exporter) begin(r run.StartRecord) {
	if x.err == nil && r.Messages > len(x.history) {
		x.err = errChanged
	}
	if x.err != nil {
		return
	}
	start := Start{
		Limits:   Limits{r.Limits.MaxTurns, r.Limits.MaxDepth, r.Limits.MaxRepeats, r.Limits.MaxResultBytes},
		Attended: r.Attended, Started: r.Started, Messages: r.Messages, Compaction: r.Compaction, Assembly: r.Assembly, Checkpoint: r.Checkpoint,
	}
	if start.Checkpoint.Active = 0; r.Agent != x.agent {
		x.agent, start.Agent = r.Agent, new(decodeBlob[run.Outline](x, r.Agent))
		for i := range start.Agent.Mounts {
			m := &start.Agent.Mounts[i]
			if m.Module != "" && x.recording.Plugins[m.Name] == nil {
				x.recording.Plugins[m.Name] = &Build{SHA256: m.Module, ID: m.ID}
			}
			m.ID, m.Module = "", ""
		}
	}
	if x.start != nil {
		x.start = &start
		x.add(Step{Resume: x.start}, "")
		x.here.entries, x.failed = 0, false
		return
	}
	x.out.Start, x.out.History = start, x.history[:r.Messages]
	x.start, x.thread = &x.out.Start, newThread(x.out)
}

func (x *exporter) ask(r run.RequestRecord) {
	if r.Messages > len(x.history) {
		x.err = errChanged
		return
	}
	system, _ := x.blob(r.System)
	req := loop.Request{
		System: string(system), Tools: decodeBlob[[]loop.Tool](x, r.Tools), Context: decodeBlob[[]api.Content](x, r.Context),
		Messages: append(decodeBlob[[]loop.Message](x, r.Head), x.history[r.From:r.Messages]...),
	}
	x.turn = &Turn{Name: r.Model, Aside: r.Messages == 0}
	x.turn.Request = x.thread.describe(req, x.turn.Aside)
	x.add(Step{Model: x.turn, place: place{messages: r.Messages}}, "")
}

func (x *exporter) tape(body []byte) {
	t, err := plugin.ReadTape(body, x.blob)
	if err != nil {
		x.err = errors.Join(x.err, err)
		return
	}
	c := newCall(t.Plugin, t.Call)
	c.Output, c.Error, c.Answered = t.Output, t.Error, t.Stopped || t.Raw
	if b := x.recording.Plugins[t.Plugin]; t.Seed != nil && !c.Answered {
		c.Instance, b.MemoryMiB = &Instance{Seed: t.Seed, Time: time.Unix(0, t.Born).UTC(), Mounts: t.Mounts}, t.MemoryMiB
	}
	if t.Time != 0 && !c.Answered {
		c.Time = time.Unix(0, t.Time).UTC()
	}
	for _, e := range t.Exchanges {
		// What a plugin makes of a raw secret, such as a signature, is as good as one.
		if _, guided := guidanceCall(e.Op, e.Request); guided || !c.Answered {
			c.Exchanges = append(c.Exchanges, Exchange{e.Op, e.Request, e.Response, e.Errno, e.Time - t.Time})
		}
	}
	x.called(c)
}

func newCall(pluginName string, call api.Call) *Call {
	return &Call{Plugin: pluginName, Kind: call.Kind, Name: call.Name, ID: call.Run.CallID, Input: call.Input}
}

func (x *exporter) outcome(r run.OutcomeRecord) {
	if r.Call != nil {
		c := newCall(r.Plugin, *r.Call)
		c.Output, c.Error, c.Answered = Body(r.Output), r.Error, true
		x.called(c)
	}
	if x.err == nil {
		c := x.out.Steps[len(x.out.Steps)-1].Call
		c.Crashed, c.Effects = r.Crashed, r.Effects
	}
}

func (x *exporter) called(c *Call) {
	x.thread.called(c)
	x.add(Step{Call: c}, c.ID)
	x.noteDirectCall(c.ID)
}

// noteDirectCall gives the call of a run with no model the id that it had.
func (x *exporter) noteDirectCall(id string) {
	if call := x.out.Setup.Call; call != nil && x.out.Steps[len(x.out.Steps)-1].place.messages > 0 {
		call.ID = id
	}
}

func (x *exporter) subagent(r run.SubagentRecord) {
	child, err := x.journal.Run(x.ctx, r.RunID)
	var out *Run
	if err == nil {
		out, err = (&exporter{ctx: x.ctx, journal: x.journal, recording: x.recording, bytes: x.bytes}).export(child)
	}
	switch {
	case errors.Is(err, errNoSteps):
		// It was stopped with its parent, or failed to load.
		agent := &run.Outline{Definition: api.Agent{Name: child.Agent}}
		end := &End{Status: child.Status, Error: child.Error, Stopped: true}
		out = &Run{ID: child.ID, Setup: run.Setup{Content: api.Text(child.Message)}, Start: Start{Agent: agent}, Steps: []Step{{End: end}}}
	case errors.Is(err, run.ErrNotFound) && child.ID == "":
		return // its parent ended before it had submitted it
	case err != nil:
		x.err = errors.Join(x.err, err)
		return
	}
	x.add(Step{Subagent: out}, r.CallID)
}

func (x *exporter) readGuidance(r guidance.ReadRecord) {
	past := &x.start.Guidance
	// The last write may have lost to the entries that were read.
	after := x.here.entries
	if n := len(past.Wrote); n > 0 && past.Wrote[n-1].Through == after && x.lost(r.Space, past.Wrote[n-1]) {
		after = past.Wrote[n-1].After
	}
	entries, err := x.journal.GuidanceEntries(x.ctx, r.Space, after)
	if entries = entries[:max(0, min(len(entries), r.Through-after))]; err != nil {
		x.err = err
	} else if len(entries) > 0 {
		past.Read = append(past.Read, guidance.Reading{Step: r.Step, After: after, Entries: entries})
	}
	x.here.entries = r.Through
}

// lost reports whether the entry that a write would have begun with is another writer's.
func (x *exporter) lost(space guidance.Space, s guidance.Stamp) bool {
	var first struct{ By api.Author }
	entries, err := x.journal.GuidanceEntries(x.ctx, space, s.After)
	return err == nil && len(entries) > 0 && json.Unmarshal(entries[0], &first) == nil && !first.By.At.Equal(s.At)
}

// resultReader is the tool that reads on in a result that was cut.
const resultReader = "foundry_read_result"

// keepCutResults adds the whole of the earlier results that the run may have read on in.
func (x *exporter) keepCutResults() {
	reads := func(s Step) bool {
		return s.Model != nil && s.Model.Reply != nil && slices.ContainsFunc(s.Model.Reply.Message.Calls, func(c loop.Call) bool { return c.Name == resultReader })
	}
	if !slices.ContainsFunc(x.out.Steps, reads) && x.out.Setup.Said == 0 {
		return
	}
	x.out.Results = map[string]Body{}
	for _, m := range slices.Concat(x.out.History, x.out.Setup.Earlier) {
		if m.Whole != "" {
			x.out.Results[m.Whole], _ = x.blob(m.Whole)
		}
	}
}
