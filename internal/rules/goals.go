package rules

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"foundry/sdk/api"
)

// goals is the saved program.
type goals struct {
	program string
	version int64
	live    []api.Goal
	// known holds each goal that has ever been live, with the items that were last in it.
	known []api.Goal
	// progress is by the key of an item, and outlasts the item.
	progress map[string]api.ItemUpdate
}

func findGoal(all []api.Goal, key string) int {
	return slices.IndexFunc(all, func(g api.Goal) bool { return g.Key == key })
}

func itemsOf(all []api.Goal) (byKey map[string]api.GoalItem, keys []string) {
	byKey = map[string]api.GoalItem{}
	for _, goal := range all {
		for _, item := range goal.Items {
			byKey[item.Key], keys = item, append(keys, item.Key)
		}
	}
	return byKey, keys
}

func (s *State) applyGoals(e *Entry) {
	g := &s.goals
	if e.Goals == nil && e.Items == nil {
		return
	}
	g.version++
	for _, update := range e.Items {
		g.progress[update.Key] = update
		s.claim(Target{Item: update.Key}, update.Fact)
	}
	if e.Goals == nil {
		return
	}
	g.program, g.live = cmp.Or(e.Program, g.program), e.Goals
	live, _ := itemsOf(g.live)
	for i, goal := range g.known {
		g.known[i].Items = slices.DeleteFunc(goal.Items, func(item api.GoalItem) bool { return live[item.Key].Key != "" })
	}
	for _, goal := range g.live {
		goal.Items = slices.Clone(goal.Items)
		if i := findGoal(g.known, goal.Key); i >= 0 {
			goal.Items = append(goal.Items, g.known[i].Items...)
			g.known[i] = goal
		} else {
			g.known = append(g.known, goal)
		}
	}
}

// Goals returns the saved program: its live goals in order, and then the retired ones.
func (s *State) Goals() api.GoalsState {
	g := &s.goals
	state := api.GoalsState{Program: g.program, Version: g.version, Goals: []api.GoalState{}}
	add := func(goal api.Goal, status api.GoalStatus, live int) {
		view := api.GoalState{Key: goal.Key, Title: goal.Title, Locked: goal.Locked, Status: status, Items: []api.ItemState{}}
		for i, item := range goal.Items {
			progress := g.progress[item.Key]
			view.Items = append(view.Items, api.ItemState{
				GoalItem: item, Status: g.statusOf(item), Note: progress.Note, Retired: i >= live, Claim: s.claimOn(Target{Item: item.Key}),
			})
			if progress.Status == api.ItemDeferred {
				state.Deferred = append(state.Deferred, item.Key)
			}
		}
		state.Goals = append(state.Goals, view)
	}
	open := api.GoalActive
	for _, goal := range g.live {
		status := api.GoalCompleted
		if slices.ContainsFunc(goal.Items, func(item api.GoalItem) bool { return g.statusOf(item) == api.ItemPending }) {
			status, open = open, api.GoalPending
		}
		add(g.known[findGoal(g.known, goal.Key)], status, len(goal.Items))
	}
	for _, goal := range g.known {
		if findGoal(g.live, goal.Key) < 0 {
			add(goal, api.GoalRetired, 0)
		}
	}
	return state
}

func (g *goals) statusOf(item api.GoalItem) api.ItemStatus {
	return cmp.Or(g.progress[item.Key].Status, api.ItemPending)
}

// program returns the declaration of the saved program, or the zero one if there is none.
func (s *State) program() api.GoalProgram {
	for _, p := range s.declared.Programs {
		if p.Name == s.goals.program {
			return p
		}
	}
	return api.GoalProgram{}
}

// Start saves the first program among the call's parts, unless one is saved.
func (s *State) Start(c Call) {
	for _, p := range s.declared.Programs {
		if s.goals.version == 0 && slices.Contains(c.Parts, api.PartProgram+p.Name) {
			c.By = api.Author{Kind: api.ByHost, At: c.By.At}
			s.commit(c, &Entry{Op: OpStart, Program: p.Name, Goals: p.Goals})
		}
	}
}

var itemStatuses = []api.ItemStatus{api.ItemPending, api.ItemDone, api.ItemDeferred, api.ItemDeclined}

