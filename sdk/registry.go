package sdk

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"unsafe"

	"foundry/sdk/api"
	"foundry/sdk/internal/codec"
	"foundry/sdk/internal/guest"
)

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

// handle routes the calls of one part to a function over wire types.
func handle[In, Out any](r *registry, kind api.Kind, name string, fn func(context.Context, In) (Out, error)) {
	r.Warmers = append(r.Warmers, codec.Prepare[In], codec.Prepare[Out])
	r.Handlers[guest.Route{Kind: kind, Name: name}] = func(ctx context.Context, input json.RawMessage) (any, error) {
		var in In
		if err := codec.Unmarshal(input, &in); err != nil {
			return nil, err
		}
		return fn(ctx, in)
	}
}
