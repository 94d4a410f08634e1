package plugin

import (
	"context"
	"errors"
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

var outOfMemory = regexp.MustCompile(`^(runtime: out of memory|fatal error: (runtime: )?out of memory|memory allocation of )`)

// guardFrames are the lines of a stack that the guard added, and the author did not write.
var guardFrames = regexp.MustCompile(`(?m)^\t\.?foundry:.*\n`)

// crash describes a call that did not return, from the host's reason for stopping
// it, or else from the engine's error and what the guest printed.
func (c *call) crash(engineErr error) *run.Crash {
	trap, stack, _ := strings.Cut(engineErr.Error(), "\nwasm stack trace:\n")
	stack, _, _ = strings.Cut(stack, "\n\nGo runtime stack trace:")
	stack = guardFrames.ReplaceAllString(stack, "")
	message := "it trapped: " + strings.TrimSuffix(strings.TrimPrefix(trap, "wasm error: "), " (recovered by wazero)")
	if exit, ok := errors.AsType[exited](engineErr); ok {
		message = exit.Error()
	}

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
	switch used, limit := int(c.tape.record.MemoryBytes>>20), c.session.module.limits.MemoryMiB; {
	case outOfMemory.MatchString(message):
		message = fmt.Sprintf("it ran out of memory at its limit of %d MiB; raise memory_mib for the plugin in foundry.toml", limit)
	case message == "it trapped: unreachable" && 3*used >= limit:
		// Rust and AssemblyScript say nothing when memory runs out. To double a buffer takes thrice its size.
		message += fmt.Sprintf("; it may have run out of memory, having %d MiB of its limit of %d MiB (memory_mib in foundry.toml)", used, limit)
	}
	return &run.Crash{Message: c.quote(strings.TrimSpace(message), maxCrashMessage), Stack: c.quote(strings.TrimRight(stack, "\n"), maxStack)}
}

// clip keeps the start of a text, as valid UTF-8.
func clip(text string, limit int) string {
	if len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
