// Package ids makes the identifiers of runs, conversations, calls and events.
package ids

import (
	"crypto/rand"
	"strings"
	"time"
)

// New returns the prefix, an underscore and 100 random bits, in letters and digits.
func New(prefix string) string {
	return prefix + "_" + strings.ToLower(rand.Text()[:20])
}

// Timed is New with the time in place of the first 35 bits. Rows that are indexed by such
// ids lie together if they are made together, so a commit of many writes few pages.
func Timed(prefix string) string { return timed(prefix, time.Now()) }

func timed(prefix string, at time.Time) string {
	const digits = "234567abcdefghijklmnopqrstuvwxyz" // those of New, in their order
	id, ticks := []byte(New(prefix)), uint64(at.UnixMilli()>>7)
	for i := len(prefix) + 7; i > len(prefix); i-- {
		id[i], ticks = digits[ticks%32], ticks/32
	}
	return string(id)
}
