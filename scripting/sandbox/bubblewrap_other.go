//go:build !linux

package sandbox

import (
	"context"
	"errors"
)

func bubblewrap(context.Context, Options) (*launch, error) {
	return nil, errors.New("it runs only on Linux; choose docker or podman")
}
