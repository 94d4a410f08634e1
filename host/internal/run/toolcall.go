package run

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/ids"
	"foundry/host/internal/loop"
	"foundry/sdk/api"
)

// RecordImage is the kind of the record of an image that was shown.
const RecordImage = "image"

// maxShown is how many images one turn is shown: the latest.
const maxShown = 4

// ToolCall is what the [Host] of a tool call can do beyond that of any call.
type ToolCall struct {
	Host
	w    *worker
	tool Tool
	call loop.Call
}

// ToolCallOf returns nil unless the host is that of a tool call.
func ToolCallOf(host Host) *ToolCall {
	if h, ok := host.(*callHost); ok {
		return h.toolCall
	}
	return nil
}

// Plugin returns the name of the tool's plugin.
func (t *ToolCall) Plugin() string { return t.tool.Plugin.Name }

// Show keeps an image as a record, and returns its hash. The model sees the image on
// its next turn, after all the results, and it goes into no history.
func (t *ToolCall) Show(image []byte) (string, error) {
	if _, err := imageContent(image); err != nil {
		return "", err
	}
	hash, c := t.w.journal.record(RecordImage, image), &t.w.Checkpoint
	c.Images = append(slices.Clone(c.Images[max(0, len(c.Images)-maxShown+1):]), hash)
	return hash, nil
}

// takeImages returns what has been shown since the last turn, as context.
func (w *worker) takeImages(ctx context.Context) ([]api.Content, error) {
	if len(w.Checkpoint.Images) == 0 {
		return nil, nil
	}
	content := api.Text(fmt.Sprintf("<context name=\"images\">\nThe last %d image(s) from the calls above, oldest first. They are shown for this turn only.\n</context>", len(w.Checkpoint.Images)))
	for _, hash := range w.Checkpoint.Images {
		data, err := w.store.Record(ctx, hash)
		if err != nil {
			return nil, err
		}
		image, _ := imageContent(data) // Show has checked it
		content = append(content, image)
	}
	w.Checkpoint.Images = nil
	return content, nil
}

// HandOff pauses the call until a person says that they have done what the reason
// asks. A run of the command line has no inspector, so there they need a window.
func (t *ToolCall) HandOff(ctx context.Context, reason string, hasWindow bool) error {
	w := t.w
	if w.Run.OneShot && (w.tree.approver == nil || !hasWindow) {
		return errors.New("nobody can take over; the user can run under foundry dev, or on a terminal with --headed, or sign in beforehand with foundry browser login")
	}
	a := w.newApproval(ApproveHandOff, t.tool, t.call, event.Marshal(map[string]string{"reason": reason}), requestPatience)
	a.Why = "It hands the browser to you."
	switch a, err := w.ask(ctx, a, false); {
	case err != nil:
		return err
	case a.Status == ApprovalAllowed:
		return nil
	case a.Status != ApprovalDenied:
		return fmt.Errorf("nobody finished within %s", requestPatience)
	case a.Reason != "":
		return errors.New("it was declined: " + a.Reason)
	default:
		return errors.New("it was declined")
	}
}

// Tools lists the tools that Call can call: those of other plugins that the run has.
func (t *ToolCall) Tools() []Tool {
	return slices.DeleteFunc(t.w.offered(), func(other Tool) bool { return other.Plugin == builtins || other.Plugin == t.tool.Plugin })
}

// Nested is the outcome of a call inside a call.
type Nested struct {
	// Content is whole, however long.
	Content []api.Content
	// Started is false for a call that was invalid or denied.
	Started  bool
	Duration time.Duration
}

// Call calls another tool as the model would, under the same policies and approvals
// and with events of its own. The run cannot wait here, so an approval pauses the call.
func (t *ToolCall) Call(ctx context.Context, name string, input json.RawMessage) (Nested, error) {
	return t.Repeat(ctx, loop.Call{ID: ids.New("call"), Name: name, Input: input})
}

