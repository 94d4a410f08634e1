package workflow

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/grant"
	"foundry/host/internal/run"
	"foundry/scripting"
	"foundry/sdk/api"
)

// Limits on what one script adds to its result and to the journal.
const (
	maxLogBytes      = 16 << 10
	maxLogEvents     = 1000
	maxFailureBytes  = 4 << 10
	maxListedEffects = 40
)

// evidenceTimeout bounds the screenshot of a failure.
const evidenceTimeout = 10 * time.Second

// Session is one run's use of a grant. Its scripts share their variables. It is for
// one goroutine at a time.
type Session struct {
	manager     *Manager
	grant       *Grant
	interpreter *scripting.Interpreter
	hasRun      bool // a script, whose variables a later one may use
	// clock belongs to the call with this id, since a plugin may run many scripts in one.
	callID string
	clock  clock
}

// Open returns a session, which starts nothing until its first script.
func (m *Manager) Open(g *Grant) *Session {
	return &Session{manager: m, grant: g, interpreter: scripting.New(m.limits.Limits)}
}

// Close ends the interpreter. Browsers and sandboxes stay for the conversation's next run.
func (s *Session) Close() { s.interpreter.Close() }

// script is one script as it runs.
type script struct {
	scope    *scope
	host     *run.ToolCall
	origin   event.Origin
	scrubber *grant.Scrubber
	clock    *clock

	effects []string
	lines   int
	logged  strings.Builder
}

// outcome is what a script leaves, whether or not it failed.
type outcome struct {
	value json.RawMessage
	// failure has the line, and the effects that had happened.
	failure string
	blocked string
	log     string
}

// RunScript runs a plugin's script with all that the plugin is granted. An *api.Error
// is for the plugin to see.
func (s *Session) RunScript(ctx context.Context, r api.Run, host run.Host, req api.Script) (json.RawMessage, error) {
	out, err := s.run(ctx, r, host, req, s.grantedFunctions)
	if err == nil && out.failure != "" {
		err = &api.Error{Code: api.CodeFailed, Message: joinLines(out.failure, out.blocked)}
	}
	return out.value, err
}

func (s *Session) grantedKits() (kits []*kit) {
	if s.grant.Browser != nil {
		kits = append(kits, &browserKit)
	}
	if s.grant.Sandbox != nil {
		kits = append(kits, &sandboxKit)
	}
	return kits
}

func (s *Session) grantedFunctions(sc *script) []scripting.Function {
	return sc.functions(s.grantedKits())
}

// run returns an error only if the script did not begin, or its run has ended.
func (s *Session) run(parent context.Context, r api.Run, host run.Host, req api.Script, table func(*script) []scripting.Function) (outcome, error) {
	toolCall := run.ToolCallOf(host)
	if toolCall == nil || host.ReadOnly() {
		return outcome{}, &api.Error{Code: api.CodeDenied, Message: "only a tool that is not read-only can run a script"}
	}
	sc := &script{
		scope: s.manager.enter(s.grant, r.ConversationID, r.Owner), host: toolCall, clock: &s.clock,
		origin: event.Origin{Plugin: toolCall.Plugin(), CallID: r.CallID}, scrubber: s.grant.Network.FullScrubber(),
	}
	defer s.manager.leave(sc.scope)
	ctx, stop := s.startClock(parent, r.CallID)
	if len(req.Args) == 0 {
		req.Args = json.RawMessage("{}")
	}
	functions := table(sc)
	value, err := s.interpreter.Run(ctx, scripting.Script{
		Source: req.Source, Functions: functions, Globals: map[string]json.RawMessage{"args": req.Args}, Log: sc.log,
	})
	stop()
	if cause := context.Cause(parent); cause != nil {
		return outcome{}, cause
	}
	out := outcome{value: sc.scrubber.JSON(value)}
	if err != nil {
		out.failure = sc.scrubber.String(s.describeFailure(err, req.Source, functions)) + sc.describeEffects()
		sc.keepEvidence(parent, s.grantedKits())
	}
	s.hasRun = true
	out.blocked, out.log = sc.reportRefusals(), sc.logged.String()
	return out, nil
}

func (s *Session) startClock(parent context.Context, callID string) (ctx context.Context, stop func()) {
	limit := s.manager.limits.Timeout
	if s.callID != callID {
		s.callID, s.clock.left = callID, limit
	}
	ctx, cancel := context.WithCancelCause(parent)
	s.clock.expire = func() {
		cancel(fmt.Errorf("the script took longer than %s; do less in one, or raise --call-timeout, or timeout under [scripts] in foundry.toml", limit))
	}
	s.clock.start()
	return ctx, func() {
		s.clock.pause()
		cancel(nil)
	}
}

