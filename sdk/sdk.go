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

import (
	"fmt"
	"reflect"
	"unsafe"

	"foundry/sdk/internal/guest"
)

// Part is something that a plugin's manifest lists: an [Agent], [Tool],
// [ContextProvider], [Subscriber], [Hook], [Skill], [Policy], [Webhook], [Delivery],
// [Setting] or [Info], or a request for a permission: [Net], [Folder], [Secret] or
// [Payloads].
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

var registered = newRegistry(guest.Registered)

// registry fills a plugin, and remembers which part holds each name.
type registry struct {
	*guest.Plugin
	holders   map[[2]string][]any
	described bool
}

func newRegistry(plugin *guest.Plugin) *registry {
	return &registry{Plugin: plugin, holders: map[[2]string][]any{}}
}

// claim gives a name to the part with this identity, and reports whether that
// is news. Agents share parts, so the same one may claim its name again.
func (r *registry) claim(kind, name string, identity ...any) bool {
	if name == "" {
		panic(fmt.Sprintf("sdk: every %s needs a name", kind))
	}
	key := [2]string{kind, name}
	holder, taken := r.holders[key]
	if taken && !reflect.DeepEqual(holder, identity) {
		panic(fmt.Sprintf("sdk: %s %q is registered twice, with different definitions; rename or remove one", kind, name))
	}
	r.holders[key] = identity
	return !taken
}

// funcID identifies a function value. Reflection gives only the address of the
// code, which all closures of one function literal share.
func funcID[F any](fn F) unsafe.Pointer {
	return *(*unsafe.Pointer)(unsafe.Pointer(&fn))
}