// Repeat is Call for a call that has its id, as a recorded one does.
func (t *ToolCall) Repeat(ctx context.Context, call loop.Call) (Nested, error) {
	w := t.w
	w.witness(RecordNested, NestedRecord{call, t.call.ID})
	tool, problem := w.validate(call)
	if problem == "" && (tool.Plugin == builtins || tool.Plugin == t.tool.Plugin) {
		problem = "It cannot be called from inside this call."
	}
	data := event.Tool{CallID: call.ID, ParentCallID: t.call.ID, Tool: call.Name, Input: call.Input, Reason: event.ReasonInvalid}
	if tool.Plugin != nil {
		data.Plugin = tool.Plugin.Name
	}
	var doubted bool
	if problem == "" {
		var denied denial
		var err error
		if denied, doubted, err = w.gateNested(ctx, tool, call); err != nil {
			return Nested{}, err
		}
		problem, data.Reason, data.Denial = denied.text, event.ReasonDenied, denied.class
	}
	if data.Error = problem; problem != "" {
		w.journal.note(event.New(event.ToolFailed, data))
		return Nested{}, errors.New(problem)
	}
	data.Reason = ""
	return w.executeNested(ctx, tool, call, data, doubted)
}

func (w *worker) gateNested(ctx context.Context, tool Tool, call loop.Call) (_ denial, doubted bool, err error) {
	ruling := w.consultPolicies(ctx, tool, call)
	if err := context.Cause(ctx); err != nil || ruling.Decision == api.Deny {
		return denial{event.DeniedByPolicy, ruling.Reason}, false, err
	}
	if doubted, err = w.inDoubt(ctx, tool, call); err != nil {
		return denial{}, false, err
	} else if doubted {
		ruling.Reason = whyDoubted
	}
	a, needed, err := w.newCallApproval(ctx, tool, call, ruling.Reason)
	switch {
	case !needed:
		return denial{}, doubted, err
	case w.tree.approver == nil && w.Run.OneShot:
		return denial{event.DeniedUnattended, "The call needs approval, which this run cannot wait for inside a script, so it did not run. Call the tool directly."}, doubted, nil
	}
	a.Kind, a.ExpiresAt = ApproveRequest, a.CreatedAt.Add(requestPatience)
	if a, err = w.ask(ctx, a, false); err == nil {
		w.witnessGate(call, a, false)
	}
	return denial{a.Status.Denial(), a.denial("The call")}, doubted, err
}

// executeNested puts a call in doubt for as long as it runs, since after a crash only
// the outer call gets a result.
func (w *worker) executeNested(ctx context.Context, tool Tool, call loop.Call, data event.Tool, doubted bool) (Nested, error) {
	change := Change{Events: []event.Draft{event.New(event.ToolStarted, data)}}
	if !tool.Spec.ReadOnly {
		change.Checkpoint = w.intend(fmt.Sprintf("call %s with %.200s", call.Name, call.Input))
		change.Doubts = []Doubt{{Digest: digestOf(call)}}
	}
	if err := w.journal.commit(ctx, change); err != nil {
		return Nested{}, err
	}
	start := time.Now()
	result, err := w.callPlugin(ctx, tool, call)
	nested := Nested{Content: result.Content, Started: true, Duration: time.Since(start)}
	data.Input, data.DurationMS = nil, event.Millis(nested.Duration)
	eventType := event.ToolFailed
	switch {
	case err == nil:
		eventType, data.Output = event.ToolCompleted, new(cut(api.PlainText(result.Content), w.resultLimit()))
	case ctx.Err() != nil:
		data.Reason, doubted = event.ReasonInterrupted, true
	case isCrash(err):
		data.Reason = event.ReasonCrashed
	default:
		data.Reason = event.ReasonError
	}
	if err != nil {
		data.Error, data.Stack = cut(err.Error(), w.resultLimit()), StackOf(err)
	}
	change = Change{Events: []event.Draft{event.New(eventType, data)}}
	if !tool.Spec.ReadOnly && (err == nil || !doubted) {
		change.Doubts = []Doubt{{Digest: digestOf(call), Lifted: true}}
	}
	w.journal.add(change)
	return nested, err
}
