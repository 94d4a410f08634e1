package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"foundry/host/internal/app"
	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/host/internal/terminal"
	"foundry/host/internal/workflow"
	"foundry/sdk/api"
)

type viewOptions struct {
	chat bool
	// direct is for a call with no model, where only the result is of interest.
	direct bool
	// operations shows the steps of such a call's scripts too.
	operations bool
	// structured is for an answer that is checked JSON, which is printed once it has passed.
	structured bool
	// after is the cursor of a run that is taken up again.
	after int64
}

// view shows one run from the journal: the answer on standard output, and
// progress on standard error.
type view struct {
	*cli
	viewOptions
	app *app.App
	run run.Run
	// streams is set when the answer goes to a terminal. A pipe gets it whole, once
	// it is known to be the answer, since text cannot be taken back from a pipe.
	// So does a terminal when the config redacts events, since the answer is not one.
	streams bool

	mu       sync.Mutex
	cursor   event.Query
	midLine  bool
	streamed bool
	speaker  string
	last     *api.Event
	lastCall event.Tool
}

func newView(c *cli, a *app.App, r run.Run, opts viewOptions) *view {
	return &view{
		cli: c, viewOptions: opts, app: a, run: r, cursor: event.Query{RootRunID: r.ID, After: opts.after},
		streams: terminal.Is(c.stdout.file) && !opts.direct && !opts.structured && !a.Redactor.Active(),
	}
}

