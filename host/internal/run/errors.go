package run

import (
	"errors"
	"fmt"
)

// Errors that a [Store] returns.
var (
	ErrNotFound     = errors.New("not found")
	ErrNotClaimable = errors.New("the run is over, waits, or has a worker")
	ErrLeaseLost    = errors.New("another worker has taken over the run")
	ErrQueueFull    = errors.New("too many runs are queued; try again shortly")
)

// ErrUnavailable is wrapped by the error of a store that has waited in vain for its database.
// A write may or may not have happened, so it is neither repeated nor a reason to fail a
// run: the worker lets go, and the run is claimed again from what is stored.
var ErrUnavailable = errors.New("the database is not answering")

// ConflictError is a request that the present state of things does not allow.
type ConflictError struct{ Message string }

func (e *ConflictError) Error() string { return e.Message }

// InvalidError is a request that is wrong in itself.
type InvalidError struct{ Message string }

func (e *InvalidError) Error() string { return e.Message }

// Invalidf returns an [InvalidError].
func Invalidf(format string, args ...any) error {
	return &InvalidError{Message: fmt.Sprintf(format, args...)}
}

// BusyError names the run that is in the way of one that would not queue.
type BusyError struct{ Run Run }

func (e *BusyError) Error() string {
	r := e.Run
	switch {
	case r.Status == Waiting:
		return fmt.Sprintf("conversation %q has run %s waiting for approval; use foundry approve, deny or cancel with that id", r.ConversationID, r.ID)
	case r.Orphaned:
		return fmt.Sprintf("conversation %q has run %s, which was interrupted; use foundry resume or foundry cancel with that id", r.ConversationID, r.ID)
	default:
		return fmt.Sprintf("conversation %q is busy with run %s; wait for it, or use foundry cancel (or, if it was killed, foundry resume) with that id", r.ConversationID, r.ID)
	}
}
