package sdk

import "foundry/sdk/internal/guest"

// The kinds of error that come from the host, for [errors.Is]. The error that
// is returned has the details, and for a refusal says what to grant.
var (
	// ErrDenied means not granted, or a write from a read-only call.
	ErrDenied = guest.ErrDenied
	// ErrConflict means that a compare-and-set lost.
	ErrConflict = guest.ErrConflict
	// ErrLimit means that a size or a count is over its limit.
	ErrLimit = guest.ErrLimit
	// ErrInvalid means that the request is malformed.
	ErrInvalid = guest.ErrInvalid
)
