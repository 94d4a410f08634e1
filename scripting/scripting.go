// Package scripting runs JavaScript against a table of functions, and gives it
// nothing else: no files, network, environment or modules.
//
// A function's result is returned as it is, so await is accepted and never
// needed. The value of a script is that of its last expression, or of a return.
// Besides the table, a script has console.log, sleep(ms), setTimeout, and fns()
// and describe(name), which list the table and give a function's schema.
//
// The engine, goja, cannot be bounded inside a process, so scripts run in a child:
// the running program, started again with a private argument that this package's
// init recognises. The init functions of other packages may run there first.
//
// It imports nothing of the host, and is the only importer of goja.
package scripting

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// Limits that no [Limits] can raise.
const (
	maxSourceBytes = 1 << 20
	maxValueBytes  = 16 << 20 // of the JSON of an argument, a result or a script's value
	maxLogBytes    = 1 << 20  // for one script
)

// Function is one thing that a script may do.
type Function struct {
	// Name is "name", or "group.name" for a method of the global object group.
	Name        string
	Description string
	// InputSchema is what describe shows. Call must check its own input.
	InputSchema json.RawMessage
	// Call is given the function's one argument, which is a JSON object, and returns
	// JSON, or nothing for undefined. Its error is thrown in the script.
	Call func(ctx context.Context, input json.RawMessage) (json.RawMessage, error)
}

// Script is source, and what it may use.
type Script struct {
	// Source is at most 1 MiB.
	Source    string
	Functions []Function
	// Globals are the JSON of variables to set first.
	Globals map[string]json.RawMessage
	// Log, if set, is given what the script passes to console.log, up to 1 MiB.
	Log func(line string)
}

// Limits bound an interpreter. A zero field has its default.
type Limits struct {
	// MemoryBytes is 256 MiB by default.
	MemoryBytes int64
	// Compute is the time that one script may spend outside its functions and its
	// sleeps, 10 s by default. The context of [Interpreter.Run] bounds the whole.
	Compute time.Duration
	// Calls is how many calls one script may make, 10,000 by default.
	Calls int
}

// Error is the failure of a script. What it had called by then has happened.
type Error struct {
	Message string
	// Line counts from 1, and is 0 if it is not known. For a script that had to be
	// killed, it is the line of its last call.
	Line int
	// Killed reports that the child is gone, and with it the variables of earlier scripts.
	Killed bool

	cause error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Message
	}
	return fmt.Sprintf("line %d: %s", e.Line, e.Message)
}

// Unwrap returns the cause of the context, if that is what ended the script.
func (e *Error) Unwrap() error { return e.cause }

// Interpreter runs scripts one after another. What a script declares at its top
// level is there for the next, which may also declare it again. An Interpreter is
// for one goroutine at a time, and a function must not use the one that called it.
type Interpreter struct {
	limits Limits
	child  *process
}

// New returns an interpreter, whose child starts with its first script.
func New(limits Limits) *Interpreter {
	limits.MemoryBytes = cmp.Or(limits.MemoryBytes, 256<<20)
	limits.Compute = cmp.Or(limits.Compute, 10*time.Second)
	limits.Calls = cmp.Or(limits.Calls, 10_000)
	return &Interpreter{limits: limits}
}

// Close ends the child. A later script starts a new one, with no variables.
func (in *Interpreter) Close() {
	if in.child != nil {
		in.child.kill()
		in.child = nil
	}
}

// Run returns the JSON of the script's value, which is null if it has none. The
// error is an [*Error] unless the child could not be started.
func (in *Interpreter) Run(ctx context.Context, script Script) (json.RawMessage, error) {
	if len(script.Source) > maxSourceBytes {
		return nil, &Error{Message: fmt.Sprintf("the script is over %d MiB", maxSourceBytes>>20)}
	}
	for name, value := range script.Globals {
		if !json.Valid(value) {
			return nil, &Error{Message: fmt.Sprintf("the global %q is not JSON", name)}
		}
	}
	if in.child == nil {
		child, err := startProcess(in.limits.MemoryBytes)
		if err != nil {
			return nil, fmt.Errorf("starting the script's process: %w", err)
		}
		in.child = child
	}
	x := &exchange{child: in.child, limits: in.limits, script: script}
	value, failure := x.run(ctx)
	if failure == nil {
		return value, nil
	}
	if failure.Killed {
		in.Close()
	}
	failure.Message = strings.ToValidUTF8(failure.Message, "\uFFFD")
	return nil, failure
}
