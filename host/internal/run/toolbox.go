package run

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/loop"
	"foundry/sdk/api"
)

// offered returns the tools that the model may call now.
func (w *worker) offered() []Tool {
	var tools []Tool
	for _, t := range w.agent.Tools {
		if slices.Contains(w.Assembly.Tools, t.Name) && (!t.subagent || w.tree.depth < w.limits.MaxDepth) && (w.keeper == nil || w.keeper.Offers(t)) {
			tools = append(tools, t)
		}
	}
	if w.hasCutResult() {
		tools = append(tools, resultReader)
	}
	return tools
}

// Tools implements [loop.Toolbox].
func (w *worker) Tools() []loop.Tool {
	var tools []loop.Tool
	for _, t := range w.offered() {
		tools = append(tools, loop.Tool{Name: t.Name, Description: t.Spec.Description, InputSchema: t.Spec.InputSchema})
	}
	return tools
}

// Call implements [loop.Toolbox].
func (w *worker) Call(ctx context.Context, call loop.Call) (loop.Result, error) {
	result, err := w.dispatch(ctx, call)
	if err == nil {
		w.Checkpoint.countRepeat(call, result)
	}
	return result, err
}

// dispatch recovers a call, or validates it and gets approval, and only then runs it.
func (w *worker) dispatch(ctx context.Context, call loop.Call) (loop.Result, error) {
	tool, problem := w.validate(call)
	switch {
	case w.Checkpoint.Delegated[call.ID] != "":
		return w.delegate(ctx, call)
	case w.Checkpoint.OpenCall == call.ID && (problem != "" || !tool.Spec.ReadOnly && !tool.Spec.Idempotent):
		// An earlier worker started this call and died.
		result := w.fail(call, event.Tool{Reason: event.ReasonInterrupted, Error: w.unknownOutcome()})
		result.Interrupted = true
		return result, nil
	case problem != "":
		return w.fail(call, event.Tool{Reason: event.ReasonInvalid, Error: problem, Input: call.Input}), nil
	}
	switch denied, err := w.gate(ctx, tool, call); {
	case err != nil:
		return loop.Result{}, err
	case denied.text != "":
		return w.fail(call, event.Tool{Reason: event.ReasonDenied, Denial: denied.class, Error: denied.text, Input: call.Input}), nil
	case tool.subagent:
		return w.delegate(ctx, call)
	default:
		return w.execute(ctx, tool, call)
	}
}

// validate returns the call's tool, and what the model must put right, if anything.
func (w *worker) validate(call loop.Call) (tool Tool, problem string) {
	var names []string
	for _, t := range w.offered() {
		if names = append(names, t.Name); t.Name == call.Name {
			tool = t
		}
	}
	switch {
	case len(names) == 0:
		return tool, fmt.Sprintf("There is no tool named %.100q. This agent has no tools.", call.Name)
	case tool.Plugin == nil:
		return tool, fmt.Sprintf("There is no tool named %.100q. The tools are: %s.", call.Name, strings.Join(names, ", "))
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
	// The effects of an earlier attempt at this call stay listed.
	w.Checkpoint.OpenCall = call.ID
	started := event.New(event.ToolStarted, event.Tool{CallID: call.ID, Tool: call.Name, Plugin: tool.Plugin.Name, Input: call.Input})
	if err := w.journal.commit(ctx, Change{Events: []event.Draft{started}, Checkpoint: w.checkpoint()}); err != nil {
		return loop.Result{}, err
	}
	start := time.Now()
	result, err := w.perform(ctx, tool, call)
	data := event.Tool{DurationMS: event.Millis(time.Since(start))}
	switch {
	case err == nil:
		return w.succeed(call, data, result), nil
	case ctx.Err() != nil:
		return loop.Result{}, context.Cause(ctx)
	}
	data.Reason, data.Error, data.Stack = event.ReasonError, cut(err.Error(), w.resultLimit()), StackOf(err)
	if isCrash(err) {
		data.Reason, data.Error = event.ReasonCrashed, data.Error+w.effectsBegun()
	}
	return w.fail(call, data), nil
}

func (w *worker) perform(ctx context.Context, tool Tool, call loop.Call) (loop.Result, error) {
	switch {
	case tool.Plugin == builtins && tool.Name == readResultTool:
		text, err := w.readStored(ctx, call.Input)
		return loop.Result{Content: api.Text(text)}, err
	case tool.Plugin == builtins:
		var in struct{ Name string }
		_ = json.Unmarshal(call.Input, &in) // the schema has passed it
		s, _ := find(w.agent.skills, in.Name)
		return w.fit(loop.Result{Content: w.loadSkill(s), Pinned: true}), nil
	}
	result, err := w.callPlugin(ctx, tool, call)
	return w.fit(result), err
}

func (w *worker) callPlugin(ctx context.Context, tool Tool, call loop.Call) (loop.Result, error) {
	host := &callHost{
		plugin: tool.Plugin, callID: call.ID, readOnly: tool.Spec.ReadOnly,
		intend:  w.intend,
		approve: func(ctx context.Context, request []byte) error { return w.approveRequest(ctx, tool, call, request) },
	}
	host.toolCall = &ToolCall{Host: host, w: w, tool: tool, call: call}
	output, err := w.invoke(ctx, api.Call{Kind: api.KindTool, Name: tool.Spec.Name, Input: call.Input}, host)
	if err != nil {
		return loop.Result{}, err
	}
	return readResult(output)
}

// succeed stages the event of a call that has its result.
func (w *worker) succeed(call loop.Call, data event.Tool, result loop.Result) loop.Result {
	data.Output, data.Record = new(api.PlainText(result.Content)), result.Whole
	for _, c := range result.Content {
		if c.Type == api.ContentImage {
			data.Images++
		}
	}
	w.stageTool(event.ToolCompleted, call, data)
	return result
}

// fail stages the event of a failed call, and returns its result.
func (w *worker) fail(call loop.Call, data event.Tool) loop.Result {
	w.stageTool(event.ToolFailed, call, data)
	return loop.Failure(data.Error)
}

func (w *worker) stageTool(eventType string, call loop.Call, data event.Tool) {
	data.CallID, data.Tool = call.ID, call.Name
	if w.agent != nil {
		if tool, ok := w.agent.tool(call.Name); ok {
			data.Plugin = tool.Plugin.Name
		}
	}
	w.stage(eventType, data)
}

// abandon answers a call that is open when its run ends.
func (w *worker) abandon(call loop.Call) loop.Result {
	if call.ID != w.Checkpoint.OpenCall {
		return w.fail(call, event.Tool{Reason: event.ReasonNotStarted, Error: "The run ended before this call started, so it did not run."})
	}
	result := w.fail(call, event.Tool{Reason: event.ReasonInterrupted, Error: w.unknownOutcome()})
	result.Interrupted = len(w.Checkpoint.Effects) > 0
	return result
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
	w.Checkpoint.Effects = append(w.Checkpoint.Effects, effect)
	return w.checkpoint()
}
