package rules

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"foundry/sdk/api"
)

// FormChange is what an entry does to a form.
type FormChange struct {
	Name string `json:"name"`
	// Action is absent for the outcome of a hook.
	Action api.FormAction `json:"action,omitempty"`
	// Definition is the declared version that a start begins, and Kept the answers that it carries over.
	Definition int      `json:"definition,omitempty"`
	Kept       []string `json:"kept,omitempty"`
	// Answers without a value are retracted.
	Answers []api.Answer `json:"answers,omitempty"`
	// Forced completes the form, whatever is unanswered.
	Forced bool `json:"forced,omitempty"`
	// Status and Jump are as the change leaves them. The status counts once the definition has changed.
	Status api.FormStatus `json:"status"`
	Jump   string         `json:"jump,omitempty"`
}

// form is the saved state of one form.
type form struct {
	version           int64
	round, definition int
	values            map[string]json.RawMessage
	// written holds, by field, the position of its last change.
	written map[string]int
	// undo and redo are stacks of the answers that would reverse a write.
	undo, redo        [][]api.Answer
	status            api.FormStatus
	forced, abandoned bool
	reason, jump      string
	problems          map[hookID]string
}

func (s *State) applyForm(e *Entry) {
	change := e.Form
	if change == nil {
		return
	}
	if change.Action == api.ActionStart {
		s.restart(change)
	}
	f := s.forms[change.Name]
	// A hook that changes nothing must not make a writer's version stale.
	if change.Action != "" || len(change.Answers) > 0 || change.Forced {
		f.version++
	}
	f.status, f.jump, f.forced = cmp.Or(change.Status, f.status), change.Jump, f.forced || change.Forced
	set := func(answers []api.Answer) (reverse []api.Answer) {
		for _, a := range answers {
			reverse = append(reverse, api.Answer{Field: a.Field, Value: f.values[a.Field]})
			if f.values[a.Field], f.written[a.Field] = a.Value, e.Position; a.Value == nil {
				delete(f.values, a.Field)
			}
			s.claim(Target{Form: change.Name, Field: a.Field}, a.Fact)
		}
		return reverse
	}
	switch reverse := set(change.Answers); {
	case change.Action == api.ActionUndo:
		f.undo, f.redo = f.undo[:len(f.undo)-1], append(f.redo, reverse)
	case change.Action == api.ActionRedo:
		f.undo, f.redo = append(f.undo, reverse), f.redo[:len(f.redo)-1]
	case reverse != nil:
		f.undo, f.redo = append(f.undo, reverse), nil
	}
	if change.Action == api.ActionAbandon {
		f.abandoned, f.reason = true, e.Reason
	}
}

// restart begins a round, and forgets all of the last but the answers that are kept.
func (s *State) restart(change *FormChange) {
	last := cmp.Or(s.forms[change.Name], &form{})
	f := &form{
		version: last.version, round: last.round + 1, definition: change.Definition,
		values: map[string]json.RawMessage{}, written: map[string]int{}, problems: map[hookID]string{},
	}
	for _, field := range change.Kept {
		f.values[field] = last.values[field]
	}
	s.forms[change.Name] = f
	dropped := func(t Target) bool { return t.Form == change.Name && f.values[t.Field] == nil }
	maps.DeleteFunc(s.claims, func(t Target, _ api.Claim) bool { return dropped(t) })
	for t, ids := range s.cited {
		if dropped(t) {
			s.spent[t] = append(s.spent[t], ids...)
			delete(s.cited, t)
		}
	}
	maps.DeleteFunc(s.considered, func(t Target, _ int) bool { return dropped(t) })
	maps.DeleteFunc(s.met, func(h hookID, _ string) bool {
		return h.form == change.Name && (h.kind != api.HookFieldFilled || f.values[h.target] == nil)
	})
}

// formsFor returns the names of the forms that a call may use.
func (s *State) formsFor(c Call) (names []string) {
	for _, f := range s.declared.Forms {
		if c.trusted() || slices.Contains(c.Parts, api.PartForm+f.Name) {
			names = append(names, f.Name)
		}
	}
	return names
}

