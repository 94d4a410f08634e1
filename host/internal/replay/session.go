package replay

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"foundry/host/internal/plugin"
	"foundry/host/internal/run"
	"foundry/internal/rules"
	"foundry/sdk/api"
)

// session makes a source's calls against their steps.
type session struct {
	*player
	name string
	// guest is nil for a source that is not a module.
	guest *plugin.Replayer
}

func (s *session) Close() {
	if s.guest != nil {
		s.guest.Close()
	}
}

func (s *session) Call(ctx context.Context, call api.Call, host run.Host) (json.RawMessage, error) {
	if err := s.inside(ctx, call, host); err != nil {
		return nil, err
	}
	doing := newCall(s.name, call)
	step, err := s.take(Step{Call: doing}, func(step *Step) bool {
		c := step.Call
		return c != nil && c.Plugin == doing.Plugin && c.Kind == doing.Kind && c.Name == doing.Name
	})
	if err != nil {
		return nil, err
	}
	c := step.Call
	// What an assembly is offered is compared where the model is sent it.
	if c.Kind != api.KindAssemble {
		if err := s.compare(step, InInput, c.Input, doing.Input); err != nil {
			return nil, err
		}
	}
	if s.guest == nil || c.Answered {
		s.Close()
		for _, e := range c.Exchanges {
			guide(ctx, host, e.Op, e.Request)
		}
	} else if err := s.rerun(ctx, step, call, host); err != nil {
		return nil, s.stop(err)
	}
	c.Input = doing.Input
	s.thread.called(c)
	switch {
	case c.Crashed:
		for _, effect := range c.Effects {
			_ = host.Intend(ctx, effect) // a stage cannot fail
		}
		return nil, &run.Crash{Message: c.Error}
	case c.Error != "":
		return nil, errors.New(c.Error)
	}
	return json.RawMessage(c.Output), nil
}

// inside does again what a script did to the run during a call: it shows images, and calls other tools.
func (s *session) inside(ctx context.Context, call api.Call, host run.Host) error {
	for outer := run.ToolCallOf(host); outer != nil && s.ctx.Err() == nil; {
		switch next := s.peek(); {
		case next.Image != nil:
			s.at++
			if _, err := outer.Show(next.Image); err != nil {
				return s.stop(damaged(err))
			}
		case next.Nested != nil && next.Nested.Parent == call.Run.CallID:
			s.at++
			_, _ = outer.Repeat(ctx, next.Nested.Call) // its own steps compare how it ends
		default:
			return nil
		}
	}
	return context.Cause(s.ctx)
}

// rerun runs the plugin's code against the step's exchanges.
func (s *session) rerun(ctx context.Context, step *Step, call api.Call, host run.Host) error {
	c := step.Call
	tape := plugin.Tape{Call: call, Output: c.Output, Error: c.Error}
	if !c.Time.IsZero() {
		tape.Time = c.Time.UnixNano()
	}
	if in := c.Instance; in != nil {
		tape.Seed, tape.Born, tape.Mounts = in.Seed, in.Time.UnixNano(), in.Mounts
	}
	for _, e := range c.Exchanges {
		tape.Exchanges = append(tape.Exchanges, plugin.Exchange{Op: e.Op, Request: e.Request, Response: e.Response, Errno: e.Errno, Time: tape.Time + e.After})
	}
	tape, err := s.guest.Call(ctx, tape, func(i int, asked *plugin.Exchange) error {
		if err := s.judge(step, i, asked); err != nil {
			return err
		}
		guide(ctx, host, asked.Op, asked.Request)
		return nil
	})
	if err != nil {
		return err
	}
	type outcome struct {
		Output Body   `json:"output,omitempty"`
		Error  string `json:"error,omitempty"`
	}
	want, got := outcome{c.Output, c.Error}, outcome{tape.Output, tape.Error}
	if c.Kind == api.KindAssemble && c.Error+tape.Error == "" {
		return s.compareAssembly(step, tape.Output)
	}
	if err := s.compare(step, InResult, want, got); err != nil {
		return err
	}
	c.Output, c.Error, c.Crashed = tape.Output, tape.Error, c.Crashed && tape.Error != ""
	return nil
}

// compareAssembly names the part that differs, since a changed prompt first shows here.
func (s *session) compareAssembly(step *Step, output []byte) error {
	var want, got api.Assembly
	_, _ = json.Unmarshal(step.Call.Output, &want), json.Unmarshal(output, &got) // the engine refuses what is none
	err := cmp.Or(
		s.compare(step, InPrompt, Body(want.Prompt), Body(got.Prompt)),
		s.compare(step, InTools, want.Tools, got.Tools),
		s.compare(step, InResult, step.Call.Output, Body(output)),
	)
	if err == nil {
		step.Call.Output = output
	}
	return err
}

// noRequest stands in a diff for the side that asks nothing more.
const noRequest = "(no more requests)"

func (s *session) judge(step *Step, i int, asked *plugin.Exchange) error {
	show := func(op string, request []byte) string {
		if op == plugin.OpHostCall {
			return render(Body(request))
		}
		return op + " " + string(request)
	}
	if i < 0 {
		return s.diverge(step, InRequest, noRequest, show(asked.Op, asked.Request))
	}
	switch want := &step.Call.Exchanges[i]; {
	case asked == nil:
		return s.diverge(step, InRequest, show(want.Op, want.Request), noRequest)
	case want.Op == asked.Op && sameRequest(want.Request, asked.Request):
	case want.Op == asked.Op && s.Update && subject(want.Op, want.Request) == subject(asked.Op, asked.Request):
		s.updated, want.Request = s.updated+1, asked.Request
	default:
		return s.diverge(step, InRequest, show(want.Op, want.Request), show(asked.Op, asked.Request))
	}
	return nil
}

// sameRequest lets another SDK order a request's keys in another way.
func sameRequest(a, b []byte) bool {
	read := func(request []byte) (value any) {
		dec := json.NewDecoder(bytes.NewReader(request))
		if dec.UseNumber(); !json.Valid(request) || dec.Decode(&value) != nil {
			return request
		}
		return value
	}
	return bytes.Equal(a, b) || same(read(a), read(b))
}

// subject is the part of a request that its answer depends on. Only a write has any other.
func subject(op string, request []byte) string {
	var call api.HostCall
	if op == "write" {
		before, _, _ := strings.Cut(string(request), " sha256:")
		return before[:max(0, strings.LastIndexByte(before, ' '))]
	}
	if op == plugin.OpHostCall && json.Unmarshal(request, &call) == nil && (call.Op == api.OpEmit || call.Op == api.OpStateSet) {
		return strings.Join([]string{string(call.Op), string(call.Scope), call.Key}, " ")
	}
	return string(request)
}

func guidanceCall(op string, request []byte) (call api.HostCall, ok bool) {
	if op != plugin.OpHostCall || json.Unmarshal(request, &call) != nil {
		return call, false
	}
	_, ok = rules.Writes(call.Op)
	return call, ok
}

// guide passes a request on goals, facts or forms on to the run, whose later steps depend
// on it. The plugin gets the recorded answer.
func guide(ctx context.Context, host run.Host, op string, request []byte) {
	if call, ok := guidanceCall(op, request); ok {
		_, _ = host.Serve(ctx, call)
	}
}
