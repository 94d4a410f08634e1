package sdk

import (
	"context"
	"slices"

	"foundry/sdk/api"
)

// Assembly is what an agent will use for one run. It arrives with the defaults.
type Assembly struct {
	// Context is the instance's context overlaid with the run's, as in [Run].
	// Changing it has no effect.
	Context map[string]any

	Prompt string
	// Model is the key of a configured model. Empty means the default.
	Model string
	// Tools and ContextProviders are names, those of other attached plugins
	// included. Names may be taken out, but none added.
	Tools            []string
	ContextProviders []string
	// Guidance names the parts of the agent's guidance. Take them out with guide.Drop.
	Guidance []string
}

// Droppable is a part that a run can do without: a [Tool], a [ContextProvider],
// or an [Agent] that is a subagent.
type Droppable interface {
	dropFrom(*Assembly)
}

// Drop leaves parts out of the run.
func (a *Assembly) Drop(parts ...Droppable) {
	for _, part := range parts {
		part.dropFrom(a)
	}
}

func (t Tool) dropFrom(a *Assembly) { a.Tools = without(a.Tools, t.Name()) }

func (a Agent) dropFrom(run *Assembly) { run.Tools = without(run.Tools, a.Name) }

func (p ContextProvider) dropFrom(a *Assembly) {
	a.ContextProviders = without(a.ContextProviders, p.Name)
}

func without(names []string, name string) []string {
	return slices.DeleteFunc(names, func(n string) bool { return n == name })
}

func (a Agent) assemble(ctx context.Context, offered api.Assembly) (api.Assembly, error) {
	run := Assembly{
		Context:          RunOf(ctx).Context,
		Prompt:           offered.Prompt,
		Model:            offered.Model,
		Tools:            offered.Tools,
		ContextProviders: offered.ContextProviders,
		Guidance:         offered.Guidance,
	}
	if err := a.Assemble(ctx, &run); err != nil {
		return api.Assembly{}, err
	}
	// A nil list would be sent as null, which could pass for "no change".
	if offered.Guidance != nil {
		run.Guidance = append([]string{}, run.Guidance...)
	}
	return api.Assembly{
		Guidance:         run.Guidance,
		Prompt:           run.Prompt,
		Model:            run.Model,
		Tools:            append([]string{}, run.Tools...),
		ContextProviders: append([]string{}, run.ContextProviders...),
	}, nil
}
