package guest

import (
	"context"
	"errors"

	"foundry/sdk/api"
	"foundry/sdk/internal/codec"
)

var errNoHost = errors.New("the host cannot be reached during init: do this in a tool, a context provider, a subscriber or Assemble")

// active is nil between calls. An instance answers one call at a time.
var active *Call

// Current returns the call in progress, whatever the context, so that code
// which drops its context still reaches the host.
func Current(context.Context) (*Call, error) {
	if active == nil {
		return nil, errNoHost
	}
	return active, nil
}

func enter(ctx context.Context, call *Call) (_ context.Context, leave func()) {
	active = call
	return ctx, func() { active = nil }
}

//go:wasmexport foundry_manifest
func foundryManifest() int32 {
	manifest, err := codec.Marshal(Registered.Manifest)
	if err != nil {
		errorSet(writeBlock([]byte(err.Error())))
		return 1
	}
	writeOutput(manifest)
	return 0
}

//go:wasmexport foundry_call
func foundryCall() int32 {
	writeOutput(Registered.Serve(context.Background(), extism{}, readInput()))
	return 0
}

// foundryWarm prepares what most calls need, and then serves one that nothing answers.
// The snapshot that follows holds all this, so no instance spends time or pages on it.
//
//go:wasmexport foundry_warm
func foundryWarm() int32 {
	codec.Prepare[Reply[any]]()
	codec.Prepare[api.Result]()
	codec.Prepare[api.HostCall]()
	codec.Prepare[Reply[struct{}]]()
	codec.Prepare[Reply[api.Entry]]()
	codec.Prepare[Reply[api.HTTPResponse]]()
	for _, warm := range Registered.Warmers {
		warm()
	}
	return foundryCall()
}

// Only the host calls the exports, which linters would otherwise take for dead code.
var _, _ = foundryManifest, foundryWarm
