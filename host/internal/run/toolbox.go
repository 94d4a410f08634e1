package run

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/loop"
	"foundry/sdk/api"
)

// Tools implements [loop.Toolbox].
func (w *worker) Tools() []loop.Tool {
	var tools []loop.Tool
	for _, t := range w.agent.Tools {
		if slices.Contains(w.Assembly.Tools, t.Name) {
			tools = append(tools, loop.Tool{Name: t.Name, Description: t.Spec.Description, InputSchema: t.Spec.InputSchema})
		}
	}
	return tools
}

// Call implements [loop.Toolbox]: it validates, recovers or gets approval, and
// only then runs the tool.
func (w *worker) Call(ctx context.Context, call loop.Call) (loop.Result, error) {
	tool, problem := w.validate(call)
	switch {
	case w.Checkpoint.OpenCall == call.ID && (problem != "" || !tool.Spec.ReadOnly && !tool.Spec.Idempotent):
		// An earlier worker started this call and died.
		w.interrupted = true
		return w.fail(call, event.Tool{Reason: event.ReasonInterrupted, Error: w.unknownOutcome()}), nil
	case problem != "":
		return w.fail(call, event.Tool{Reason: event.ReasonInvalid, Error: problem, Input: call.Input}), nil
	}
	denial, err := w.gate(ctx, tool, call)
	switch {
	case err != nil:
		return loop.Result{}, err
	case denial != "":
		return w.fail(call, event.Tool{Reason: event.ReasonDenied, Error: denial, Input: call.Input}), nil
	}
	return w.execute(ctx, tool, call)
}

// validate returns the call's tool, and what the model must put right, if anything.
func (w *worker) validate(call loop.Call) (tool Tool, problem string) {
	tool, ok := w.agent.tool(call.Name)
	switch {
	case len(w.Assembly.Tools) == 0:
		return tool, fmt.Sprintf("There is no tool named %.100q. This agent has no tools.", call.Name)
	case !ok || !slices.Contains(w.Assembly.Tools, call.Name):
		return tool, fmt.Sprintf("There is no tool named %.100q. The tools are: %s.", call.Name, strings.Join(w.Assembly.Tools, ", "))
	case call.Invalid != "":
		return tool, call.Invalid
	}
	// A tool with no schema, or one from another host whose schema cannot be read,
	// checks its own arguments.
	if s, err := tool.schema(); err == nil {
		if err := s.Validate(call.Input); err != nil {
			return tool, fmt.Sprintf("The arguments do not fit the schema of %q, so it was not run: %v", call.Name, err)
		}
	}
	return tool, ""
}

func (w *worker) execute(ctx context.Context, tool Tool, call loop.Call) (loop.Result, error) {
	w.Checkpoint.OpenCall, w.Checkpoint.Effects = call.ID, nil
	started := event.New(event.ToolStarted, event.Tool{CallID: call.ID, Tool: call.Name, Plugin: tool.Plugin.Name, Input: call.Input})
	if err := w.journal.commit(ctx, Change{Events: []event.Draft{started}, Checkpoint: w.checkpoint()}); err != nil {
		return loop.Result{}, err
	}
	start := time.Now()
	output, err := w.invoke(ctx, api.Call{Kind: api.KindTool, Name: tool.Spec.Name, Input: call.Input}, &callHost{
		plugin: tool.Plugin, callID: call.ID, readOnly: tool.Spec.ReadOnly,
		intend:  w.intend,
		approve: func(ctx context.Context, request []byte) error { return w.approveRequest(ctx, tool, call, request) },
	})
	if err != nil && ctx.Err() != nil {
		return loop.Result{}, context.Cause(ctx)
	}
	limit := w.limits.MaxResultBytes
	if w.Setup.Call != nil {
		limit = math.MaxInt // no model reads it
	}
	var content []api.Content
	if err == nil {
		content, err = readResult(output, limit)
	}
	data := event.Tool{DurationMS: event.Millis(time.Since(start))}
	if err != nil {
		data.Reason, data.Error, data.Stack = event.ReasonError, cut(err.Error(), limit), StackOf(err)
		if isCrash(err) {
			data.Reason, data.Error = event.ReasonCrashed, data.Error+w.effectsBegun()
		}
		return w.fail(call, data), nil
	}
	text := api.PlainText(content)
	data.CallID, data.Tool, data.Plugin, data.Output = call.ID, call.Name, tool.Plugin.Name, &text
	for _, c := range content {
		if c.Type == api.ContentImage {
			data.Images++
		}
	}
	w.stage(event.ToolCompleted, data)
	return loop.Result{Content: content}, nil
}

// fail stages the event of a failed call, and returns its result.
func (w *worker) fail(call loop.Call, data event.Tool) loop.Result {
	data.CallID, data.Tool = call.ID, call.Name
	if w.agent != nil {
		if tool, ok := w.agent.tool(call.Name); ok {
			data.Plugin = tool.Plugin.Name
		}
	}
	w.stage(event.ToolFailed, data)
	return loop.Failure(data.Error)
}

// abandon answers a call that is open when its run ends.
func (w *worker) abandon(call loop.Call) loop.Result {
	if call.ID != w.Checkpoint.OpenCall {
		return w.fail(call, event.Tool{Reason: event.ReasonNotStarted, Error: "The run ended before this call started, so it did not run."})
	}
	w.interrupted = len(w.Checkpoint.Effects) > 0
	return w.fail(call, event.Tool{Reason: event.ReasonInterrupted, Error: w.unknownOutcome()})
}

func (w *worker) unknownOutcome() string {
	return "The call was interrupted, outcome unknown. Check what it did before you repeat it." + w.effectsBegun()
}

func (w *worker) effectsBegun() string {
	if len(w.Checkpoint.Effects) == 0 {
		return ""
	}
	return "\nEffects that it had begun: " + strings.Join(w.Checkpoint.Effects, "; ")
}

// maxEffects bounds the effects that are listed for one call.
const maxEffects = 20

// intend adds an effect to the open call. It returns the checkpoint to commit
// before the effect, or nil if the stored one covers it.
func (w *worker) intend(effect string) *Checkpoint {
	effects := w.Checkpoint.Effects
	if len(effects) == maxEffects {
		effect = "and more"
	}
	if len(effects) > maxEffects || slices.Contains(effects, effect) {
		return nil
	}
	w.Checkpoint.Effects = append(effects, effect)
	return w.checkpoint()
}
