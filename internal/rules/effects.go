package rules

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"foundry/sdk/api"
)

const (
	// maxAttempts is how often a hook may return an error before it is given up.
	maxAttempts = 20
	// maxFailed bounds the failed effects that are listed, and so can be retried.
	maxFailed = 100
	maxHidden = 1000
	// maxPending stops further writes while so many effects are owed.
	maxPending = 500
)

type effect struct {
	api.Effect
	conversation string
	round, depth int
	blocking     bool
	// input is how things stood at the position taken. Until it is fixed, it follows the changes.
	input *api.GuidanceHook
	taken int
	fixed bool
}

func (e *effect) id() hookID { return hookID{e.Hook, e.Form, e.Target} }

// Settlement is how one attempt at an effect ended.
type Settlement struct {
	api.Effect
	// Error leaves the effect owed, unless it is Final.
	Error string `json:"error,omitempty"`
	Final bool   `json:"final,omitempty"`
	// Problem is the hook's own verdict.
	Problem   string   `json:"problem,omitempty"`
	HideTools []string `json:"hideTools,omitempty"`
	ShowTools []string `json:"showTools,omitempty"`
}

// Due is a hook that can be called now.
type Due struct {
	Conversation string
	Input        api.GuidanceHook
}

// heads returns the effects that wait for no other. Those of one form, or of the
// goals, stand in one line for each conversation.
func (s *State) heads() (heads []*effect) {
	for _, e := range s.pending {
		if !slices.ContainsFunc(heads, func(h *effect) bool { return h.Form == e.Form && h.conversation == e.conversation }) {
			heads = append(heads, e)
		}
	}
	return heads
}

// Due lists the hooks that can be called now, oldest first.
func (s *State) Due() (due []Due) {
	for _, e := range s.heads() {
		input := *e.input
		input.Effect = e.Effect
		due = append(due, Due{e.conversation, input})
	}
	return due
}

// takeInputs fixes what each hook will be given, so that every attempt gets the same.
// A hook sees the patches of those before it, but never the answers of a later round, nor
// any for which its condition is false. The last one has waited for the others already.
func (s *State) takeInputs() {
	heads, inputs := s.heads(), map[string]*api.GuidanceHook{}
	for _, e := range s.pending {
		if f := s.forms[e.Form]; e.fixed || f != nil && (f.round != e.round || s.met[e.id()] == "") {
			e.fixed = true
			continue
		}
		e.taken, e.fixed = len(s.history), e.Hook == api.HookFormCompleted || slices.Contains(heads, e)
		if inputs[e.Form] == nil {
			inputs[e.Form] = s.inputFor(e.Form)
		}
		e.input = inputs[e.Form]
	}
}

// inputFor returns what a hook of a form is given, or for "" one of the goals.
func (s *State) inputFor(form string) *api.GuidanceHook {
	if form == "" {
		return &api.GuidanceHook{Program: s.goals.program, Goals: new(s.Goals())}
	}
	v := s.view(form)
	input := &api.GuidanceHook{Round: v.round, Answers: maps.Clone(v.values)}
	maps.DeleteFunc(input.Answers, func(id string, _ json.RawMessage) bool {
		applies, declared := v.applies[id]
		return declared && !applies
	})
	return input
}

// Hides reports whether a hook of the goals has taken a tool away. That holds in a run
// that leaves the goals out too, so that leaving them out gives the model nothing.
func (s *State) Hides(tool string) bool { return s.hidden[tool] }

func indexOfEffect(effects []*effect, key string) int {
	return slices.IndexFunc(effects, func(e *effect) bool { return e.Key == key })
}

func (s *State) depthOf(key string) int {
	if i := indexOfEffect(s.pending, key); i >= 0 {
		return s.pending[i].depth
	}
	return 0
}

func (s *State) applySettlement(e *Entry) {
	if i := indexOfEffect(s.failed, e.Retried); i >= 0 {
		owed := s.failed[i]
		owed.Attempts, owed.depth, owed.conversation = 0, 0, e.Conversation
		s.pending, s.failed = append(s.pending, owed), slices.Delete(s.failed, i, i+1)
		s.report(owed, "")
	}
	settled := e.Settled
	if settled == nil {
		return
	}
	i := indexOfEffect(s.pending, settled.Key)
	owed := s.pending[i]
	if owed.Attempts = settled.Attempts; settled.Error != "" && !settled.Final {
		return
	}
	if s.pending = slices.Delete(s.pending, i, i+1); settled.Final {
		s.giveUp(owed)
		return
	}
	s.report(owed, settled.Problem)
	for _, tool := range settled.HideTools {
		s.hidden[tool] = true
	}
	for _, tool := range settled.ShowTools {
		delete(s.hidden, tool)
	}
}

