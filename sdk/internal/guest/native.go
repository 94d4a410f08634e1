//go:build !wasip1

package guest

import (
	"context"
	"errors"
)

var errNoHost = errors.New("there is no host: outside wasm, use the context of a call made through sdktest")

// Current returns the call that ctx belongs to. Tests make calls in parallel,
// so only the context can tell.
func Current(ctx context.Context) (*Call, error) {
	if call, ok := ctx.Value(callKey{}).(*Call); ok {
		return call, nil
	}
	return nil, errNoHost
}

func enter(ctx context.Context, call *Call) (_ context.Context, leave func()) {
	return WithCall(ctx, call), func() {}
}
