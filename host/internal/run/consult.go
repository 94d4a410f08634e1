package run

import (
	"context"
	"encoding/json"

	"foundry/sdk/api"
)

// Consult makes one read-only call of a plugin outside every run, on an instance of its
// own. What the plugin logs or emits is dropped, and nothing is recorded.
func (e *Engine) Consult(ctx context.Context, p *Plugin, call api.Call) (json.RawMessage, error) {
	session := p.Open()
	defer session.Close()
	j := &journal{redact: e.redact, failed: func(error) {}, write: func(context.Context, *Change) error { return nil }}
	defer j.close()
	return session.Call(ctx, call, &callHost{plugin: p, callID: call.Run.CallID, readOnly: true, unrecorded: true, states: e.store, journal: j, run: call.Run})
}
