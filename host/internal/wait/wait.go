// Package wait has the sleep that a context can cut short.
package wait

import (
	"context"
	"time"
)

// For sleeps, and reports whether the context outlived the sleep.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
