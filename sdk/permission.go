package sdk

import (
	"slices"

	"foundry/sdk/api"
)

// Net asks for HTTP access. Asking grants nothing: the user reads the Reason,
// and decides.
type Net struct {
	// Rule is "[METHOD,... ]HOST[:PORT][/PATH]", such as "GET api.example.com".
	Rule   string
	Reason string
}

func (n Net) addTo(r *registry) {
	if n.Rule == "" {
		panic(`sdk: a Net needs a Rule, such as "api.example.com"`)
	}
	asked := &r.Manifest.Permissions
	if spec := (api.NetPermission{Rule: n.Rule, Reason: n.Reason}); !slices.Contains(asked.Net, spec) {
		asked.Net = append(asked.Net, spec)
	}
}

// Folder asks for a folder of the user's choice, which package os then finds at Path.
type Folder struct {
	// Path is absolute, such as "/work".
	Path   string
	Write  bool
	Reason string
}

func (f Folder) addTo(r *registry) {
	if f.Path == "" || f.Path[0] != '/' {
		panic(`sdk: a Folder needs an absolute Path, such as "/work"`)
	}
	asked := &r.Manifest.Permissions
	if spec := (api.FilePermission{Path: f.Path, Write: f.Write, Reason: f.Reason}); !slices.Contains(asked.Files, spec) {
		asked.Files = append(asked.Files, spec)
	}
}

// Payloads asks that the plugin's subscribers and policies see the messages, inputs
// and outputs that belong to other plugins.
type Payloads struct {
	Reason string
}

func (p Payloads) addTo(r *registry) {
	r.Manifest.Permissions.Payloads = &api.PayloadPermission{Reason: p.Reason}
}
