package sdk

import (
	"context"
	"encoding/json"
	"fmt"

	"foundry/sdk/api"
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
	r.Handlers[guest.Route{Kind: api.KindEvent, Name: s.Name}] = s.handle
}

func (s Subscriber) handle(ctx context.Context, input json.RawMessage) (any, error) {
	var event Event
	if err := json.Unmarshal(input, &event); err != nil {
		return nil, err
	}
	return nil, s.Handle(ctx, event)
}

// Emit adds an event to the journal, with data as JSON. The type is lower-case
// words joined by dots, and the host puts "plugin.NAME." before it.
func Emit(ctx context.Context, eventType string, data any) error {
	request := api.HostCall{Op: api.OpEmit, Type: eventType}
	if data != nil {
		var err error
		if request.Data, err = guest.Marshal(data); err != nil {
			return fmt.Errorf("event %q: %w", eventType, err)
		}
	}
	_, err := callHost[struct{}](ctx, request)
	return err
}
