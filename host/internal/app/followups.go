package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"foundry/host/internal/config"
	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/host/internal/schedule"
	"foundry/host/internal/store"
	"foundry/sdk/api"
)

// followUpsID is a name that no plugin can have.
const followUpsID = "foundry:follow-ups"

// The tools with which an agent plans its own next run.
const (
	planTool   = "follow_up"
	listTool   = "follow_up_list"
	cancelTool = "follow_up_cancel"
)

const planSchema = `{"type":"object","required":["note"],"additionalProperties":false,"properties":{
"note":{"type":"string","minLength":1,"maxLength":2000,"description":"What to do then. You will be sent it as a message."},
"after":{"type":"string","description":"A wait, such as 90m or 2d."},
"at":{"type":"string","description":"A time, such as 2030-01-31T09:00, in the time zone."},
"every":{"type":"string","description":"Repeat at this interval, such as 12h."},
"cron":{"type":"string","description":"Repeat by minute, hour, day, month and weekday, such as 0 9 * * mon."},
"timezone":{"type":"string","description":"An IANA name, such as Europe/Berlin. The default is UTC."}}}`

// followUpSource is the [source] of those tools, for an agent whose table asks for them.
func (a *App) followUpSource(c Choice) ([]*run.Plugin, error) {
	if table, _ := a.table(c); !table.FollowUps || c.Bare {
		return nil, nil
	}
	f := followUps{a, a.Config.FollowUps}
	f.Max, f.Horizon, f.MinInterval = cmp.Or(f.Max, 5), cmp.Or(f.Horizon, 30*24*time.Hour), cmp.Or(f.MinInterval, 5*time.Minute)
	return []*run.Plugin{{ID: followUpsID, Name: followUpsID, Open: func() run.Session { return f }, Manifest: api.Manifest{ABI: api.ABI, Tools: []api.Tool{
		{Name: planTool, Idempotent: true, InputSchema: event.Marshal(json.RawMessage(planSchema)), Description: fmt.Sprintf(
			"Plan to come back to this conversation later, with no message from the user. Give one of after, at, every and cron. "+
				"You may have %d planned, each at least %s from now and from its repeats, and within %s.", f.Max, schedule.Span(f.MinInterval), schedule.Span(f.Horizon))},
		{Name: listTool, ReadOnly: true, Description: "Tell the time, and list the follow-ups that are planned in this conversation.",
			InputSchema: json.RawMessage(`{"type":"object","properties":{}}`)},
		{Name: cancelTool, Idempotent: true, Description: "Cancel a follow-up that is no longer needed.",
			InputSchema: json.RawMessage(`{"type":"object","required":["id"],"properties":{"id":{"type":"string"}}}`)},
	}}}}, nil
}

// followUps is the [run.Session] of the tools. It keeps nothing.
type followUps struct {
	app *App
	config.FollowUps
}

type followUpInput struct {
	config.When
	Note string `json:"note"`
	ID   string `json:"id"`
}

func (followUps) Close() {}

func (f followUps) Call(ctx context.Context, call api.Call, _ run.Host) (_ json.RawMessage, err error) {
	var in followUpInput
	if err := json.Unmarshal(f.app.Scrub(call.Input), &in); err != nil {
		return nil, err
	}
	var text string
	switch now := time.Now(); call.Name {
	case planTool:
		text, err = f.plan(ctx, call.Run, in, now)
	case cancelTool:
		text, err = f.cancel(ctx, call.Run, in.ID)
	default:
		text, err = f.list(ctx, call.Run, now)
	}
	if err != nil {
		return nil, err
	}
	return event.Marshal(api.Result{Content: api.Text(text)}), nil
}

func followUpsOf(r api.Run) store.ScheduleQuery {
	return store.ScheduleQuery{Source: schedule.FromAgent, ConversationID: r.ConversationID}
}

