package sdktest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"foundry/internal/rules"
	"foundry/sdk/api"
)

// shelf holds goals, facts and forms in memory. The rules are the host's own.
type shelf struct {
	sync.Mutex
	books map[bookID]*rules.State
	// parts holds what each conversation's last assembly chose.
	parts map[string][]string
	// calling holds the keys of the effects whose hooks are in a call.
	calling map[string]bool
}

type bookID struct{ agent, scopeID string }

var errNoGuidance = &api.Error{Code: api.CodeInvalid, Message: "the agent in Host.Run declares no guidance"}

// declared returns the guidance of the run's agent, or nil.
func (h *Host) declared() *api.Guidance {
	for _, agent := range h.plugin.Manifest.Agents {
		if agent.Name == h.Run.Agent {
			return agent.Guidance
		}
	}
	return nil
}

// withBook calls f, under the lock, with the guidance of the host's run.
func (h *Host) withBook(by api.AuthorKind, f func(*rules.State, rules.Call) error) error {
	g := h.declared()
	if g == nil {
		return errNoGuidance
	}
	id := bookID{h.Run.Agent, h.Run.ConversationID}
	if g.Scope == api.ScopeInstance {
		id.scopeID = h.Run.InstanceID
	}
	h.shelf.Lock()
	defer h.shelf.Unlock()
	if h.shelf.books[id] == nil {
		h.shelf.books[id] = rules.New(g, validateValue)
	}
	parts, assembled := h.shelf.parts[h.Run.ConversationID]
	if !assembled {
		parts = rules.Parts(g)
	}
	return f(h.shelf.books[id], rules.Call{
		By: api.Author{Kind: by, At: time.Now().UTC()}, Conversation: h.Run.ConversationID, Parts: parts,
		Nonce: fmt.Sprint("effect-", h.journal.next()), Cause: h.Run.CallID,
	})
}

// guide answers an operation of plugin code.
func (s *session) guide(call api.HostCall, writes bool) (output any, refusal *api.Error) {
	switch {
	case s.kind == api.KindEvent:
		return nil, fail(api.CodeInvalid, "a subscriber is outside the run, and cannot reach goals, facts or forms")
	case writes && s.readOnly:
		return nil, fail(api.CodeDenied, "this call is read-only, so it cannot change goals, facts or forms")
	}
	err := s.host.withBook(api.ByPlugin, func(book *rules.State, c rules.Call) (err error) {
		output, err = book.Do(c, call.Op, call.Data)
		return err
	})
	refusal, _ = errors.AsType[*api.Error](err)
	return output, refusal
}

// CallHooks starts the program if need be, and calls the hooks that are owed, as the host
// does between a run's steps. It returns the errors of those that stay owed. The other
// methods do this by themselves, and only log the errors.
func (h *Host) CallHooks() error {
	var errs []error
	tried := map[string]bool{}
	for {
		var next *api.GuidanceHook
		if err := h.withBook(api.ByHost, func(book *rules.State, c rules.Call) error {
			book.Start(c)
			for _, due := range book.Due() {
				if key := due.Input.Key; due.Conversation == c.Conversation && !tried[key] && !h.shelf.calling[key] {
					next, tried[key], h.shelf.calling[key] = &due.Input, true, true
					break
				}
			}
			return nil
		}); err != nil || next == nil {
			return errors.Join(append(errs, err)...)
		}
		as := *h
		as.Run.CallID = next.Key
		output, failure := dispatch[json.RawMessage](&as, api.KindGuidance, h.Run.Agent, next, false)
		if err := h.withBook(api.ByPlugin, func(book *rules.State, c rules.Call) error {
			delete(h.shelf.calling, next.Key)
			return book.Settle(c, next.Key, output, failure)
		}); err != nil {
			errs = append(errs, fmt.Errorf("hook %s %s: %w", next.Hook, cmp.Or(next.Target, next.Form), err))
		}
	}
}

// tend is [Host.CallHooks] for an agent that may have no guidance.
func (h *Host) tend() {
	if h.declared() == nil {
		return
	}
	if err := h.CallHooks(); err != nil {
		h.t.Log(err)
	}
}

