package run

import "errors"

// ErrUnavailable is wrapped by the error of a store that has waited in vain for its database.
// A write may or may not have happened, so it is neither repeated nor a reason to fail a
// run: the worker lets go, and the run is claimed again from what is stored.
var ErrUnavailable = errors.New("the database is not answering")
