package scripting

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"
)

//go:embed prelude.js
var prelude string

const (
	maxCallDepth    = 5000
	maxMessageBytes = 16 << 10
	tooDeep         = "the script nested or recursed too deeply"
)

// machine is the child's side: the engine, and the script that is in it.
type machine struct {
	vm      *goja.Runtime
	orders  <-chan order
	reports *json.Encoder
	// helpers is what the prelude returned.
	helpers   *goja.Object
	errorType goja.Value

	scripts  int
	name     string // of the running script, as stack frames give it
	limit    *time.Timer
	logged   int
	rejected []*goja.Promise // and not handled
}

func newMachine(orders <-chan order, reports *json.Encoder) (*machine, error) {
	m := &machine{vm: goja.New(), orders: orders, reports: reports}
	m.errorType = m.vm.Get("Error")
	m.vm.SetMaxCallStackSize(maxCallDepth)
	m.vm.SetParserOptions(parser.WithDisableSourceMaps)
	m.vm.SetPromiseRejectionTracker(func(p *goja.Promise, operation goja.PromiseRejectionOperation) {
		if operation == goja.PromiseRejectionReject {
			m.rejected = append(m.rejected, p)
		} else {
			m.rejected = slices.DeleteFunc(m.rejected, func(other *goja.Promise) bool { return other == p })
		}
	})
	setUp, err := m.vm.RunScript("prelude", prelude)
	if err != nil {
		return nil, err
	}
	helpers, err := m.apply(setUp, m.call, m.log)
	if err != nil {
		return nil, err
	}
	m.helpers = helpers.ToObject(m.vm)
	return m, nil
}

func (m *machine) apply(function goja.Value, args ...any) (goja.Value, error) {
	values := make([]goja.Value, len(args))
	for i, arg := range args {
		values[i] = m.vm.ToValue(arg)
	}
	call, _ := goja.AssertFunction(function)
	return call(goja.Undefined(), values...)
}

func (m *machine) help(name string, args ...any) (goja.Value, error) {
	return m.apply(m.helpers.Get(name), args...)
}

func (m *machine) send(r report) {
	if m.reports.Encode(r) != nil {
		os.Exit(0) // the parent has gone
	}
}

// run returns the last report of a script.
func (m *machine) run(o order) report {
	m.scripts++
	m.name, m.logged, m.rejected = "script-"+strconv.Itoa(m.scripts), 0, nil
	m.vm.ClearInterrupt()
	m.limit = time.AfterFunc(o.Compute, func() { m.vm.Interrupt(reportTooLong) })
	r := m.evaluate(o)
	m.limit.Stop()
	m.vm.ClearInterrupt()
	_, _ = m.help("end") // fails only for a script that has broken its own built-ins
	r.Line = min(r.Line, strings.Count(strings.TrimRight(o.Source, "\r\n"), "\n")+1)
	r.Text = r.Text[:min(len(r.Text), maxMessageBytes)]
	return r
}

func (m *machine) evaluate(o order) report {
	program, err := compile(m.name, o.Source)
	if err != nil {
		return m.failure(err)
	}
	names, _ := json.Marshal(o.Functions) // both were decoded from JSON
	globals, _ := json.Marshal(o.Globals)
	if _, err := m.help("begin", string(names), string(globals)); err != nil {
		return m.failure(err)
	}
	value, err := m.vm.RunProgram(program)
	if err == nil {
		value, err = m.apply(value, m.helpers.Get("keep"))
	}
	if err != nil {
		return m.failure(err)
	}
	return m.settle(value)
}

