package guide

import (
	"context"
	"fmt"

	"foundry/sdk/api"
)

// Form collects answers. Declaring it does not start it: the model does, or [Form.Start].
type Form struct {
	Name, Title string
	// Description tells the model when to start the form.
	Description string
	// Version, when it changes, makes the unfinished copies of the form stale.
	Version     int
	Steps       []Step
	Checkpoints []Checkpoint
	// OnComplete is called once every required field that applies is answered, and the other hooks are through.
	OnComplete FormHook
}

// Step orders questions. Any field can be answered at any time.
type Step struct {
	ID, Title  string
	Fields     []AnyField
	OnComplete FormHook
}

// Checkpoint calls Check once When holds, and those of its Fields that are required and apply are answered.
type Checkpoint struct {
	Name   string
	Fields []AnyField
	When   *Condition
	// Blocking makes the form await Check, and keeps it from completing while Check
	// fails. Check is then called again whenever one of the answers changes.
	Blocking bool
	Check    FormHook
}

// FormHook reacts to a form, after the commit. After an error it is called again, with the same event.
type FormHook func(ctx context.Context, e FormEvent) (Verdict, error)

// FormEvent tells a hook of its form.
type FormEvent struct {
	// Key is the same at every attempt, so it serves as an idempotency key.
	Key string
	// Target is the id of the hook's field or step, or the name of its checkpoint.
	Target string
	// Round counts the starts of the form, and Attempts the calls of this hook that have failed.
	Round, Attempts int
	Answers         Answers
}

// Verdict is what a hook decides. The zero one lets the form go on.
type Verdict struct {
	// Patch changes answers, but none that has changed since the event.
	Patch []api.Answer
	// Fail is a problem for the model to put right.
	Fail string
	// Jump is the id of the step whose questions come next.
	Jump string
	// Complete completes the form, whatever is unanswered.
	Complete bool
	// End abandons the form, for this reason.
	End string
}

// FormState is a form as it stands: its Status, its Version for the next write, and its Answers.
type FormState struct {
	api.FormState
	Answers Answers
}

// Get reads the form.
func (f Form) Get(ctx context.Context) (FormState, error) {
	return f.do(ctx, api.OpFormsGet, api.FormUpdate{})
}

// Start begins the form, at version 0 the first time, or begins it again.
func (f Form) Start(ctx context.Context, version int64, answers ...api.Answer) (FormState, error) {
	return f.do(ctx, api.OpFormsUpdate, api.FormUpdate{Version: version, Action: api.ActionStart, Answers: answers})
}

// Answer stores all of the answers, or none.
func (f Form) Answer(ctx context.Context, version int64, answers ...api.Answer) (FormState, error) {
	return f.do(ctx, api.OpFormsUpdate, api.FormUpdate{Version: version, Action: api.ActionAnswer, Answers: answers})
}

// Retract clears answers.
func (f Form) Retract(ctx context.Context, version int64, fields ...AnyField) (FormState, error) {
	return f.do(ctx, api.OpFormsUpdate, api.FormUpdate{Version: version, Action: api.ActionRetract, Fields: idsOf(fields)})
}

// Undo reverses the last change of answers, whoever made it.
func (f Form) Undo(ctx context.Context, version int64) (FormState, error) {
	return f.do(ctx, api.OpFormsUpdate, api.FormUpdate{Version: version, Action: api.ActionUndo})
}

// Redo reverses the last [Form.Undo].
func (f Form) Redo(ctx context.Context, version int64) (FormState, error) {
	return f.do(ctx, api.OpFormsUpdate, api.FormUpdate{Version: version, Action: api.ActionRedo})
}

// Abandon gives the form up.
func (f Form) Abandon(ctx context.Context, version int64, reason string) (FormState, error) {
	return f.do(ctx, api.OpFormsUpdate, api.FormUpdate{Version: version, Action: api.ActionAbandon, Reason: reason})
}

func (f Form) do(ctx context.Context, op api.Op, request api.FormUpdate) (FormState, error) {
	request.Form = f.Name
	wire, err := do[api.FormState](ctx, op, request)
	state := FormState{FormState: wire, Answers: Answers{}}
	for _, field := range wire.Fields {
		if field.Applies && field.Value != nil {
			state.Answers[field.ID] = field.Value
		}
	}
	return state, err
}

func idsOf(fields []AnyField) (ids []string) {
	for _, field := range fields {
		ids = append(ids, field.id())
	}
	return ids
}

func (f Form) declare(code hooks) api.Form {
	add := func(kind api.HookKind, target string, hook FormHook) bool {
		if hook != nil {
			code[hookID{kind, f.Name, target}] = hook.serve
		}
		return hook != nil
	}
	spec := api.Form{Name: f.Name, Title: f.Title, Description: f.Description, Version: f.Version, OnComplete: add(api.HookFormCompleted, "", f.OnComplete)}
	for _, step := range f.Steps {
		s := api.FormStep{ID: step.ID, Title: step.Title, OnComplete: add(api.HookStepCompleted, step.ID, step.OnComplete)}
		for _, field := range step.Fields {
			declared, hook := field.declare()
			add(api.HookFieldFilled, declared.ID, hook)
			s.Fields = append(s.Fields, declared)
		}
		spec.Steps = append(spec.Steps, s)
	}
	for _, c := range f.Checkpoints {
		if !add(api.HookCheckpoint, c.Name, c.Check) {
			panic(fmt.Sprintf("guide: checkpoint %q has no Check function", c.Name))
		}
		spec.Checkpoints = append(spec.Checkpoints, api.FormCheckpoint{Name: c.Name, Fields: idsOf(c.Fields), When: c.When, Blocking: c.Blocking})
	}
	return spec
}

func (hook FormHook) serve(ctx context.Context, in api.GuidanceHook) (api.GuidanceOutcome, error) {
	v, err := hook(ctx, FormEvent{Key: in.Key, Target: in.Target, Round: in.Round, Attempts: in.Attempts, Answers: in.Answers})
	return api.GuidanceOutcome{Patch: v.Patch, Fail: v.Fail, Jump: v.Jump, Complete: v.Complete, End: v.End}, err
}
