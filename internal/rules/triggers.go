package rules

import (
	"fmt"
	"slices"

	"foundry/sdk/api"
)

// maxDepth bounds a chain of hooks in which each sets off the next.
const maxDepth = 16

// hookID names a condition that has a hook.
type hookID struct {
	kind         api.HookKind
	form, target string
}

// Trigger is a hook's condition becoming true, or false again.
type Trigger struct {
	Hook   api.HookKind `json:"hook"`
	Form   string       `json:"form,omitempty"`
	Target string       `json:"target,omitempty"`
	// Met is absent for false. For a blocking checkpoint it stands for the answers that are checked.
	Met string `json:"met,omitempty"`
	// Key is that of the effect that is now owed, and Depth is its place in a chain of hooks.
	Key      string `json:"key,omitempty"`
	Depth    int    `json:"depth,omitempty"`
	Blocking bool   `json:"blocking,omitempty"`
}

func (s *State) applyTrigger(e *Entry, t Trigger) {
	id, f := hookID{t.Hook, t.Form, t.Target}, s.forms[t.Form]
	if s.met[id] = t.Met; t.Met == "" {
		delete(s.met, id)
	}
	if f != nil && (t.Met == "" || t.Key != "") {
		delete(f.problems, id)
	}
	if t.Key == "" {
		return
	}
	owed := &effect{
		Effect:       api.Effect{Key: t.Key, Hook: t.Hook, Form: t.Form, Target: t.Target},
		conversation: e.Conversation, depth: t.Depth, blocking: t.Blocking,
	}
	if f != nil {
		owed.round = f.round
	}
	if t.Depth > maxDepth {
		s.giveUp(owed)
	} else {
		s.pending = append(s.pending, owed)
	}
}

// raising finds the triggers of an entry that has just been applied.
type raising struct {
	*State
	call  Call
	entry *Entry
	depth int
}

func metIf(holds bool) string {
	if holds {
		return "yes"
	}
	return ""
}

// observe notes how a condition stands. Its hook is owed if that is news, or with again.
func (r raising) observe(id hookID, met string, blocking, again bool) {
	if met == r.met[id] && (met == "" || !again) {
		return
	}
	t := Trigger{Hook: id.kind, Form: id.form, Target: id.target, Met: met}
	if met != "" && !r.ownPatch(id) {
		t.Key = fmt.Sprintf("%s.%d.%d", r.call.Nonce, r.entry.Position, len(r.entry.Triggers))
		t.Depth, t.Blocking = r.depth, blocking
	}
	r.entry.Triggers = append(r.entry.Triggers, t)
	r.applyTrigger(r.entry, t)
}

// ownPatch reports whether the entry is the outcome of this very hook, which need not check what it wrote.
func (r raising) ownPatch(id hookID) bool {
	settled := r.entry.Settled
	return settled != nil && r.met[id] != "" && id == hookID{settled.Hook, settled.Form, settled.Target}
}

func (r raising) goalHooks() {
	program, goals := r.program(), r.Goals().Goals
	for _, goal := range goals {
		if program.OnComplete {
			r.observe(hookID{kind: api.HookGoalCompleted, target: goal.Key}, metIf(goal.Status == api.GoalCompleted), false, false)
		}
	}
	for _, goal := range goals {
		if program.OnEnter {
			r.observe(hookID{kind: api.HookGoalEntered, target: goal.Key}, metIf(goal.Status == api.GoalActive), false, false)
		}
	}
}

func (r raising) formHooks() {
	change := r.entry.Form
	v := r.view(change.Name)
	if !v.abandoned && !v.outdated() {
		r.observeForm(v)
	}
	change.Status = v.status()
	// Until its last hook is owed, a form that a new version overtakes must go stale, or that hook would never be.
	if v.lastHookWaits() {
		change.Status = api.FormActive
	}
	v.form.status, v.jump = change.Status, change.Jump
}

func (r raising) observeForm(v *view) {
	change := r.entry.Form
	touched := func(ids []string) bool {
		return r.entry.Settled == nil && slices.ContainsFunc(change.Answers, func(a api.Answer) bool { return slices.Contains(ids, a.Field) })
	}
	// A hook that has reported a problem looks again when one of its fields is written.
	observe := func(kind api.HookKind, target string, ids []string, met string, blocking bool) {
		id := hookID{kind, v.name, target}
		r.observe(id, met, blocking, v.problems[id] != "" && touched(ids))
	}
	for _, f := range v.fields {
		if f.OnFilled {
			observe(api.HookFieldFilled, f.ID, []string{f.ID}, metIf(v.answer(f.ID) != nil), false)
		}
	}
	for _, step := range v.def.Steps {
		ids := idsOf(step.Fields)
		if step.OnComplete {
			observe(api.HookStepCompleted, step.ID, ids, metIf(v.filled(ids)), false)
		}
		if step.ID == change.Jump && touched(ids) && v.filled(ids) {
			change.Jump = ""
		}
	}
	for _, c := range v.def.Checkpoints {
		met := metIf(v.filled(c.Fields) && v.holds(c.When))
		if met != "" && c.Blocking {
			var answers []any
			for _, id := range c.Fields {
				answers = append(answers, v.answer(id))
			}
			met = digest(answers...)
		}
		observe(api.HookCheckpoint, c.Name, c.Fields, met, c.Blocking)
	}
	// The last hook waits for the others, since any of them may still patch or end the form.
	others := slices.ContainsFunc(r.pending, func(e *effect) bool { return e.Form == v.name && e.round == v.round && e.Hook != api.HookFormCompleted })
	if complete := v.status() == api.FormComplete; v.def.OnComplete && (!complete || !others) {
		observe(api.HookFormCompleted, "", v.ids(), metIf(complete), false)
	}
}