// follow shows events until the returned function, which shows the last of them, is called.
func (v *view) follow() (stop func()) {
	done := make(chan struct{})
	var wg sync.WaitGroup
	wg.Go(func() {
		for {
			changed := v.app.Store.Changed()
			v.hold(func() {})
			select {
			case <-changed:
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		wg.Wait()
		v.hold(v.endLine)
	}
}

// hold shows what has been committed, and then runs f with the terminal to itself.
func (v *view) hold(f func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	_ = event.CatchUp(context.Background(), v.app.Store, &v.cursor, v.take) // a store that cannot be read fails the run itself
	f()
}

// take holds the run's last event back, since subscribers may add events after it.
func (v *view) take(e api.Event) {
	switch {
	case e.RunID != v.run.ID:
		v.showSubagent(e)
	case event.Settles(e):
		v.last = &e
	default:
		v.show(e)
	}
}

// finish shows the run's last event.
func (v *view) finish(r run.Run) {
	v.run = r
	if v.last != nil && v.json {
		v.show(withSummary(context.Background(), v.app, *v.last))
	} else if v.last != nil {
		v.show(*v.last)
	}
}

func data[T any](e api.Event) T {
	var value T
	_ = json.Unmarshal(e.Data, &value) // the host wrote it from this type
	return value
}

func (v *view) show(e api.Event) {
	if v.json {
		v.printJSON(e)
		return
	}
	switch e.Category {
	case "model":
		v.showModel(e, data[event.Model](e))
	case "tool":
		v.showTool(e, data[event.Tool](e))
	case "operation":
		v.showOperation(e)
	case "run":
		v.showRun(e)
	default:
		v.showAside(e)
	}
}

// showSubagent shows what a subagent does, behind its name, and none of its text.
// With --json its events are left to foundry show, so that one run ends the output.
func (v *view) showSubagent(e api.Event) {
	if v.json || e.Category == "run" || e.Type == event.ModelDelta || e.Type == event.ModelCompleted {
		return
	}
	v.speaker = "  " + e.Agent + ": "
	v.show(e)
	v.speaker = ""
}

func (v *view) showModel(e api.Event, m event.Model) {
	switch {
	case e.Type == event.ModelDelta && v.streams:
		fmt.Fprint(v.stdout, terminal.Text(m.Text))
		v.streamed = true
		v.midLine = !strings.HasSuffix(m.Text, "\n")
	case e.Type == event.ModelCompleted && !v.streams && len(m.Tools) > 0 && m.Text != "":
		v.block(dim, "", m.Text)
	case e.Type == event.ModelCompleted:
		v.endLine()
	case e.Type == event.ModelRetry:
		v.block(yellow, "! ", fmt.Sprintf("Attempt %d failed, and its text is discarded: %s", m.Attempt, m.Error))
	case e.Type == event.ModelFallback:
		v.block(yellow, "! ", fmt.Sprintf("%s takes over, and any text so far is discarded: %s", m.Model, m.Error))
	case e.Type == event.ModelWarning:
		v.block(yellow, "! ", m.Message)
	}
}

func (v *view) showTool(e api.Event, t event.Tool) {
	if v.direct {
		v.lastCall = t
		return
	}
	if t.Input != nil {
		v.line(cyan, "→ "+t.Tool+" "+string(t.Input))
	}
	switch e.Type {
	case event.ToolCompleted:
		v.line(dim, "← "+*t.Output+strings.Repeat(" [image]", t.Images))
	case event.ToolFailed:
		v.block(red, "✗ ", clipLines(t.Error, 10))
		v.printStack(t.Stack)
	}
}

// showOperation shows a step of a script.
func (v *view) showOperation(e api.Event) {
	if v.direct && !v.operations {
		return
	}
	switch o := data[event.Operation](e); e.Type {
	case event.OperationStarted:
		v.line(dim, "  · "+o.Name+" "+string(o.Input))
	case event.OperationFailed:
		v.line(dim, "    ✗ "+o.Error)
	}
}

func (v *view) showAside(e api.Event) {
	switch e.Type {
	case event.LogWritten:
		if l := data[event.LogLine](e); l.Plugin == workflow.PluginName {
			v.block(dim, "  ", l.Message)
		} else if l.Level != "debug" {
			v.block(dim, "  ", fmt.Sprintf("[%s %s] %s", l.Plugin, l.Level, l.Message))
		}
	case event.GrantDenied:
		v.block(yellow, "! ", data[event.Denial](e).Message)
	case event.ContextSkipped:
		v.showFailure("The context provider %s of plugin %s failed, and was skipped: %s", e)
	case event.SubscriberFailed:
		v.showFailure("The subscriber %s of plugin %s failed, and was skipped: %s", e)
	case event.PolicyFailed:
		v.showFailure("The policy %s of plugin %s failed: %s", e)
	case event.ContextCompacted:
		c := data[event.Compaction](e)
		v.line(dim, fmt.Sprintf("Summarised the first %d messages: about %d tokens, from %d.", c.Messages, c.TokensAfter, c.TokensBefore))
	case event.OutputRejected:
		v.block(yellow, "! ", "The answer does not fit the schema, so the model tries again: "+data[event.Model](e).Error)
	case event.SkillLoaded:
		v.line(dim, "Loaded the skill "+data[event.Hook](e).Name+".")
	}
}

func (v *view) showFailure(format string, e api.Event) {
	f := data[event.Failure](e)
	v.block(yellow, "! ", fmt.Sprintf(format, f.Name, f.Plugin, clipLines(f.Error, 10)))
	v.printStack(f.Stack)
}

func (v *view) showRun(e api.Event) {
	switch outcome := data[event.Outcome](e); e.Type {
	case event.RunAssembled:
		v.streams = v.streams && !data[event.Assembled](e).Structured
	case event.RunCompleted:
		if text := terminal.Text(v.run.Output); !v.streamed && text != "" {
			fmt.Fprintln(v.stdout, strings.TrimSuffix(text, "\n"))
		}
		if v.lastCall.Images > 0 {
			v.note("The result also holds %d image(s), which are not shown.", v.lastCall.Images)
		}
	case event.RunFailed:
		fmt.Fprintln(v.stderr, "foundry:", terminal.Text(outcome.Error))
		v.printStack(outcome.Stack + v.lastCall.Stack)
	case event.RunCancelled:
		v.note("Stopped.")
	case event.RunWaiting:
		a := data[event.Approval](e)
		v.printApproval(a.Tool, a.Plugin, a.Message, a.Input)
		where := v.journalFlags()
		fmt.Fprintf(v.stderr, "Run %s waits. Go on with one of:\n  foundry approve %s%s\n  foundry deny %[2]s%[3]s\n", e.RunID, a.ApprovalID, where)
	}
}

func (v *view) endLine() {
	if v.midLine {
		fmt.Fprintln(v.stdout)
		v.midLine = false
	}
}

// line prints progress, cut to the terminal's width.
func (v *view) line(style, text string) {
	v.endLine()
	fmt.Fprintln(v.stderr, v.paint(style, v.speaker+terminal.Line(text, max(20, terminal.Width(v.stderr)-1-len(v.speaker)))))
}

// block prints progress in full, behind a mark.
func (v *view) block(style, mark, text string) {
	v.endLine()
	fmt.Fprintln(v.stderr, v.paint(style, v.speaker+mark+strings.TrimPrefix(terminal.Indent(text, "  "), "  ")))
}
