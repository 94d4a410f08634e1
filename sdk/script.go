package sdk

import (
	"context"
	"fmt"

	"foundry/sdk/api"
	"foundry/sdk/internal/codec"
	"foundry/sdk/internal/guest"
)

// Browser asks that the plugin's scripts may drive a browser. It reaches the hosts
// that the plugin is granted, and fills in its secrets on their hosts.
type Browser struct {
	// Evaluate also asks to run JavaScript inside pages.
	Evaluate bool
	Reason   string
}

func (b Browser) addTo(r *registry) {
	r.Manifest.Permissions.Browser = &api.BrowserPermission{Evaluate: b.Evaluate, Reason: b.Reason}
}

// Sandbox asks that the plugin's scripts may run commands in a confined workspace.
type Sandbox struct {
	Reason string
}

func (s Sandbox) addTo(r *registry) {
	r.Manifest.Permissions.Sandbox = &api.SandboxPermission{Reason: s.Reason}
}

// RunScript has the host run JavaScript with the [Browser] and the [Sandbox] that the
// plugin is granted, and decodes the value of its last expression as a T. The script
// finds args, which may be nil, in its variable args: pass data there, never in source.
//
// Only a tool that is not read-only may call it. Without a grant it gives [ErrDenied].
// The error of a script that fails has its line, and the effects that it had by then.
func RunScript[T any](ctx context.Context, source string, args any) (T, error) {
	var none T
	script := api.Script{Source: source}
	var err error
	if args != nil {
		if script.Args, err = codec.Marshal(args); err != nil {
			return none, fmt.Errorf("sdk: the script's args: %w", err)
		}
	}
	data, err := codec.Marshal(script)
	if err != nil {
		return none, err
	}
	return guest.Ask[T](ctx, api.HostCall{Op: api.OpScript, Data: data})
}
