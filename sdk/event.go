package sdk

import (
	"context"
	"fmt"

	"foundry/sdk/api"
	"foundry/sdk/internal/codec"
	"foundry/sdk/internal/guest"
)

// Event is one entry of the journal. Its Data is JSON, whose shape depends on
// its Type; docs/events.md lists them.
type Event = api.Event

// Subscriber receives an agent's events, in order and at least once. It runs
// outside the run, and can neither slow nor change it.
type Subscriber struct {
	Name        string
	Description string
	// Events are whole types, or prefixes with a star, such as "tool.*". None
	// means every event.
	Events []string
	Handle func(ctx context.Context, event Event) error
}

func (s Subscriber) addTo(r *registry) {
	if s.Handle == nil {
		panic(fmt.Sprintf("sdk: subscriber %q has no Handle function", s.Name))
	}
	spec := api.Subscriber{Name: s.Name, Description: s.Description, Events: s.Events}
	if !r.claim("subscriber", s.Name, spec, funcID(s.Handle)) {
		return
	}
	r.Manifest.Subscribers = append(r.Manifest.Subscribers, spec)
	handle(r, api.KindEvent, s.Name, func(ctx context.Context, event Event) (any, error) { return nil, s.Handle(ctx, event) })
}

// Emit adds an event to the journal, with data as JSON. The type is lower-case
// words joined by dots, and the host puts "plugin.NAME." before it.
func Emit(ctx context.Context, eventType string, data any) error {
	request := api.HostCall{Op: api.OpEmit, Type: eventType}
	if data != nil {
		var err error
		if request.Data, err = codec.Marshal(data); err != nil {
			return fmt.Errorf("event %q: %w", eventType, err)
		}
	}
	_, err := guest.Ask[struct{}](ctx, request)
	return err
}