// begin starts the program, unless one is saved, and calls the hooks of that.
func (h *Host) begin() {
	started := false
	_ = h.withBook(api.ByHost, func(book *rules.State, c rules.Call) error { // an agent with no guidance has nothing to start
		before := len(book.History())
		book.Start(c)
		started = len(book.History()) > before
		return nil
	})
	if started {
		h.tend()
	}
}

// offered returns the plugin's tools and those of guidance, but for what the model would not be offered now.
func (h *Host) offered() []api.Tool {
	h.begin()
	tools := h.plugin.Manifest.Tools
	_ = h.withBook(api.ByModel, func(book *rules.State, c rules.Call) error { // with no guidance, they stay as they are
		own := slices.DeleteFunc(rules.Tools(h.declared()), func(t api.Tool) bool { return !book.Offers(c.Parts, t.Name) })
		tools = slices.DeleteFunc(slices.Concat(tools, own), func(t api.Tool) bool { return book.Hides(t.Name) })
		return nil
	})
	return tools
}

// use answers the model's call of a tool of guidance.
func (h *Host) use(tool api.Tool, input json.RawMessage) (result Result, err error) {
	var text func() string
	if err := h.withBook(api.ByModel, func(book *rules.State, c rules.Call) error {
		text, err = book.Use(c, tool.Name, cmp.Or(h.Run.CallID, fmt.Sprint("call-", h.journal.next())), input)
		return err
	}); err != nil {
		return result, err
	}
	if !tool.ReadOnly {
		h.tend()
	}
	h.shelf.Lock()
	defer h.shelf.Unlock()
	return Result{Content: api.Text(text())}, nil
}

// look reads the guidance of an agent that must have some.
func (h *Host) look(f func(*rules.State, rules.Call)) {
	h.t.Helper()
	h.begin()
	if err := h.withBook(api.ByPreparer, func(book *rules.State, c rules.Call) error {
		f(book, c)
		return nil
	}); err != nil {
		h.t.Fatal(err)
	}
}

// Status returns the lines on goals, facts and forms that the model would be given now.
func (h *Host) Status() (lines string) {
	h.t.Helper()
	h.look(func(book *rules.State, c rules.Call) { lines = book.Status(c.Parts) })
	return lines
}

// Guidance returns the counts and states that events and the inspector would show.
func (h *Host) Guidance() (summary api.GuidanceSummary) {
	h.t.Helper()
	h.look(func(book *rules.State, _ rules.Call) { summary = book.Summary() })
	return summary
}

// Prepare takes a reply as the preparer's, and returns an error that says why each refused claim was:
//
//	{"claims": [{"item": "KEY", "fact": {"id": "f1", "revision": 1}}, {"form": "NAME", "field": "ID", "value": 3, "fact": ...}]}
//
// It also fails if the preparer would not be asked, since no new fact meets the rule of anything open.
func (h *Host) Prepare(reply string) error {
	h.t.Helper()
	proposals, err := rules.ReadProposals(reply)
	if err != nil {
		return err
	}
	h.look(func(book *rules.State, c rules.Call) {
		p := book.Preparation(c.Parts)
		if p == nil {
			err = errors.New("the preparer would not be asked: no fact that it has yet to see meets the rule of anything open")
			return
		}
		book.Propose(c, p, proposals)
		history := book.History()
		for _, reason := range history[len(history)-1].Prepared.Refused {
			err = errors.Join(err, errors.New(reason))
		}
	})
	h.tend()
	return err
}

// checkGuidance ends the test if the host would not load a declaration.
func (h *Host) checkGuidance() {
	h.t.Helper()
	for _, agent := range h.plugin.Manifest.Agents {
		if agent.Guidance == nil {
			continue
		}
		if err := rules.Check(agent.Guidance, func(json.RawMessage) error { return nil }); err != nil {
			h.t.Fatalf("the guidance of agent %q is not valid: %v", agent.Name, err)
		}
	}
}
