package lens

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// Tool is a lens as a tool.
type Tool struct {
	api.Tool
	build func(ctx context.Context, l Lenses, v Viewer, in toolInput) (any, error)
}

type toolInput struct {
	ConversationID, RunID, Left, Right string
	After                              int
	Criteria
}

// Answer builds the lens. The input must fit the tool's schema. For a viewer who is
// confined to a conversation, ownRunID is the run that is meant when none is named.
func (t Tool) Answer(ctx context.Context, l Lenses, v Viewer, ownRunID string, input json.RawMessage) ([]api.Content, error) {
	var in toolInput
	if err := json.Unmarshal(input, &in); err != nil {
		return nil, err
	}
	in.ConversationID, in.RunID = cmp.Or(v.ConversationID, in.ConversationID), cmp.Or(in.RunID, ownRunID)
	built, err := t.build(ctx, l, v, in)
	if err != nil {
		return nil, err
	}
	return []api.Content{{Type: api.ContentJSON, JSON: event.Marshal(built)}}, nil
}

type object = map[string]any

func newTool(name, description string, properties object, required []string, build func(context.Context, Lenses, Viewer, toolInput) (any, error)) Tool {
	schema := object{"type": "object", "properties": properties, "additionalProperties": false}
	if required != nil {
		schema["required"] = required
	}
	return Tool{api.Tool{Name: name, Description: description, InputSchema: event.Marshal(schema), ReadOnly: true}, build}
}

func id(description string) object {
	return object{"type": "string", "maxLength": 128, "description": description}
}

// lensTools are for an agent, which names no conversation and need name no run, or else for a client.
func lensTools(agent bool) []Tool {
	conversation, runID := object{"conversationId": id("the conversation's id")}, id("the run's id")
	conversationRequired, runRequired, subject := []string{"conversationId"}, []string{"runId"}, "a conversation"
	if agent {
		conversation, runID = object{}, id("a run of this conversation or of its subagents; this run if left out")
		conversationRequired, runRequired, subject = nil, nil, "this conversation"
	}
	after := object{"type": "integer", "minimum": 0, "maximum": maxMilestones, "description": "the next of the previous page"}
	return []Tool{
		newTool("conversation_status", "Count the recent, active and completed runs of "+subject+" and its subagents, list them, and say what its progress waits for.",
			conversation, conversationRequired,
			func(ctx context.Context, l Lenses, v Viewer, in toolInput) (any, error) {
				return l.Overview(ctx, v, in.ConversationID)
			}),
		newTool("conversation_cues", "Say who acts next in "+subject+", what they are to do, and what would unblock it.",
			conversation, conversationRequired,
			func(ctx context.Context, l Lenses, v Viewer, in toolInput) (any, error) {
				return l.Cues(ctx, v, in.ConversationID)
			}),
		newTool("run_trace", "List the tool calls of a run in order, with their outcomes and without their inputs or results.",
			object{"runId": runID, "after": after}, runRequired,
			func(ctx context.Context, l Lenses, v Viewer, in toolInput) (any, error) {
				return l.Trace(ctx, v, in.RunID, in.After)
			}),
		newTool("run_summary", "Give a run's latency, tokens, cost and tool counts, and what was allowed and denied in it.",
			object{"runId": runID}, runRequired,
			func(ctx context.Context, l Lenses, v Viewer, in toolInput) (any, error) {
				return l.Summary(ctx, v, in.RunID)
			}),
	}
}

// ClientTools are the lenses for an MCP client.
func ClientTools() []Tool {
	names := func(description string) object {
		return object{"type": "array", "items": object{"type": "string"}, "description": description}
	}
	score := object{"type": "number", "description": "a judge's score, of which the higher wins"}
	tools := append(lensTools(false), newTool("compare_runs", "Compare two runs in quality, cost and latency, and diff their steps.",
		object{
			"left": id("a run's id"), "right": id("another's"), "leftScore": score, "rightScore": score,
			"calls": names("tools that a run must have called"), "avoids": names("tools that it must not have called"), "says": names("texts that its answer must hold"),
		}, []string{"left", "right"},
		func(ctx context.Context, l Lenses, v Viewer, in toolInput) (any, error) {
			return l.Compare(ctx, v, in.Left, in.Right, in.Criteria)
		}))
	for i := range tools {
		tools[i].Name = "foundry_" + tools[i].Name
	}
	return tools
}

// PluginID is the identity of the lenses as a source of tools.
const PluginID = "host:lenses"

// Plugin returns the lenses as tools with which an agent sees its own conversation.
func (l Lenses) Plugin() *run.Plugin {
	s := session{l, lensTools(true)}
	p := &run.Plugin{ID: PluginID, Name: "lenses", Open: func() run.Session { return s }}
	for _, t := range s.tools {
		p.Manifest.Tools = append(p.Manifest.Tools, t.Tool)
	}
	return p
}

type session struct {
	lenses Lenses
	tools  []Tool
}

func (s session) Call(ctx context.Context, call api.Call, _ run.Host) (json.RawMessage, error) {
	tool := s.tools[slices.IndexFunc(s.tools, func(t Tool) bool { return t.Name == call.Name })]
	content, err := tool.Answer(ctx, s.lenses, Viewer{ConversationID: call.Run.ConversationID}, call.Run.ID, call.Input)
	return event.Marshal(api.Result{Content: content}), err
}

func (session) Close() {}