func (s *State) updateGoals(c Call, r api.GoalsUpdate) (*Entry, error) {
	switch {
	case s.goals.version == 0:
		return nil, refuse(api.CodeConflict, "no program has started here; one does when a run is assembled, or with a revision of version 0")
	case r.Version != s.goals.version:
		return nil, stale("the program", s.goals.version, r.Version)
	case len(r.Items) == 0:
		return nil, invalid("the update lists no items; give each one's key and status")
	}
	live, keys := itemsOf(s.goals.live)
	var problems problems
	seen := map[string]bool{}
	for _, update := range r.Items {
		switch item, ok := live[update.Key]; {
		case !ok:
			problems.addf("there is no live item %.80q; %s", update.Key, hint(update.Key, keys))
		case seen[update.Key]:
			problems.addf("the item %q is listed twice; list it once", update.Key)
		default:
			problems.add(update.Key, s.checkItem(c, item, update))
		}
		if seen[update.Key] = true; problems.full() {
			break
		}
	}
	return &Entry{Items: r.Items}, problems.err()
}

func (s *State) checkItem(c Call, item api.GoalItem, update api.ItemUpdate) error {
	switch {
	case !slices.Contains(itemStatuses, update.Status):
		return invalid("a status is pending, done, deferred or declined, not %.40q", update.Status)
	case update.Status == api.ItemDone:
		return cmp.Or(checkText("the note", update.Note), s.checkEvidence(c, item.Evidence, update.Fact))
	case update.Fact != nil:
		return invalid("only the status done rests on a fact; leave the fact out")
	}
	return checkText("the note", update.Note)
}

func (s *State) reviseGoals(c Call, r api.GoalsRevision) (*Entry, error) {
	e := &Entry{Reason: r.Reason, Goals: r.Goals}
	switch {
	case len(s.declared.Programs) == 0:
		return nil, refuse(api.CodeDenied, "the agent declares no program of goals, so there is none to revise")
	case !c.trusted() && !s.program().Revisable:
		return nil, refuse(api.CodeDenied, "this program is not open to revision by the model; defer or decline an item instead")
	case r.Version != s.goals.version:
		return nil, stale("the program", s.goals.version, r.Version)
	case strings.TrimSpace(r.Reason) == "":
		return nil, invalid("a revision needs a reason; say why the obligations have changed")
	case s.goals.version == 0:
		e.Program = s.declared.Programs[0].Name
	}
	known, _ := itemsOf(s.goals.known)
	if !c.trusted() {
		s.keepGuards(r.Goals, known)
	}
	if err := cmp.Or(checkText("the reason", r.Reason), checkGoals(r.Goals), s.checkLocks(r.Goals)); err != nil {
		return nil, err
	}
	items, _ := itemsOf(slices.Concat(s.goals.known, r.Goals))
	added := slices.DeleteFunc(slices.Clone(r.Goals), func(g api.Goal) bool { return findGoal(s.goals.known, g.Key) >= 0 })
	if len(items) > maxItems || len(s.goals.known)+len(added) > maxGoals {
		return nil, refuse(api.CodeLimit, "a program has at most %d goals and %d items, the retired ones included; use their keys again", maxGoals, maxItems)
	}
	return e, nil
}

// keepGuards gives a model's revision the locks and rules that its keys have had, and no others.
func (s *State) keepGuards(revised []api.Goal, known map[string]api.GoalItem) {
	for i := range revised {
		goal := &revised[i]
		at := findGoal(s.goals.known, goal.Key)
		goal.Locked = at >= 0 && s.goals.known[at].Locked
		for j, item := range goal.Items {
			goal.Items[j].Locked, goal.Items[j].Evidence = known[item.Key].Locked, known[item.Key].Evidence
		}
	}
}

func (s *State) checkLocks(revised []api.Goal) error {
	for _, goal := range s.goals.live {
		var next api.Goal
		if i := findGoal(revised, goal.Key); i >= 0 {
			next = revised[i]
		}
		if goal.Locked && !bytes.Equal(encode(goal), encode(next)) {
			return invalid("the goal %q is locked, so nothing was changed; keep it as it is: %s", goal.Key, encode(goal))
		}
		items, _ := itemsOf([]api.Goal{next})
		for _, item := range goal.Items {
			if item.Locked && !bytes.Equal(encode(item), encode(items[item.Key])) {
				return invalid("the item %q is locked, so nothing was changed; keep it in the goal %q as it is: %s", item.Key, goal.Key, encode(item))
			}
		}
	}
	return nil
}
