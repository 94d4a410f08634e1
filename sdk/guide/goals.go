package guide

import (
	"context"

	"foundry/sdk/api"
)

// Program is what a conversation is to achieve, in order. It starts only where no
// program is saved; after that, it changes by [Revise] alone.
type Program struct {
	Name  string
	Goals []Goal
	// Revisable lets the model revise the program too.
	Revisable bool
	// OnEnter and OnComplete are called when any goal becomes active, or completed.
	// After an error they are called again.
	OnEnter, OnComplete func(ctx context.Context, e *GoalEvent) error
}

// Goal is a group of obligations.
type Goal struct {
	Key, Title string
	Items      []Item
	// Locked keeps every revision from changing or removing the goal and its items.
	Locked bool
}

// Item is one obligation. Its key is unique in the program, and its progress follows that key.
type Item struct {
	Key, Title string
	Locked     bool
	Evidence   *Evidence
}

// The statuses of an item.
const (
	Pending  = api.ItemPending
	Done     = api.ItemDone
	Deferred = api.ItemDeferred
	Declined = api.ItemDeclined
)

// Set returns the change that gives the item a status, for [Update].
func (i Item) Set(status api.ItemStatus, note string) api.ItemUpdate {
	return api.ItemUpdate{Key: i.Key, Status: status, Note: note}
}

// DoneBy returns the change that makes the item done, and claims the fact for it.
func (i Item) DoneBy(f Fact) api.ItemUpdate {
	return api.ItemUpdate{Key: i.Key, Status: Done, Fact: refTo(f)}
}

// Progress is the saved program. Its Version is 0 until a run has started one.
type Progress api.GoalsState

// Of returns how an item stands, or "" if the program has never had it.
func (p Progress) Of(item Item) api.ItemStatus {
	for _, goal := range p.Goals {
		for _, state := range goal.Items {
			if state.Key == item.Key {
				return state.Status
			}
		}
	}
	return ""
}

// Live returns the goals and items that are not retired, as a start for [Revise].
func (p Progress) Live() (goals []Goal) {
	for _, state := range p.Goals {
		goal := Goal{Key: state.Key, Title: state.Title, Locked: state.Locked}
		for _, item := range state.Items {
			if !item.Retired {
				goal.Items = append(goal.Items, Item(item.GoalItem))
			}
		}
		if state.Status != api.GoalRetired {
			goals = append(goals, goal)
		}
	}
	return goals
}

// Goals reads the saved program.
func Goals(ctx context.Context) (Progress, error) { return do[Progress](ctx, api.OpGoalsGet, nil) }

// Update makes all of the changes, or none.
func Update(ctx context.Context, version int64, changes ...api.ItemUpdate) (Progress, error) {
	return do[Progress](ctx, api.OpGoalsUpdate, api.GoalsUpdate{Version: version, Items: changes})
}

// Revise replaces the goals. Progress is kept by key, and what is left out is retired.
func Revise(ctx context.Context, version int64, reason string, goals ...Goal) (Progress, error) {
	return do[Progress](ctx, api.OpGoalsRevise, api.GoalsRevision{Version: version, Reason: reason, Goals: declareGoals(goals)})
}

// GoalEvent tells a hook of a goal.
type GoalEvent struct {
	// Key is the same at every attempt, so it serves as an idempotency key.
	Key string
	// Goal is the key of the goal.
	Goal     string
	Progress Progress

	outcome api.GuidanceOutcome
}

// Hide takes tools away from the model, in this run and later ones, until a hook shows them.
func (e *GoalEvent) Hide(tools ...string) {
	e.outcome.HideTools = append(e.outcome.HideTools, tools...)
}

// Show undoes [GoalEvent.Hide]. It brings back no tool that assembly has left out.
func (e *GoalEvent) Show(tools ...string) {
	e.outcome.ShowTools = append(e.outcome.ShowTools, tools...)
}

func declareGoals(goals []Goal) (specs []api.Goal) {
	for _, goal := range goals {
		spec := api.Goal{Key: goal.Key, Title: goal.Title, Locked: goal.Locked}
		for _, item := range goal.Items {
			spec.Items = append(spec.Items, api.GoalItem(item))
		}
		specs = append(specs, spec)
	}
	return specs
}

func (p Program) declare(code hooks) api.GoalProgram {
	add := func(kind api.HookKind, hook func(context.Context, *GoalEvent) error) bool {
		if hook != nil {
			code[hookID{kind: kind, owner: p.Name}] = func(ctx context.Context, in api.GuidanceHook) (api.GuidanceOutcome, error) {
				e := &GoalEvent{Key: in.Key, Goal: in.Target, Progress: Progress(*in.Goals)}
				err := hook(ctx, e)
				return e.outcome, err
			}
		}
		return hook != nil
	}
	return api.GoalProgram{
		Name: p.Name, Goals: declareGoals(p.Goals), Revisable: p.Revisable,
		OnEnter: add(api.HookGoalEntered, p.OnEnter), OnComplete: add(api.HookGoalCompleted, p.OnComplete),
	}
}
