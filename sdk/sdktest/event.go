package sdktest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"foundry/sdk"
	"foundry/sdk/api"
)

// journal is what the plugin has said to the host.
type journal struct {
	sync.Mutex
	serial int64
	events []sdk.Event
	logs   []string
}

func (j *journal) next() int64 {
	j.Lock()
	defer j.Unlock()
	j.serial++
	return j.serial
}

// Event makes the next event of the host's run, for [Host.Deliver]. Its data is
// given like the input of [Host.Call].
func (h *Host) Event(eventType string, data any) sdk.Event {
	h.t.Helper()
	encoded, err := toJSON(data)
	if err != nil {
		h.t.Fatalf("the data of event %s: %v", eventType, err)
	}
	return h.newEvent(eventType, encoded)
}

// Deliver gives an event, as it is, to each subscriber that asks for its type,
// and stops at the first error. The host may deliver an event twice: try that.
func (h *Host) Deliver(event sdk.Event) error {
	for _, subscriber := range h.plugin.Manifest.Subscribers {
		if !api.MatchEvent(subscriber.Events, event.Type) {
			continue
		}
		if _, err := dispatch[struct{}](h, api.KindEvent, subscriber.Name, event, false); err != nil {
			return fmt.Errorf("subscriber %s: %w", subscriber.Name, err)
		}
	}
	return nil
}

// Events returns what the plugin has emitted. Each type begins with
// "plugin.NAME.", where NAME is from the plugin's [sdk.Info], or else "test".
func (h *Host) Events() []sdk.Event {
	h.journal.Lock()
	defer h.journal.Unlock()
	return slices.Clone(h.journal.events)
}

// Logs returns what the plugin has logged, as "LEVEL: MESSAGE".
func (h *Host) Logs() []string {
	h.journal.Lock()
	defer h.journal.Unlock()
	return slices.Clone(h.journal.logs)
}

func (h *Host) newEvent(eventType string, data json.RawMessage) sdk.Event {
	sequence := h.journal.next()
	category, _, _ := strings.Cut(eventType, ".")
	return sdk.Event{
		ID:             fmt.Sprint("event-", sequence),
		Sequence:       sequence,
		Timestamp:      time.Now().UTC(),
		Type:           eventType,
		Category:       category,
		Agent:          h.Run.Agent,
		ConversationID: h.Run.ConversationID,
		RunID:          h.Run.ID,
		Data:           data,
	}
}