func (s *State) openForm(c Call, name string) (*view, error) {
	if names := s.formsFor(c); !slices.Contains(names, name) {
		return nil, invalid("there is no form %.80q; %s", name, hint(name, names))
	}
	return s.view(name), nil
}

func (s *State) getForm(c Call, name string) (api.FormState, error) {
	v, err := s.openForm(c, name)
	if err != nil {
		return api.FormState{}, err
	}
	return v.state(), nil
}

// Forms returns those that have been started, by name.
func (s *State) Forms() []api.FormState {
	states := []api.FormState{}
	for _, name := range slices.Sorted(maps.Keys(s.forms)) {
		states = append(states, s.view(name).state())
	}
	return states
}

func (s *State) updateForm(c Call, r api.FormUpdate) (*Entry, error) {
	v, err := s.openForm(c, r.Form)
	if err != nil {
		return nil, err
	}
	if r.Version != v.version {
		return nil, stale("the form "+r.Form, v.version, r.Version)
	}
	if err := cmp.Or(checkAction(r), v.admit(c, r.Action), checkText("the reason", r.Reason)); err != nil {
		return nil, err
	}
	change := &FormChange{Name: r.Form, Action: r.Action, Jump: v.jump}
	switch r.Action {
	case api.ActionStart:
		change.Definition, change.Kept, change.Jump = v.def.Version, v.carriedOver(), ""
		v.ending = func(field string) bool { return !slices.Contains(change.Kept, field) }
		change.Answers, err = v.checkAnswers(c, r.Answers, false)
	case api.ActionAnswer:
		change.Answers, err = v.checkAnswers(c, r.Answers, false)
	case api.ActionRetract:
		for _, field := range r.Fields {
			change.Answers = append(change.Answers, api.Answer{Field: field})
		}
		change.Answers, err = v.checkAnswers(c, change.Answers, true)
	case api.ActionUndo:
		change.Answers, err = v.reversal(c, r.Action, v.undo)
	case api.ActionRedo:
		change.Answers, err = v.reversal(c, r.Action, v.redo)
	}
	return &Entry{Form: change, Reason: r.Reason}, err
}

var actions = []api.FormAction{api.ActionStart, api.ActionAnswer, api.ActionRetract, api.ActionUndo, api.ActionRedo, api.ActionAbandon}

// checkAction refuses what an action would ignore, since the caller would think it stored.
func checkAction(r api.FormUpdate) error {
	switch {
	case !slices.Contains(actions, r.Action):
		return invalid("an action is start, answer, retract, undo, redo or abandon, not %.40q", r.Action)
	case r.Action == api.ActionAnswer && len(r.Answers) == 0:
		return invalid("the action answer needs answers, each with a field and a value")
	case r.Action == api.ActionRetract && len(r.Fields) == 0:
		return invalid("the action retract needs fields: the ids of those to clear")
	case len(r.Answers) > 0 && r.Action != api.ActionAnswer && r.Action != api.ActionStart:
		return invalid("the action %s takes no answers; send them with the action answer", r.Action)
	case len(r.Fields) > 0 && r.Action != api.ActionRetract:
		return invalid("the action %s takes no fields; clear them with the action retract", r.Action)
	}
	return nil
}

// admit refuses an action that the form's status does not allow.
func (v *view) admit(c Call, action api.FormAction) error {
	status, problem := v.status(), ""
	switch {
	case action == api.ActionStart && (status == api.FormActive || status == api.FormAwaiting):
		problem = "has been started already; use the action answer, or abandon it first"
	case action == api.ActionStart && v.lastHookWaits():
		problem = "is complete, but what follows from that has yet to be done; start another once it has been"
	case action == api.ActionStart, action == api.ActionAbandon && status == api.FormStale:
	case status == api.FormUnstarted:
		problem = "has not been started; use the action start, which takes answers too"
	case status == api.FormAbandoned:
		problem = "was abandoned; the action start begins it afresh"
	case status == api.FormStale:
		problem = "has changed since it was started; the action start takes up its new version, and keeps the answers that still fit"
	case v.outdated():
		problem = "was completed in an earlier version, and cannot be changed; the action start begins another"
	case status == api.FormAwaiting && action != api.ActionAbandon && !c.trusted():
		problem = "awaits a check of its answers; tell the user so, and try again later"
	}
	if problem != "" {
		return refuse(api.CodeConflict, "nothing was changed: the form %s %s", v.name, problem)
	}
	return nil
}

