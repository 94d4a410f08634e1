package sdk

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"foundry/sdk/api"
	"foundry/sdk/internal/guest"
	"foundry/sdk/internal/schema"
)

// Agent defines an agent: a prompt, and the parts that it works with.
type Agent struct {
	Name        string
	Description string
	// Prompt is the system prompt.
	Prompt string
	// Model is the key of a configured model to prefer over the default.
	Model string
	// MaxTurns lowers the host's limit on model requests in one run.
	MaxTurns int

	Tools            []Tool
	ContextProviders []ContextProvider
	Subscribers      []Subscriber
	Hooks            []Hook
	Skills           []Skill
	// Subagents become tools of this agent. Each call has a conversation of its own.
	Subagents []Agent
	// Guidance, if set, is a guide.Guidance: the agent's goals, facts and forms.
	Guidance Guidance

	// Output, if set, is a JSON Schema that the answer must fit. See [SchemaOf].
	Output json.RawMessage
	// CompactionPrompt instructs the model that summarises a long conversation.
	CompactionPrompt string

	// Assemble, if set, adjusts the agent at the start of each run. Its error
	// fails the run.
	Assemble func(ctx context.Context, run *Assembly) error
}

// Guidance is what package guide makes. It is an interface so that a plugin which has
// none carries none of that code.
type Guidance interface {
	// Declare is for this package to call.
	Declare() (*api.Guidance, guest.Handler)
}

func (a Agent) addTo(r *registry) {
	spec := api.Agent{
		Name:        a.Name,
		Description: a.Description,
		Prompt:      a.Prompt,
		Model:       a.Model,
		MaxTurns:    a.MaxTurns,
		Assemble:    a.Assemble != nil,

		OutputSchema:     a.Output,
		CompactionPrompt: a.CompactionPrompt,
	}
	for _, hook := range a.Hooks {
		hook.addTo(r)
		spec.Hooks = appendNew(spec.Hooks, hook.Name)
	}
	for _, skill := range a.Skills {
		skill.addTo(r)
		spec.Skills = appendNew(spec.Skills, skill.Name)
	}
	for _, subagent := range a.Subagents {
		subagent.addTo(r)
		spec.Subagents = appendNew(spec.Subagents, subagent.Name)
	}
	for _, tool := range a.Tools {
		tool.addTo(r)
		spec.Tools = appendNew(spec.Tools, tool.Name())
	}
	for _, provider := range a.ContextProviders {
		provider.addTo(r)
		spec.ContextProviders = appendNew(spec.ContextProviders, provider.Name)
	}
	for _, subscriber := range a.Subscribers {
		subscriber.addTo(r)
		spec.Subscribers = appendNew(spec.Subscribers, subscriber.Name)
	}
	var hooks guest.Handler
	if a.Guidance != nil {
		spec.Guidance, hooks = a.Guidance.Declare()
	}
	if !r.claim("agent", a.Name, spec, funcID(a.Assemble)) {
		return
	}
	r.Manifest.Agents = append(r.Manifest.Agents, spec)
	if hooks != nil {
		r.Handlers[guest.Route{Kind: api.KindGuidance, Name: a.Name}] = hooks
	}
	if a.Assemble != nil {
		handle(r, api.KindAssemble, a.Name, a.assemble)
	}
}

// SchemaOf returns the JSON Schema of a struct, by the rules of [NewTool].
func SchemaOf[T any]() json.RawMessage {
	s, err := schema.For(reflect.TypeFor[T]())
	if err != nil {
		panic(fmt.Sprintf("sdk: SchemaOf: %v", err))
	}
	return s
}

func appendNew(names []string, name string) []string {
	if slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}
