package app

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	"foundry/host/internal/config"
	"foundry/host/internal/event"
	"foundry/sdk/api"
)

const (
	// maxConsults bounds the instances that answer for webhooks at once, and those for one delivery.
	maxConsults = 4
	// consultTimeout bounds one such call.
	consultTimeout = 10 * time.Second
)

// logLevels has the levels of a plugin's log that are not info. A denial has none.
var logLevels = map[string]slog.Level{"debug": slog.LevelDebug, "warn": slog.LevelWarn, "": slog.LevelWarn, "error": slog.LevelError}

// consult asks the plugin of a webhook or a delivery. The call is in no run, so what it logs goes to the server's log.
func (s *Service) consult(ctx context.Context, h config.Handler, call api.Call, output any, log *slog.Logger) error {
	pl := s.Installable()[h.Plugin]
	agent, err := s.Compose(Direct(pl))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, consultTimeout, fmt.Errorf("it took longer than %s", consultTimeout))
	defer cancel()
	call.Name, call.Input = cmp.Or(h.Part, call.Name), s.Scrub(call.Input)
	answer, err := s.Engine.Consult(ctx, agent.Plugins[0], call, func(e event.Draft) {
		var line event.LogLine // a denial has a message too
		if (e.Type == event.LogWritten || e.Type == event.GrantDenied) && json.Unmarshal(e.Data, &line) == nil {
			log.Log(ctx, logLevels[line.Level], line.Message, "plugin", pl.Name, string(call.Kind), call.Name, "id", s.scrubber.String(call.Run.CallID))
		}
	})
	if err == nil && len(answer) > 0 {
		err = json.Unmarshal(event.Marshal(answer), output)
	}
	if err != nil {
		return fmt.Errorf("plugin %q failed on the %s %q: %.2000s", pl.Name, call.Kind, call.Name, s.scrubber.String(err.Error()))
	}
	return nil
}
