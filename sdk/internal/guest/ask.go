package guest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"foundry/sdk/api"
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
	call, err := Current(ctx)
	if err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	data, err := Marshal(request)
	if err != nil {
		return err
	}
	return json.Unmarshal(call.Host.Call(data), reply)
}
