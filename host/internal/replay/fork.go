package replay

import (
	"context"
	"encoding/json"
	"slices"

	"foundry/host/internal/ids"
	"foundry/host/internal/loop"
	"foundry/host/internal/plugin"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// place is where a step that has just been exported is in the journal.
type place struct {
	// record is its index among the run's, and entries the length of the guidance.
	record, entries int
	// messages is the length of the history, and zero if the step does not tell.
	messages int
	callID   string
}

// resultPosition returns how many messages come before the result of a call, or zero
// if the call is none of the model's. Before the messages there are offset more.
func resultPosition(messages []loop.Message, callID string, offset int) int {
	for i, m := range messages {
		if j := slices.IndexFunc(m.Calls, func(c loop.Call) bool { return c.ID == callID }); j >= 0 {
			return offset + min(i+1+j, len(messages)) // calls are answered in order
		}
	}
	return 0
}

// Point is a run as it stood before one of its steps.
type Point struct {
	// Step is the first that is done again, which may be before the one that was asked for.
	Step int
	// Setup starts a run from there in an empty conversation.
	Setup run.Setup
	// Entries is the length of the guidance.
	Entries int
	record  int
}

// Fork returns the point before a step of a recording that has just been exported.
// History is its conversation up to the end of the run, and message may be empty.
// A call is made again in whole, with its checks, its script's calls and its subagent.
func (r *Recording) Fork(history []loop.Message, step int, message string) (Point, error) {
	root, steps := &r.Run, r.Run.Steps
	if last := steps[len(steps)-1].Number; step < 1 || step > last {
		return Point{}, run.Invalidf("the run has steps 1 to %d; foundry replay --steps lists them", last)
	}
	if root.Setup.Call != nil || root.Setup.Errand {
		return Point{}, run.Invalidf("the run asked no model, so there is nothing to go on from; run it again")
	}
	// A step that does not tell its place leads up to the next that does.
	length := make([]int, len(steps))
	for i, next := len(steps)-1, len(history); i >= 0; i-- {
		if m := steps[i].place.messages; m > 0 {
			next = m
		}
		length[i] = next
	}
	at := slices.IndexFunc(steps, func(s Step) bool { return s.Number > step }) - 1
	if at < 0 {
		at = len(steps) - 1
	}
	at = slices.Index(length, length[at])
	p := Point{Step: steps[at].Number, Setup: root.Setup, Entries: steps[at].place.entries, record: steps[at].place.record}
	if read := root.Start.Guidance.Read; p.Entries == 0 && len(read) > 0 && read[0].Step <= 1 {
		p.Entries = len(read[0].Entries) // the step came before the worker had looked
	}
	said := len(root.History) + root.Setup.Said
	switch earlier := slices.Clone(history[:length[at]]); {
	case at == 0 && root.Setup.Said == 0:
		p.Setup.Earlier = slices.Concat(root.History, root.Setup.Earlier)
	case message != "":
		for _, call := range loop.OpenCalls(earlier) {
			earlier = append(earlier, loop.Failure("The user spoke before this call started, so it did not run.").Message(call.ID))
		}
		p.Setup.Earlier, p.Setup.Said = earlier, 0
	case at == len(steps)-1 && root.End().Status == run.Completed:
		return Point{}, run.Invalidf("step %d is the end of the run; give a message to go on with, or an earlier step", step)
	default:
		if root.Setup.Said == 0 {
			said = length[0]
		}
		p.Setup.Earlier, p.Setup.Said = withNewCalls(earlier), said
	}
	if message != "" {
		p.Setup.Content = api.Text(message)
	}
	return p, nil
}

// withNewCalls gives the open calls new ids. With their old ones as idempotency keys,
// they would pass for repeats.
func withNewCalls(history []loop.Message) []loop.Message {
	open := len(loop.OpenCalls(history))
	for i := len(history) - 1; open > 0; i-- {
		if calls := slices.Clone(history[i].Calls); len(calls) > 0 {
			for j := len(calls) - open; j < len(calls); j++ {
				calls[j].ID = ids.New("call")
			}
			history[i].Calls, open = calls, 0
		}
	}
	return history
}

// StateKey is a key of the state of a conversation.
type StateKey struct {
	// Plugin is the plugin's name.
	Plugin, Key string
}

// Rewind returns the keys of a conversation's state that its runs have written since a
// point in one of them, each with its value at that point, which is nil if it had none.
// The runs are in their order.
func Rewind(ctx context.Context, j Journal, runs []string, forked string, p Point) (map[StateKey]json.RawMessage, error) {
	known, written := map[StateKey]json.RawMessage{}, map[StateKey]json.RawMessage{}
	blob := func(hash string) ([]byte, error) { return j.Record(ctx, hash) }
	for n, id := range runs {
		records, err := j.Records(ctx, id)
		if err != nil {
			return nil, err
		}
		later := n > slices.Index(runs, forked)
		for i, record := range records {
			if record.Kind != plugin.RecordCall {
				continue
			}
			var tape plugin.Tape
			body, err := j.RecordBody(ctx, record)
			if err == nil {
				tape, err = plugin.ReadTape(body, blob)
			}
			if err != nil {
				return nil, err
			}
			for _, e := range tape.Exchanges {
				key, value, writes, ok := stateExchange(tape.Plugin, e)
				switch _, seen := written[key]; {
				case !ok || seen:
				case writes && (later || id == forked && i >= p.record):
					written[key] = known[key]
				default:
					known[key] = value
				}
			}
		}
	}
	return written, nil
}

// stateExchange returns the value that an exchange read or wrote, if it is on a key of the conversation.
func stateExchange(pluginName string, e plugin.Exchange) (key StateKey, value json.RawMessage, writes, ok bool) {
	var call api.HostCall
	var reply struct {
		Output api.Entry
		Error  *api.Error
	}
	if e.Op != plugin.OpHostCall || json.Unmarshal(e.Request, &call) != nil || call.Scope != api.ScopeConversation || json.Unmarshal(e.Response, &reply) != nil || reply.Error != nil {
		return key, nil, false, false
	}
	switch key = (StateKey{pluginName, call.Key}); call.Op {
	case api.OpStateGet:
		return key, reply.Output.Value, false, true
	case api.OpStateSet:
		return key, call.Value, true, true
	}
	return key, nil, true, call.Op == api.OpStateDelete
}