// settle runs the timers that a script has left, and reports its value.
func (m *machine) settle(value goja.Value) report {
	promise := asPromise(value)
	for promise == nil || promise.State() != goja.PromiseStateRejected {
		ticked, err := m.help("tick")
		if err != nil {
			return m.failure(err)
		}
		if !ticked.ToBoolean() {
			break
		}
	}
	switch {
	case promise != nil && promise.State() == goja.PromiseStateRejected:
		return m.thrown(promise.Result())
	case len(m.rejected) > 0:
		return m.thrown(m.rejected[0].Result())
	case promise != nil && promise.State() == goja.PromiseStatePending:
		return report{Kind: reportFailed, Text: "the script awaits a promise that nothing will settle"}
	case promise != nil:
		value = promise.Result()
	}
	encoded, err := m.help("encode", value)
	if err != nil {
		r := m.failure(err)
		r.Text = "the script's value cannot be JSON: " + r.Text
		return r
	}
	text := encoded.String()
	if len(text) > maxValueBytes {
		return report{Kind: reportFailed, Text: fmt.Sprintf("the script's value is over %d MiB", maxValueBytes>>20)}
	}
	return report{Kind: reportDone, Value: json.RawMessage(text)}
}

func asPromise(value goja.Value) *goja.Promise {
	// Exporting any other object would copy all of it.
	if object, ok := value.(*goja.Object); ok && object.ExportType() == reflect.TypeFor[*goja.Promise]() {
		return object.Export().(*goja.Promise)
	}
	return nil
}

func (m *machine) failure(err error) report {
	if e, ok := errors.AsType[*goja.InterruptedError](err); ok {
		return report{Kind: reportTooLong, Line: m.lineIn(e.Stack())}
	}
	if e, ok := errors.AsType[*goja.StackOverflowError](err); ok {
		return report{Kind: reportFailed, Text: tooDeep, Line: m.lineIn(e.Stack())}
	}
	if e, ok := errors.AsType[*goja.CompilerSyntaxError](err); ok && e.File != nil {
		return report{Kind: reportFailed, Text: "SyntaxError: " + e.Message, Line: e.File.Position(e.Offset).Line}
	}
	if e, ok := errors.AsType[*goja.Exception](err); ok {
		r := m.thrown(e.Value())
		if r.Line == 0 {
			r.Line = m.lineIn(e.Stack())
		}
		return r
	}
	return report{Kind: reportFailed, Text: err.Error()}
}

// thrown reports a value that nothing caught, at the line where it was made.
func (m *machine) thrown(value goja.Value) report {
	r := report{Kind: reportFailed, Text: "a value that cannot be shown was thrown"}
	if text, err := m.help("show", value); err == nil {
		r.Text = strings.TrimPrefix(text.String(), "Error: ")
	}
	if stack, err := m.help("stack", value); err == nil {
		if frame := regexp.MustCompile(`\b` + m.name + `:(\d+):`).FindStringSubmatch(stack.String()); frame != nil {
			r.Line, _ = strconv.Atoi(frame[1])
		}
	}
	return r
}

// lineIn returns the innermost line of a stack that is in the running script.
func (m *machine) lineIn(stack []goja.StackFrame) int {
	for _, frame := range stack {
		if frame.SrcName() == m.name {
			return frame.Position().Line
		}
	}
	return 0
}

// call asks the parent to run a function. The script's clock stops meanwhile.
func (m *machine) call(name, input string) string {
	if len(input) > maxValueBytes {
		m.throw(fmt.Sprintf("%s: its argument is over %d MiB", name, maxValueBytes>>20))
	}
	m.limit.Stop()
	m.send(report{Kind: reportCall, Text: name, Value: json.RawMessage(input), Line: m.lineIn(m.vm.CaptureCallStack(32, nil))})
	answer := <-m.orders
	m.limit.Reset(answer.Compute)
	if answer.Error != nil {
		m.throw(*answer.Error)
	}
	return string(answer.Value)
}

func (m *machine) throw(message string) {
	exception, err := m.vm.New(m.errorType, m.vm.ToValue(message))
	if err != nil {
		panic(err)
	}
	panic(exception) // which goja turns into a throw
}

func (m *machine) log(line string) {
	if m.logged > maxLogBytes {
		return
	}
	room := maxLogBytes - m.logged
	if m.logged += len(line) + 1; m.logged > maxLogBytes {
		line = line[:min(len(line), room)] + fmt.Sprintf("[The log is cut at %d MiB.]", maxLogBytes>>20)
	}
	m.send(report{Kind: reportLog, Text: line})
}
