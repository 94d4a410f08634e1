// Package grant decides what an untrusted plugin may reach: hosts, secrets and
// files. Nothing is granted by default.
//
// It imports sdk/api and no engine, so that plugins and the browser can share it.
package grant

import "errors"

// ErrTooLarge is wrapped by the error for a request, a response or a folder
// listing that is over its limit.
var ErrTooLarge = errors.New("too large")

// The values of [Refusal.Kind].
const (
	KindNet    = "net"
	KindSecret = "secret"
	KindFile   = "file"
)

// Refusal is the error for anything that is not granted.
type Refusal struct {
	// Kind is [KindNet], [KindSecret] or [KindFile].
	Kind string
	// Target is "HOST:PORT", "METHOD HOST:PORT/PATH", a secret's name or a guest
	// path. It never holds a query string or a secret's value.
	Target string
	// Reason completes "tried to reach TARGET, ...".
	Reason string
	// Allow is what would allow it: the narrowest natural net rule, NAME@HOST for a
	// secret, or [AllowFolder] for a file. It is empty when nothing would.
	Allow string
}

func (r *Refusal) Error() string {
	return "tried to reach " + r.Target + ", " + r.Reason
}

// AllowFolder returns the [Refusal.Allow] of a folder at a path in the guest: "read PATH" or "write PATH".
func AllowFolder(guest string, write bool) string {
	if write {
		return "write " + guest
	}
	return "read " + guest
}
