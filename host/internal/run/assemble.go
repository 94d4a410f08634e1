package run

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"foundry/host/internal/event"
	"foundry/host/internal/loop"
	"foundry/sdk/api"
)

// maxPromptBytes bounds the prompt that assembly returns.
const maxPromptBytes = 1 << 20

// newLoop sets the loop up from the run's assembly, which it makes on the first
// pass and reads back on any later one.
func (w *worker) newLoop(ctx context.Context) (*loop.Loop, error) {
	l := &loop.Loop{Toolbox: w, Transcript: w, Context: w.readContext, MaxTurns: w.maxTurns()}
	if w.Setup.Call != nil {
		w.Assembly = &api.Assembly{Tools: w.agent.ToolNames(), Guidance: w.agent.defaults().Guidance}
		l.Model, l.MaxTurns = directCall{*w.Setup.Call}, 2
		return l, nil
	}
	fresh := w.Assembly == nil
	if fresh {
		assembly, err := w.assemble(ctx)
		if err != nil {
			return nil, fmt.Errorf("agent %q failed to assemble: %w", w.Run.Agent, err)
		}
		w.Assembly = &assembly
	}
	var err error
	if w.models, err = w.chain(cmp.Or(w.Setup.Model, w.Assembly.Model)); err != nil {
		return nil, err
	}
	if fresh {
		data := event.Assembled{
			Model: w.model().Name, Tools: w.Assembly.Tools, ContextProviders: w.Assembly.ContextProviders, Guidance: w.Assembly.Guidance,
			Structured: len(w.agent.Definition.OutputSchema) > 0,
		}
		w.journal.add(Change{Assembly: w.Assembly, Events: []event.Draft{event.New(event.RunAssembled, data)}})
	}
	l.Model, l.System = &compactor{worker: w}, w.Assembly.Prompt
	return l, nil
}

// maxTurns is the user's limit, which the agent's own plugin can only lower.
func (w *worker) maxTurns() int {
	limit := cmp.Or(w.agent.MaxTurns, w.limits.MaxTurns)
	if own := w.agent.Definition.MaxTurns; own > 0 {
		return min(own, limit)
	}
	return limit
}

// assemble lets the agent choose among its defaults. It sees its own tools by
// their names in its manifest, whatever prefix the config gives them.
func (w *worker) assemble(ctx context.Context) (api.Assembly, error) {
	defaults := w.agent.defaults()
	if !w.agent.Definition.Assemble {
		return defaults, nil
	}
	offer := w.agent.defaults()
	for i, t := range w.agent.Tools {
		if t.Plugin == w.agent.Home {
			offer.Tools[i] = t.Spec.Name
		}
	}
	call := api.Call{Kind: api.KindAssemble, Name: w.agent.Definition.Name, Input: event.Marshal(offer)}
	output, err := w.invoke(ctx, call, &callHost{plugin: w.agent.Home, callID: w.Run.ID + ".assemble", readOnly: true})
	if err != nil {
		return api.Assembly{}, err
	}
	// Fields that the plugin leaves out keep their defaults.
	choice := offer
	choice.Tools, choice.ContextProviders, choice.Guidance = slices.Clone(offer.Tools), slices.Clone(offer.ContextProviders), slices.Clone(offer.Guidance)
	if len(output) > 0 {
		if err := json.Unmarshal(output, &choice); err != nil {
			return api.Assembly{}, fmt.Errorf("its output is not an assembly: %w", err)
		}
	}
	if len(choice.Prompt) > maxPromptBytes {
		return api.Assembly{}, fmt.Errorf("its prompt is larger than %d MiB", maxPromptBytes>>20)
	}
	var toolErr, providerErr, guidanceErr error
	choice.Tools, toolErr = chosen("tool", choice.Tools, offer.Tools, defaults.Tools)
	choice.ContextProviders, providerErr = chosen("context provider", choice.ContextProviders, offer.ContextProviders, defaults.ContextProviders)
	choice.Guidance, guidanceErr = chosen("guidance", choice.Guidance, offer.Guidance, defaults.Guidance)
	return choice, errors.Join(toolErr, providerErr, guidanceErr)
}

// chosen maps a choice among the offered names to the mounted ones, in their order.
func chosen(kind string, choice, offered, mounted []string) ([]string, error) {
	for _, name := range choice {
		if !slices.Contains(offered, name) {
			return nil, fmt.Errorf("it chose the %s %.100q, which it was not offered; assembly can only leave parts out", kind, name)
		}
	}
	names := []string{}
	for i, name := range offered {
		if slices.Contains(choice, name) {
			names = append(names, mounted[i])
		}
	}
	return names, nil
}

// directCall stands where a model would, in a run that calls one tool.
type directCall struct{ call loop.Call }

func (d directCall) Generate(_ context.Context, req loop.Request) (loop.Reply, error) {
	last := req.Messages[len(req.Messages)-1]
	switch {
	case last.Role != loop.RoleTool:
		return loop.Reply{Message: loop.Message{Calls: []loop.Call{d.call}}}, nil
	case last.IsError:
		return loop.Reply{}, errors.New(last.Text())
	default:
		return loop.Reply{Message: loop.Message{Content: api.Text(last.Text())}}, nil
	}
}
