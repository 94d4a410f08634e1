package scripting

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// killGrace is how long past its limit a script is left to stop by itself, which
// gives its line and saves its variables.
const killGrace = time.Second

// exchange is the parent's side of one script.
type exchange struct {
	child  *process
	limits Limits
	script Script

	computed time.Duration
	calls    int
	line     int // of the last call
}

func (x *exchange) run(ctx context.Context) (json.RawMessage, *Error) {
	// This also frees a write to a child that does not read.
	disarm := context.AfterFunc(ctx, x.child.kill)
	value, failure := x.converse(ctx)
	if !disarm() {
		cause := context.Cause(ctx)
		return nil, &Error{Message: cause.Error(), Line: x.line, Killed: true, cause: cause}
	}
	return value, failure
}

func (x *exchange) converse(ctx context.Context) (json.RawMessage, *Error) {
	next := order{Source: x.script.Source, Globals: x.script.Globals}
	for _, f := range x.script.Functions {
		next.Functions = append(next.Functions, f.Name)
	}
	for {
		r, failure := x.turn(next)
		if failure != nil {
			return nil, failure
		}
		switch r.Kind {
		case reportDone:
			return r.Value, nil
		case reportFailed:
			return nil, &Error{Message: r.Text, Line: r.Line}
		case reportTooLong:
			return nil, &Error{Message: x.tooLong(), Line: r.Line}
		}
		x.line = r.Line
		if x.calls++; x.calls > x.limits.Calls {
			return nil, x.killed(fmt.Sprintf("the script made more than %d calls", x.limits.Calls))
		}
		value, err := x.call(ctx, r.Text, r.Value)
		if ctx.Err() != nil {
			return nil, x.killed("the script was stopped")
		}
		if next = (order{Value: value}); err != nil {
			next = order{Error: new(err.Error())}
		}
	}
}

// turn sends an order, and waits until the script calls or ends.
func (x *exchange) turn(o order) (report, *Error) {
	o.Compute = max(x.limits.Compute-x.computed, 0)
	start := time.Now()
	defer func() { x.computed += time.Since(start) }()
	limit := time.AfterFunc(o.Compute+killGrace, x.child.kill)
	_ = x.child.orders.Encode(o) // a child that is gone closes its reports
	r, alive := <-x.child.reports
	for ; alive && r.Kind == reportLog; r, alive = <-x.child.reports {
		if x.script.Log != nil {
			x.script.Log(r.Text)
		}
	}
	switch {
	case !limit.Stop():
		return r, x.killed(x.tooLong())
	case !alive:
		return r, x.killed(x.child.obituary(x.limits.MemoryBytes))
	}
	return r, nil
}

func (x *exchange) killed(message string) *Error {
	return &Error{Message: message, Line: x.line, Killed: true}
}

func (x *exchange) tooLong() string {
	return fmt.Sprintf("the script computed for more than %s; look for a loop that does not end", x.limits.Compute)
}

func (x *exchange) call(ctx context.Context, name string, input json.RawMessage) (json.RawMessage, error) {
	switch name {
	case callSleep:
		return nil, sleep(ctx, input)
	case callList:
		list := []description{}
		for _, f := range x.script.Functions {
			list = append(list, description{Name: f.Name, Description: f.Description})
		}
		return json.Marshal(list)
	case callDescribe:
		if json.Unmarshal(input, &name) != nil {
			return nil, errors.New("describe takes the name of a function, as fns() gives it")
		}
		f, err := x.find(name)
		if err != nil {
			return nil, err
		}
		return json.Marshal(description{f.Name, f.Description, f.InputSchema})
	}
	f, err := x.find(name)
	if err != nil {
		return nil, err
	}
	value, err := f.Call(ctx, input)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", name, err)
	case len(value) > maxValueBytes:
		return nil, fmt.Errorf("%s ran, but its result is over %d MiB", name, maxValueBytes>>20)
	case len(value) > 0 && !json.Valid(value):
		return nil, fmt.Errorf("%s ran, but its result is not JSON", name)
	}
	return value, nil
}

type description struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"inputSchema,omitempty"`
}

func (x *exchange) find(name string) (Function, error) {
	table := x.script.Functions
	if i := slices.IndexFunc(table, func(f Function) bool { return f.Name == name }); i >= 0 {
		return table[i], nil
	}
	names := []string{}
	for _, f := range table {
		names = append(names, f.Name)
	}
	return Function{}, fmt.Errorf("this script has no function %.100q; it has [%s]", name, strings.Join(names, ", "))
}

func sleep(ctx context.Context, input json.RawMessage) error {
	const day = 24 * 60 * 60 * 1000
	var ms *float64
	if json.Unmarshal(input, &ms) != nil || ms == nil || *ms > day {
		return errors.New("sleep takes a number of milliseconds, up to a day")
	}
	select {
	case <-time.After(time.Duration(max(*ms, 0) * float64(time.Millisecond))):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
