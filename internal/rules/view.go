package rules

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"

	"foundry/sdk/api"
)

// view is a form's saved state under today's definition of it. It lasts until the next change.
type view struct {
	*form
	s    *State
	name string
	// def is zero for a form that is no longer declared.
	def     api.Form
	fields  []api.FormField
	applies map[string]bool
	// ending is set while a start is judged, and reports whether a field's claims end with this round.
	ending func(field string) bool
}

func (s *State) view(name string) *view {
	v := &view{form: cmp.Or(s.forms[name], &form{}), s: s, name: name, applies: map[string]bool{}}
	if i := slices.IndexFunc(s.declared.Forms, func(f api.Form) bool { return f.Name == name }); i >= 0 {
		v.def = s.declared.Forms[i]
	}
	for _, step := range v.def.Steps {
		for _, field := range step.Fields {
			// A condition names only earlier fields, so one pass settles them all.
			v.fields, v.applies[field.ID] = append(v.fields, field), v.holds(field.When)
		}
	}
	return v
}

func (v *view) field(id string) (api.FormField, bool) {
	if i := slices.IndexFunc(v.fields, func(f api.FormField) bool { return f.ID == id }); i >= 0 {
		return v.fields[i], true
	}
	return api.FormField{}, false
}

func (v *view) ids() []string { return idsOf(v.fields) }

func idsOf(fields []api.FormField) []string {
	ids := make([]string, len(fields))
	for i, f := range fields {
		ids[i] = f.ID
	}
	return ids
}

// answer returns the value of a field that applies, or nil.
func (v *view) answer(id string) json.RawMessage {
	if !v.applies[id] {
		return nil
	}
	return v.values[id]
}

func (v *view) holds(c *api.Condition) bool {
	if c == nil {
		return true
	}
	holds := func(c api.Condition) bool { return v.holds(&c) }
	fails := func(c api.Condition) bool { return !v.holds(&c) }
	switch {
	case slices.ContainsFunc(c.All, fails), len(c.Any) > 0 && !slices.ContainsFunc(c.Any, holds), c.Not != nil && v.holds(c.Not):
		return false
	case c.Field == "":
		return true
	}
	value := v.answer(c.Field)
	if value == nil || len(c.In) > 0 && !slices.ContainsFunc(c.In, func(choice json.RawMessage) bool { return sameValue(choice, value) }) {
		return false
	}
	if c.Above == nil && c.Below == nil {
		return true
	}
	var n float64
	return json.Unmarshal(value, &n) == nil && (c.Above == nil || n > *c.Above) && (c.Below == nil || n < *c.Below)
}

func sameValue(a, b json.RawMessage) bool {
	var x, y any
	return json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}

// missing lists those of the fields that are required, apply, and have no answer.
func (v *view) missing(ids []string) (missing []string) {
	for _, f := range v.fields {
		if !f.Optional && v.applies[f.ID] && v.values[f.ID] == nil && slices.Contains(ids, f.ID) {
			missing = append(missing, f.ID)
		}
	}
	return missing
}

// filled reports whether the fields are complete, as those of a step or a checkpoint must be.
func (v *view) filled(ids []string) bool {
	return len(v.missing(ids)) == 0 && slices.ContainsFunc(ids, func(id string) bool { return v.answer(id) != nil })
}

func (v *view) outdated() bool { return v.def.Name == "" || v.definition != v.def.Version }

func (v *view) status() api.FormStatus {
	blocks := func(e *effect) bool { return e.blocking && e.Form == v.name && e.round == v.round }
	rejects := func(c api.FormCheckpoint) bool {
		return c.Blocking && v.problems[hookID{api.HookCheckpoint, v.name, c.Name}] != ""
	}
	switch {
	case v.round == 0:
		return api.FormUnstarted
	case v.abandoned:
		return api.FormAbandoned
	case v.outdated() && v.form.status == api.FormComplete:
		return api.FormComplete
	case v.outdated():
		return api.FormStale
	case slices.ContainsFunc(v.s.pending, blocks):
		return api.FormAwaiting
	case slices.ContainsFunc(v.def.Checkpoints, rejects), !v.forced && len(v.missing(v.ids())) > 0:
		return api.FormActive
	}
	return api.FormComplete
}

// lastHookWaits reports whether the form is complete, and its hook for that is not yet owed, since others are.
func (v *view) lastHookWaits() bool {
	return v.status() == api.FormComplete && !v.outdated() && v.def.OnComplete && v.s.met[hookID{api.HookFormCompleted, v.name, ""}] == ""
}

// step returns the one that a hook has jumped to, or else the first that misses an answer.
func (v *view) step() string {
	status := v.status()
	if status == api.FormAbandoned || status == api.FormUnstarted || v.outdated() {
		return ""
	}
	if v.jump != "" || status == api.FormComplete {
		return v.jump
	}
	for _, step := range v.def.Steps {
		if len(v.missing(idsOf(step.Fields))) > 0 {
			return step.ID
		}
	}
	return ""
}

func (v *view) state() api.FormState {
	state := api.FormState{
		Form: v.name, Status: v.status(), Version: v.version, Round: v.round, Step: v.step(), Fields: []api.FieldState{},
		Reason: v.reason, CanUndo: len(v.undo) > 0, CanRedo: len(v.redo) > 0,
	}
	for _, step := range v.def.Steps {
		for _, f := range step.Fields {
			state.Fields = append(state.Fields, api.FieldState{
				ID: f.ID, Step: step.ID, Applies: v.applies[f.ID], Value: v.values[f.ID], Claim: v.s.claimOn(Target{Form: v.name, Field: f.ID}),
			})
		}
	}
	for _, problem := range v.problems {
		state.Problems = append(state.Problems, problem)
	}
	slices.Sort(state.Problems)
	return state
}
