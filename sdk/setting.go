package sdk

import (
	"context"
	"fmt"

	"foundry/sdk/api"
	"foundry/sdk/internal/guest"
)

// Settings and secrets are read the same way, so they share their names.
const settingOrSecret = "setting or secret"

// Setting is a value that the user gives the plugin, with --set or in foundry.toml.
type Setting struct {
	Name        string
	Description string
	Default     string
	// Required keeps the plugin from running until the user gives a value.
	Required bool
}

// Get returns the value of a registered setting. It panics outside a call.
func (s Setting) Get(ctx context.Context) string { return config(ctx, s.Name) }

func (s Setting) addTo(r *registry) {
	if r.claim(settingOrSecret, s.Name, s) {
		r.Manifest.Settings = append(r.Manifest.Settings,
			api.Setting{Name: s.Name, Description: s.Description, Default: s.Default, Required: s.Required})
	}
}

// Secret asks for a credential. The plugin gets a placeholder, and the host
// puts the value in its place in requests to Hosts.
type Secret struct {
	Name  string
	Hosts []string
	// Raw asks for the value itself, for a plugin that must sign with it.
	Raw bool
	// Reason is shown to the user who decides on the grant.
	Reason string
}

// Get returns the placeholder of a registered secret, or its value if it is
// raw, or "" if it is not granted. It panics outside a call.
func (s Secret) Get(ctx context.Context) string { return config(ctx, s.Name) }

func (s Secret) addTo(r *registry) {
	if r.claim(settingOrSecret, s.Name, s) {
		r.Manifest.Permissions.Secrets = append(r.Manifest.Permissions.Secrets,
			api.SecretPermission{Name: s.Name, Hosts: s.Hosts, Raw: s.Raw, Reason: s.Reason})
	}
}

func config(ctx context.Context, name string) string {
	call, err := guest.Current(ctx)
	if err != nil {
		panic(fmt.Sprintf("sdk: reading %q: %v", name, err))
	}
	return call.Host.Config(name)
}
