// Package ids makes the identifiers of runs, conversations, calls and events.
package ids

import (
	"crypto/rand"
	"strings"
)

// New returns the prefix, an underscore and 100 random bits, in letters and digits.
func New(prefix string) string {
	return prefix + "_" + strings.ToLower(rand.Text()[:20])
}
