package guest

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"foundry/sdk/api"
	"foundry/sdk/internal/codec"
)

// The kinds of error that come from the host. Package sdk exports them.
var (
	ErrDenied   = errors.New("denied")
	ErrConflict = errors.New("conflict")
	ErrLimit    = errors.New("over a limit")
	ErrInvalid  = errors.New("invalid")
)

type hostError api.Error

func (e *hostError) Error() string { return e.Message }

func (e *hostError) Unwrap() error {
	switch e.Code {
	case api.CodeDenied:
		return ErrDenied
	case api.CodeConflict:
		return ErrConflict
	case api.CodeLimit:
		return ErrLimit
	case api.CodeInvalid:
		return ErrInvalid
	}
	return nil
}

// Ask makes a host call whose output is a T.
func Ask[T any](ctx context.Context, request api.HostCall) (T, error) {
	var reply Reply[T]
	if err := exchange(ctx, request, &reply); err != nil {
		return reply.Output, fmt.Errorf("sdk: %s: %w", request.Op, err)
	}
	if reply.Error != nil {
		return reply.Output, (*hostError)(reply.Error)
	}
	return reply.Output, nil
}

func exchange(ctx context.Context, request api.HostCall, reply any) error {
	call, err := Current(ctx)
	if err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	data, err := codec.Marshal(request)
	if err != nil {
		return err
	}
	return codec.Unmarshal(call.Host.Call(data), reply)
}

// Paged yields the items of a listing. It calls page with "", and then with each cursor
// that page returns, until that is empty or there is an error.
func Paged[T any](page func(after string) (items []T, next string, err error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for after := ""; ; {
			items, next, err := page(after)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			if after = next; after == "" {
				return
			}
		}
	}
}
