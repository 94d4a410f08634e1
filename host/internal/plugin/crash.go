package plugin

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"foundry/host/internal/run"
)

const (
	maxCrashMessage = 2 << 10
	maxStack        = 16 << 10
)

// lastWords finds where a guest's runtime begins to report a panic: Go's, Rust's or C's.
var lastWords = regexp.MustCompile(`(?m)^(panic: |fatal error: |runtime: out of memory|thread '.*panicked at|memory allocation of |Assertion failed)`)

// crash describes a call that did not return, from the host's reason for stopping
// it, or else from the engine's error and what the guest printed.
func (c *call) crash(engineErr error) *run.Crash {
	trap, stack, _ := strings.Cut(engineErr.Error(), "\nwasm stack trace:\n")
	stack, _, _ = strings.Cut(stack, "\n\nGo runtime stack trace:")
	message := "it trapped: " + strings.TrimPrefix(trap, "wasm error: ")

	printed := c.stderr.text()
	if cause := context.Cause(c.ctx); cause != nil {
		message, c.tape.record.Stopped = cause.Error(), true
	} else if at := lastWords.FindStringIndex(printed); at != nil {
		report := printed[at[0]:]
		c.stderr = capture{head: []byte(printed[:at[0]])}
		var goroutines string
		if message, goroutines, _ = strings.Cut(report, "\n\n"); goroutines != "" {
			stack = goroutines
		}
	}
	if strings.Contains(message, "out of memory") || strings.HasPrefix(message, "memory allocation of") {
		message = fmt.Sprintf("it ran out of memory at its limit of %d MiB; raise memory_mib for the plugin in foundry.toml", c.session.module.limits.MemoryMiB)
	}
	scrub := c.session.grants.Scrubber.String
	return &run.Crash{Message: clip(scrub(strings.TrimSpace(message)), maxCrashMessage), Stack: clip(scrub(strings.TrimRight(stack, "\n")), maxStack)}
}

// clip keeps the start of a text, as valid UTF-8.
func clip(text string, limit int) string {
	if len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
