package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// Scripts runs the scripts of one session.
type Scripts interface {
	// RunScript returns the script's value. An *api.Error is for the plugin to see.
	RunScript(ctx context.Context, r api.Run, host run.Host, script api.Script) (json.RawMessage, error)
	Close()
}

// runScript is off the call's clock, since scripts have one of their own.
func (c *call) runScript(data json.RawMessage) (value any, err error) {
	s := c.session
	var script api.Script
	if json.Unmarshal(data, &script) != nil || script.Source == "" {
		return nil, &api.Error{Code: api.CodeInvalid, Message: `the operation "script" needs "data" such as {"source": "...", "args": {}}`}
	}
	if s.grants.Scripts == nil {
		message := fmt.Sprintf("plugin %q tried to run a script, but %s", s.module.name, cmp.Or(s.grants.NoScripts, "that is not granted"))
		c.note(event.GrantDenied, event.Denial{Origin: c.origin, Kind: string(api.OpScript), Target: string(api.OpScript), Message: message})
		return nil, &api.Error{Code: api.CodeDenied, Message: message}
	}
	if s.scripts == nil {
		s.scripts = s.grants.Scripts()
	}
	err = c.offTheClock(func() (err error) {
		value, err = s.scripts.RunScript(c.ctx, c.run, c.host, script)
		return err
	})
	return value, err
}