func (f followUps) plan(ctx context.Context, r api.Run, in followUpInput, now time.Time) (string, error) {
	// The id comes from the call's, so a call that is repeated finds what it made.
	id := "sch_" + run.Hash([]byte(r.ID + " " + r.CallID))[:20]
	sc, err := f.app.Store.Schedule(ctx, id)
	if errors.Is(err, run.ErrNotFound) {
		sc = schedule.Schedule{ID: id, Source: schedule.FromAgent, InstanceID: r.InstanceID, Owner: r.Owner}
		sc.Message, sc.ConversationID, sc.Context = in.Note, r.ConversationID, r.Context
		if sc.Timing, err = in.Timing(); err == nil {
			err = cmp.Or(sc.Settle(), f.bound(ctx, r, &sc, now))
		}
		if err != nil {
			return "", fmt.Errorf("nothing was planned: %w", err)
		}
		sc, err = f.app.Store.AddSchedule(ctx, sc, store.Quota{Of: followUpsOf(r), Max: f.Max,
			Refusal: fmt.Sprintf("nothing was planned, since this conversation has its %d follow-ups; see them with %s, and cancel one", f.Max, listTool)})
	}
	return "Planned " + describeFollowUp(sc), err
}

// bound gives a follow-up its end and its first occurrence, or says which limit it passes.
func (f followUps) bound(ctx context.Context, r api.Run, sc *schedule.Schedule, now time.Time) error {
	// One that a follow-up plans ends when that one does, so no chain of them goes on for ever.
	q := followUpsOf(r)
	q.LastRunID, q.Limit = r.ID, 1
	causes, err := f.app.Store.Schedules(ctx, q)
	if sc.Until = now.Add(f.Horizon).UTC(); len(causes) > 0 {
		sc.Until = causes[0].Until
	}
	switch sc.NextAt = sc.First(now); {
	case err != nil:
		return err
	case sc.NextAt.IsZero() || sc.NextAt.Before(now.Add(f.MinInterval).Truncate(time.Millisecond)):
		return fmt.Errorf("it is now %s, and a follow-up must be from %s later until %s", clock(now), schedule.Span(f.MinInterval), clock(sc.Until))
	case sc.Closer(f.MinInterval, now):
		return fmt.Errorf("its repeats must be at least %s apart", schedule.Span(f.MinInterval))
	}
	return nil
}

func (f followUps) list(ctx context.Context, r api.Run, now time.Time) (string, error) {
	q := followUpsOf(r)
	q.Live, q.Limit = true, 1000
	planned, err := f.app.Store.Schedules(ctx, q)
	lines := []string{fmt.Sprintf("It is now %s. Follow-ups planned: %d.", clock(now), len(planned))}
	for _, sc := range planned {
		lines = append(lines, describeFollowUp(sc))
	}
	return strings.Join(lines, "\n"), err
}

// cancel ends a follow-up and keeps its row, by which a repeat of the call, or a follow-up that it plans, finds it.
func (f followUps) cancel(ctx context.Context, r api.Run, id string) (string, error) {
	sc, err := f.app.Store.Schedule(ctx, id)
	if errors.Is(err, run.ErrNotFound) || err == nil && (sc.Source != schedule.FromAgent || sc.ConversationID != r.ConversationID) {
		return "", fmt.Errorf("this conversation has no follow-up %.80q; %s gives the ids", id, listTool)
	}
	if err == nil {
		_, err = f.app.Store.ChangeSchedule(ctx, id, func(sc *schedule.Schedule) { sc.NextAt = time.Time{} })
	}
	return "Cancelled " + id + ".", err
}

func describeFollowUp(sc schedule.Schedule) string {
	when := "for " + clock(sc.NextAt)
	switch {
	case sc.NextAt.IsZero():
		when = "which is over"
	case sc.Repeats():
		when += fmt.Sprintf(", and then by %q until %s", cmp.Or(sc.Cron, "every "+sc.Every.String()), clock(sc.Until))
	}
	if sc.Paused {
		when += " (paused by a person)"
	}
	return fmt.Sprintf("%s, %s: %q", sc.ID, when, sc.Message)
}

func clock(t time.Time) string { return t.UTC().Format("Mon " + time.RFC3339) }
