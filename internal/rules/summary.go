package rules

import (
	"cmp"
	"maps"
	"slices"

	"foundry/sdk/api"
)

// Summary counts the state. Its only free text is the manifest's own titles.
func (s *State) Summary() api.GuidanceSummary {
	sum := api.GuidanceSummary{
		Scope: cmp.Or(s.declared.Scope, api.ScopeConversation), Changes: len(s.history),
		Forms: []api.FormSummary{}, PendingEffects: listEffects(s.pending), FailedEffects: listEffects(s.failed),
	}
	if s.goals.version > 0 {
		sum.Goals = s.summariseGoals()
	}
	if s.declared.Facts {
		sum.Facts = s.summariseFacts()
	}
	for _, name := range slices.Sorted(maps.Keys(s.forms)) {
		sum.Forms = append(sum.Forms, s.view(name).summary())
	}
	return sum
}

func listEffects(effects []*effect) []api.Effect {
	listed := []api.Effect{}
	for _, e := range effects[:min(len(effects), maxFailed)] {
		listed = append(listed, e.Effect)
	}
	return listed
}

func (s *State) summariseGoals() *api.GoalsSummary {
	sum, declared := &api.GoalsSummary{Program: s.goals.program, Version: s.goals.version}, s.program().Goals
	for _, goal := range s.Goals().Goals {
		counts := map[api.ItemStatus]int{}
		for _, item := range goal.Items {
			if !item.Retired {
				counts[item.Status]++
			}
		}
		g := api.GoalSummary{
			Key: goal.Key, Status: goal.Status,
			Pending: counts[api.ItemPending], Done: counts[api.ItemDone], Deferred: counts[api.ItemDeferred], Declined: counts[api.ItemDeclined],
		}
		// A revised title is written from the conversation, and may repeat what was said in it.
		if i := findGoal(declared, goal.Key); i >= 0 {
			g.Title = declared[i].Title
		}
		sum.Goals = append(sum.Goals, g)
	}
	return sum
}

func (s *State) summariseFacts() *api.FactsSummary {
	sum := &api.FactsSummary{Facts: len(s.facts), Claims: len(s.claims)}
	for _, f := range s.facts {
		if f.latest().Verified {
			sum.Verified++
		}
	}
	for _, claim := range s.claims {
		if claim.Status == api.ClaimReview {
			sum.Review++
		}
	}
	return sum
}

func (v *view) summary() api.FormSummary {
	sum := api.FormSummary{
		Form: v.name, Title: v.def.Title, Status: v.status(), Version: v.version, Step: v.step(),
		Missing: len(v.missing(v.ids())), Problems: len(v.problems),
	}
	for id := range v.values {
		if v.applies[id] {
			sum.Answered++
		} else {
			sum.Held++
		}
	}
	return sum
}
