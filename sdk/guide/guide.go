// Package guide gives an agent goals, facts and forms. The plugin declares them and
// reacts to them; the host keeps their state, and gives the model its tools.
//
//	sdk.Agent{Name: "intake", Guidance: guide.Guidance{Programs: []guide.Program{intake}, Facts: true, Forms: []guide.Form{claim}}}
//
// Functions that take a context work in any call of a run of that agent, and not in a
// subscriber. Every write names the version that it read, and fails with
// [sdk.ErrConflict] if that is stale. The hooks that a write sets off are called after
// the present call has returned, at least once.
package guide

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"foundry/sdk"
	"foundry/sdk/api"
	"foundry/sdk/internal/codec"
	"foundry/sdk/internal/guest"
)

// Guidance is the value of [sdk.Agent.Guidance].
type Guidance struct {
	// PerInstance shares the state among all conversations of an instance, whoever owns them.
	PerInstance bool
	// Programs are alternatives. The first that assembly keeps starts, where none is saved.
	Programs []Program
	Facts    bool
	Forms    []Form
	// Preparer, if set, settles items and answers fields from the facts, as their Evidence allows.
	Preparer *Preparer
	// Sharing is [ShareRead] or [ShareWrite] to let in the agent's other plugins.
	Sharing api.Sharing
}

// The degrees of sharing.
const (
	ShareRead  = api.ShareRead
	ShareWrite = api.ShareWrite
)

// Preparer is the agent that proposes claims: a Prompt, which is added to the host's
// instructions, and the key of a configured Model to prefer over the run's.
type Preparer = api.Preparer

// hooks holds the code of a declaration, by what it is called for.
type hooks map[hookID]func(context.Context, api.GuidanceHook) (api.GuidanceOutcome, error)

type hookID struct {
	kind api.HookKind
	// owner is the name of the program or of the form.
	owner, target string
}

// Declare implements [sdk.Guidance].
func (g Guidance) Declare() (*api.Guidance, guest.Handler) {
	spec, code := &api.Guidance{Facts: g.Facts, Preparer: g.Preparer, Sharing: g.Sharing}, hooks{}
	if g.PerInstance {
		spec.Scope = api.ScopeInstance
	}
	for _, p := range g.Programs {
		spec.Programs = append(spec.Programs, p.declare(code))
	}
	for _, f := range g.Forms {
		spec.Forms = append(spec.Forms, f.declare(code))
	}
	return spec, code.serve
}

func (h hooks) serve(ctx context.Context, input json.RawMessage) (any, error) {
	var in api.GuidanceHook
	if err := codec.Unmarshal(input, &in); err != nil {
		return nil, err
	}
	id := hookID{in.Hook, in.Form, in.Target}
	if in.Form == "" {
		id.owner, id.target = in.Program, ""
	}
	if h[id] == nil {
		return nil, fmt.Errorf("this build has no hook %s for %s %s, which an earlier one left to be called", in.Hook, id.owner, id.target)
	}
	return h[id](ctx, in)
}

// Part is what a run can do without: a [Program], a [Form], or a [Surface].
type Part interface {
	prefix() (name string, whole bool)
}

// Surface is all of one kind of guidance.
type Surface string

// The surfaces.
const (
	AllGoals    Surface = api.PartProgram
	AllFacts    Surface = api.PartFacts
	AllForms    Surface = api.PartForm
	Preparation Surface = api.PartPreparer
)

func (s Surface) prefix() (string, bool) { return string(s), false }
func (p Program) prefix() (string, bool) { return api.PartProgram + p.Name, true }
func (f Form) prefix() (string, bool)    { return api.PartForm + f.Name, true }

// Drop keeps parts from the model for one run. Their state stays, and so does plugin code's reach.
func Drop(run *sdk.Assembly, parts ...Part) {
	for _, part := range parts {
		prefix, whole := part.prefix()
		run.Guidance = slices.DeleteFunc(run.Guidance, func(name string) bool { return name == prefix || !whole && strings.HasPrefix(name, prefix) })
	}
}

// do makes an operation whose output is a T.
func do[T any](ctx context.Context, op api.Op, request any) (T, error) {
	data, err := codec.Marshal(request)
	if err != nil {
		return *new(T), fmt.Errorf("guide: %s: %w", op, err)
	}
	return guest.Ask[T](ctx, api.HostCall{Op: op, Data: data})
}
