package server

import (
	"context"

	"foundry/host/internal/access"
	"foundry/host/internal/store"
	"foundry/sdk/api"
)

// ChosenEvents are the events that were asked for by their sequences.
type ChosenEvents struct {
	Events []api.Event `json:"events" doc:"In order. Past 4 MiB the rest are left out, and can be asked for again."`
}

type outlineInput struct {
	ByID
	After int64  `query:"after" minimum:"0" doc:"The sequence of the last event seen."`
	Text  string `query:"q" maxLength:"200" doc:"Keeps the events whose type or data holds this text."`
	Limit int    `query:"limit" minimum:"1" maximum:"100000" default:"100000"`
}

type chosenEventsInput struct {
	ByID
	Sequences []int64 `query:"sequences" required:"true" maxItems:"500" doc:"Joined by commas."`
}

// outlineRoutes let a client show any part of a long run without reading the rest.
func (s *Server) outlineRoutes() {
	handle(s, route{pattern: "GET /api/runs/{id}/outline", id: "getOutline", summary: "List or search a run's events, without their payloads", role: access.Read, owners: true},
		func(ctx context.Context, c access.Caller, in *outlineInput) (store.Outline, error) {
			if _, err := s.run(ctx, c, in.ID); err != nil {
				return store.Outline{}, err
			}
			return s.Store.Outline(ctx, in.ID, in.After, in.Text, in.Limit)
		})
	handle(s, route{pattern: "GET /api/runs/{id}/events", id: "getChosenEvents", summary: "Get some of the events of a run's outline", role: access.Read, owners: true},
		func(ctx context.Context, c access.Caller, in *chosenEventsInput) (out ChosenEvents, err error) {
			if _, err = s.run(ctx, c, in.ID); err == nil {
				out.Events, err = s.Store.EventsAt(ctx, in.ID, in.Sequences)
			}
			return out, err
		})
}