func (s *State) giveUp(e *effect) {
	if e.input == nil {
		e.input, e.taken, e.fixed = s.inputFor(e.Form), len(s.history), true
	}
	s.failed = append(s.failed[max(0, len(s.failed)-maxFailed+1):], e)
	s.report(e, fmt.Sprintf("The hook %s could not be run. Tell the user; to answer again tries it again.", strings.TrimSpace(string(e.Hook)+" "+e.Target)))
}

// report sets or clears a hook's problem, unless the form has moved on from what the hook saw.
func (s *State) report(e *effect, problem string) {
	f := s.forms[e.Form]
	superseded := slices.ContainsFunc(s.pending, func(later *effect) bool { return later != e && later.id() == e.id() })
	switch {
	case f == nil || f.round != e.round || superseded || s.met[e.id()] == "":
	case problem == "":
		delete(f.problems, e.id())
	default:
		f.problems[e.id()] = problem
	}
}

// Settle notes how a call of a hook ended: with an output, or with a failure. An output
// that cannot be applied is a failure too, and is returned as one. An effect that is no
// longer owed is left alone.
func (s *State) Settle(c Call, key string, output json.RawMessage, failure error) error {
	i := indexOfEffect(s.pending, key)
	if i < 0 {
		return nil
	}
	owed := s.pending[i]
	c.Cause = key
	var e *Entry
	if failure == nil {
		e, failure = s.outcome(c, owed, output)
	}
	if failure != nil {
		message := failure.Error()
		e = &Entry{Settled: &Settlement{Effect: owed.Effect, Error: cmp.Or(strings.ToValidUTF8(message[:min(len(message), maxTextBytes)], ""), "failed")}}
		e.Settled.Attempts++
		e.Settled.Final = e.Settled.Attempts >= maxAttempts
	}
	// The form may have waited for this hook to be out of the way.
	if f := s.forms[owed.Form]; f != nil && e.Form == nil && (failure == nil || e.Settled.Final) {
		e.Form = &FormChange{Name: owed.Form, Jump: f.jump}
	}
	e.Op, e.Bytes = OpSettle, len(encode(e))
	s.commit(c, e)
	return failure
}

func (s *State) outcome(c Call, owed *effect, output json.RawMessage) (*Entry, error) {
	out, err := decode[api.GuidanceOutcome](output)
	if err := cmp.Or(err, checkText("its failure", out.Fail), checkText("its reason", out.End)); err != nil {
		return nil, fmt.Errorf("the hook's output cannot be used: %w", err)
	}
	e := &Entry{Settled: &Settlement{Effect: owed.Effect, Problem: out.Fail}}
	if owed.Form == "" {
		if len(s.hidden)+len(out.HideTools) > maxHidden {
			return nil, fmt.Errorf("hooks may hide at most %d tools", maxHidden)
		}
		e.Settled.HideTools, e.Settled.ShowTools = out.HideTools, out.ShowTools
		return e, nil
	}
	v := s.view(owed.Form)
	if v.round != owed.round || v.abandoned || v.outdated() {
		return e, nil
	}
	patch, err := v.checkAnswers(c, out.Patch, true)
	if err != nil {
		return nil, fmt.Errorf("the hook's patch was refused: %w", err)
	}
	var steps []string
	for _, step := range v.def.Steps {
		steps = append(steps, step.ID)
	}
	if out.Jump != "" && !slices.Contains(steps, out.Jump) {
		return nil, fmt.Errorf("the hook jumps to the step %.80q, which the form lacks; %s", out.Jump, hint(out.Jump, steps))
	}
	patch = slices.DeleteFunc(patch, func(a api.Answer) bool { return v.written[a.Field] > owed.taken })
	e.Form = &FormChange{Name: owed.Form, Answers: patch, Jump: cmp.Or(out.Jump, v.jump), Forced: out.Complete}
	if out.End != "" {
		e.Form.Action, e.Reason = api.ActionAbandon, out.End
	}
	return e, nil
}

// Retry makes a failed effect owed again, under the same key.
func (s *State) Retry(c Call, key string) error {
	if indexOfEffect(s.failed, key) < 0 {
		return invalid("no failed effect has the key %.80q; the summary lists those that can be retried", key)
	}
	s.commit(c, &Entry{Op: OpRetry, Retried: key})
	return nil
}