// checkAnswers validates each answer alone. With retracting, one may have no value.
func (v *view) checkAnswers(c Call, answers []api.Answer, retracting bool) ([]api.Answer, error) {
	var problems problems
	var checked []api.Answer
	for _, a := range answers {
		if len(a.Value) == 0 || string(a.Value) == "null" {
			a.Value = nil
		}
		switch field, ok := v.field(a.Field); {
		case !ok:
			problems.addf("the form %s has no field %.80q; %s", v.name, a.Field, hint(a.Field, v.ids()))
		case slices.ContainsFunc(checked, func(b api.Answer) bool { return b.Field == a.Field }):
			problems.addf("the field %q is listed twice; list it once", a.Field)
		case a.Value == nil && retracting:
			a.Fact = nil
		default:
			problems.add(a.Field, v.checkAnswer(c, field, a))
		}
		if checked = append(checked, a); problems.full() {
			break
		}
	}
	return checked, problems.err()
}

func (v *view) checkAnswer(c Call, field api.FormField, a api.Answer) error {
	switch {
	case len(a.Value) == 0 || string(a.Value) == "null":
		return invalid("it has no value; give one, or clear the field with the action retract")
	case len(a.Value) > maxValueBytes:
		return refuse(api.CodeLimit, "an answer is at most %d KiB; shorten it", maxValueBytes>>10)
	}
	if err := v.s.validate(field.Schema, a.Value); err != nil {
		return invalid("%v; it must fit %.2000s", err, encode(field.Schema))
	}
	if err := v.s.checkEvidence(c, field.Evidence, a.Fact); err != nil || c.trusted() || !gated(field.Evidence) {
		return err
	}
	f, _ := v.s.current(*a.Fact)
	target := Target{Form: v.name, Field: field.ID}
	if v.s.usedUp(target, field.Evidence, f.ID) || v.ending != nil && v.ending(field.ID) && slices.Contains(v.s.cited[target], f.ID) {
		return refuse(api.CodeDenied, "the fact %s has served an earlier copy of this form; leave this open until there is a new one, since it needs %s", f.ID, needs(field.Evidence))
	}
	// An approval of one amount must not stand for another.
	if f.Value != nil && v.s.validate(field.Schema, f.Value) == nil && !sameValue(f.Value, a.Value) {
		return refuse(api.CodeDenied, "the fact %s attests another value; answer with that: %s", f.ID, f.Value)
	}
	return nil
}

// reversal returns the answers on top of a stack.
func (v *view) reversal(c Call, action api.FormAction, stack [][]api.Answer) ([]api.Answer, error) {
	if len(stack) == 0 {
		return nil, refuse(api.CodeConflict, "the form %s has nothing to %s; change it with the action answer or retract", v.name, action)
	}
	answers := stack[len(stack)-1]
	for _, a := range answers {
		if field, _ := v.field(a.Field); a.Value != nil && gated(field.Evidence) && !c.trusted() {
			return nil, refuse(api.CodeDenied, "nothing was changed: that would answer %s, which needs %s; use the action answer", a.Field, needs(field.Evidence))
		}
	}
	return answers, nil
}

// carriedOver lists the answers of a stale form that its new version would take.
func (v *view) carriedOver() (kept []string) {
	if v.status() != api.FormStale {
		return nil
	}
	for _, field := range v.fields {
		value := v.values[field.ID]
		if value == nil || v.s.validate(field.Schema, value) != nil {
			continue
		}
		if gated(field.Evidence) {
			claim := v.s.claims[Target{Form: v.name, Field: field.ID}]
			if f, _ := v.s.getFact(api.FactRef{ID: claim.Fact.ID}); claim.Status != api.ClaimValid || !satisfies(f, field.Evidence) {
				continue
			}
		}
		kept = append(kept, field.ID)
	}
	return kept
}
