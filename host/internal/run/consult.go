package run

import (
	"context"
	"encoding/json"

	"foundry/host/internal/event"
	"foundry/sdk/api"
)

// Consult makes one read-only call of a plugin outside every run, on an instance of its
// own. Nothing is stored: note gets the call's events, redacted and one at a time.
func (e *Engine) Consult(ctx context.Context, p *Plugin, call api.Call, note func(event.Draft)) (json.RawMessage, error) {
	session := p.Open()
	defer session.Close()
	j := &journal{redact: e.redact, failed: func(error) {}, write: func(_ context.Context, c *Change) error {
		for _, e := range c.Events {
			note(e)
		}
		return nil
	}}
	defer j.close()
	return session.Call(ctx, call, &callHost{plugin: p, callID: call.Run.CallID, readOnly: true, unrecorded: true, states: e.store, journal: j, run: call.Run})
}
