package app

import (
	"context"
	"encoding/json"
	"errors"

	"foundry/host/internal/grant"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// NativeID is the identity of the tools of a program that embeds Foundry. It is
// neither a key that a config can have nor a path.
const NativeID = "host:tools"

// nativeSource is the embedding program's tools, which every agent gets.
func (a *App) nativeSource(Choice, []*run.Plugin) ([]*run.Plugin, error) {
	if a.system.Native == nil {
		return nil, nil
	}
	native := *a.system.Native
	native.Open = func() run.Session { return scrubbedSession{a.system.Native.Open(), a.scrubber} }
	return []*run.Plugin{&native}, nil
}

// scrubbedSession keeps secrets out of the results of code that can read the environment.
type scrubbedSession struct {
	run.Session
	scrubber *grant.Scrubber
}

func (s scrubbedSession) Call(ctx context.Context, call api.Call, host run.Host) (json.RawMessage, error) {
	output, err := s.Session.Call(ctx, call, host)
	return s.scrubber.JSON(output), scrubError(s.scrubber, err)
}

// scrubError returns the error itself unless its text holds a secret.
func scrubError(scrubber *grant.Scrubber, err error) error {
	if err == nil || scrubber.String(err.Error()) == err.Error() {
		return err
	}
	return errors.New(scrubber.String(err.Error()))
}
