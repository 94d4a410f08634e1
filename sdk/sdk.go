// Package sdk is what a Foundry plugin written in Go imports.
//
// A plugin is a main package that calls [Register] from init and has an empty
// main function. Foundry builds a source folder itself; by hand it is
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o plugin.wasm
//
// Functions that take a context reach the host, and work only while the plugin
// is answering a call, not during init. Memory lasts for one run at most: keep
// what must last in a [State].
//
// Package sdktest runs a plugin under plain go test. This package imports only
// the standard library, and not net/http; package sdkhttp adds that.
package sdk

// Part is something that a plugin's manifest lists: an [Agent], [Tool],
// [ContextProvider], [Subscriber], [Hook], [Skill], [Policy], [Webhook], [Delivery],
// [Setting], [Info] or [NoSnapshot], or a request for a permission: [Net], [Folder],
// [Secret], [Payloads], [Browser] or [Sandbox].
type Part interface {
	addTo(*registry)
}

// Register adds parts to the plugin. Call it from init, as often as you like.
//
// An agent brings the parts that it lists. Any other part is attached to every agent.
//
// Register panics if a part is incomplete, or if two different parts of one
// kind have the same name.
func Register(parts ...Part) {
	for _, part := range parts {
		part.addTo(registered)
	}
}

// Info describes the plugin to people. Grants and state do not depend on it.
type Info struct {
	Name        string
	Version     string
	Description string
}

func (i Info) addTo(r *registry) {
	if r.described {
		panic("sdk: Info is registered twice; remove one")
	}
	r.described = true
	r.Manifest.Name, r.Manifest.Version, r.Manifest.Description = i.Name, i.Version, i.Description
}

// NoSnapshot has init run anew in each instance. Without it the host may run init once,
// and start each instance from a copy of the memory that it left, which is faster.
type NoSnapshot struct{}

func (NoSnapshot) addTo(r *registry) { r.Manifest.Snapshot = new(false) }