func (s *Session) describeFailure(err error, source string, functions []scripting.Function) string {
	failure, ok := errors.AsType[*scripting.Error](err)
	if !ok {
		return err.Error()
	}
	where, quoted := "", ""
	if lines := strings.Split(source, "\n"); failure.Line > 0 && failure.Line <= len(lines) {
		where, quoted = fmt.Sprintf(" at line %d", failure.Line), fmt.Sprintf("  %d | %s", failure.Line, clip(strings.TrimSpace(lines[failure.Line-1]), 200))
		if failure.Killed {
			where = fmt.Sprintf(" at or after line %d", failure.Line)
		}
	}
	text := joinLines(fmt.Sprintf("The script failed%s: %s", where, clip(failure.Message, maxFailureBytes)), quoted, s.hint(failure.Message, functions))
	if failure.Killed && !s.grant.Direct {
		text += "\nThe variables of earlier scripts are gone."
	}
	return text
}

// hint explains a name that the script has taken for a function of its table.
func (s *Session) hint(message string, functions []scripting.Function) string {
	for _, group := range []string{"browser", "sandbox"} {
		if message == "ReferenceError: "+group+" is not defined" && s.grant.Direct {
			return "Pass --" + group + " to give the script one."
		}
	}
	missing := strings.Contains(message, "has no member") || strings.HasPrefix(message, "ReferenceError")
	if !missing || len(functions) == 0 {
		return ""
	}
	var names []string
	for _, f := range functions {
		names = append(names, f.Name)
	}
	text := clip("Besides JavaScript's own, its functions are "+strings.Join(names, ", ")+".", 1000)
	if strings.HasPrefix(message, "ReferenceError") && !s.hasRun && !s.grant.Direct {
		text += " Variables from before the user's last message, or a wait for approval, are gone. Browsers and sandboxes stay."
	}
	return text
}

// doubt marks the effects from an index on as those of a call that failed.
func (s *script) doubt(from int) {
	for i := from; i < len(s.effects); i++ {
		s.effects[i] += " (failed, and may have happened in part)"
	}
}

func (s *script) describeEffects() string {
	if len(s.effects) == 0 {
		return "\nIt had no effects."
	}
	text, listed := "\nIts effects so far, which stay:", s.effects[max(0, len(s.effects)-maxListedEffects):]
	if earlier := len(s.effects) - len(listed); earlier > 0 {
		text += fmt.Sprintf("\n- %d earlier ones", earlier)
	}
	return text + "\n- " + strings.Join(listed, "\n- ")
}

// keepEvidence saves the state of a failure where the user has asked for files.
func (s *script) keepEvidence(ctx context.Context, kits []*kit) {
	ctx, cancel := context.WithTimeout(ctx, evidenceTimeout)
	defer cancel()
	for _, k := range kits {
		if k.onFailure != nil && s.scope.Out != "" {
			_, _ = s.perform(ctx, operation{name: "failure.screenshot", perform: func(ctx context.Context, c *call, _ json.RawMessage) (any, error) {
				k.onFailure(ctx, c)
				return nil, nil
			}}, json.RawMessage("{}"), "failure")
		}
	}
}

// reportRefusals journals what has been blocked since the last script, and returns the text.
func (s *script) reportRefusals() string {
	refusals := s.scope.browserNet.unlisted()
	if len(refusals) == 0 {
		return ""
	}
	text := s.scrubber.String(describeRefusals(refusals, s.scope.Remedy))
	target := clip(s.scrubber.String(refusals[0].Target), 500)
	s.host.Note(event.New(event.GrantDenied, event.Denial{Origin: s.origin, Kind: refusals[0].Kind, Target: target, Message: text}))
	return text
}

func (s *script) log(line string) {
	line = clip(s.scrubber.String(line), maxLogBytes)
	if s.lines++; s.lines <= maxLogEvents {
		s.host.Note(event.New(event.LogWritten, event.LogLine{Origin: s.origin, Level: "info", Message: line}))
	}
	if s.logged.Len() <= maxLogBytes {
		s.logged.WriteString(line + "\n")
	}
}

func joinLines(parts ...string) string {
	var lines []string
	for _, part := range parts {
		if part != "" {
			lines = append(lines, part)
		}
	}
	return strings.Join(lines, "\n")
}
