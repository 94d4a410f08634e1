package app

import "foundry/host/internal/run"

// NativeID is the identity of the tools of a program that embeds Foundry. It is
// neither a key that a config can have nor a path.
const NativeID = "host:tools"

// nativeSource is the embedding program's tools, which every agent gets.
func (a *App) nativeSource(Choice) ([]*run.Plugin, error) {
	if a.system.Native == nil {
		return nil, nil
	}
	native := *a.system.Native
	native.Open = func() run.Session { return scrubbedSession{a.system.Native.Open(), a.scrubber} }
	return []*run.Plugin{&native}, nil
}
