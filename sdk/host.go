package sdk

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"foundry/sdk/api"
	"foundry/sdk/internal/guest"
)

// The kinds of error that come from the host, for [errors.Is]. The error that
// is returned has the details, and for a refusal says what to grant.
var (
	// ErrDenied means not granted, or a write from a read-only call.
	ErrDenied = errors.New("denied")
	// ErrConflict means that a compare-and-set lost.
	ErrConflict = errors.New("conflict")
	// ErrLimit means that a size or a count is over its limit.
	ErrLimit = errors.New("over a limit")
	// ErrInvalid means that the request is malformed.
	ErrInvalid = errors.New("invalid")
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

// callHost makes a host call whose output is a T.
func callHost[T any](ctx context.Context, request api.HostCall) (T, error) {
	var reply struct {
		Output T          `json:"output"`
		Error  *hostError `json:"error"`
	}
	if err := exchange(ctx, request, &reply); err != nil {
		return reply.Output, fmt.Errorf("sdk: %s: %w", request.Op, err)
	}
	if reply.Error != nil {
		return reply.Output, reply.Error
	}
	return reply.Output, nil
}

func exchange(ctx context.Context, request api.HostCall, reply any) error {
	call, err := guest.Current(ctx)
	if err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	data, err := guest.Marshal(request)
	if err != nil {
		return err
	}
	return json.Unmarshal(call.Host.Call(data), reply)
}
