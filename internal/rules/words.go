package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"foundry/sdk/api"
)

// Status returns what the model is told before each request: a line for each surface among the parts.
func (s *State) Status(parts []string) string {
	var lines []string
	if s.hasGoals(parts) {
		lines = append(lines, s.goalsLine())
	}
	if slices.Contains(parts, api.PartFacts) {
		sum := s.summariseFacts()
		lines = append(lines, fmt.Sprintf("Facts: %d recorded, %d verified.%s", sum.Facts, sum.Verified, s.reviewNote()))
	}
	var forms []string
	for _, name := range s.formsFor(Call{By: api.Author{Kind: api.ByModel}, Parts: parts}) {
		forms = append(forms, s.view(name).line())
	}
	if forms != nil {
		lines = append(lines, "Forms: "+strings.Join(forms, " "))
	}
	return strings.Join(lines, "\n")
}

// oneLine keeps a text from passing for further lines of a status or a listing.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func (s *State) goalsLine() string {
	state := s.Goals()
	completed, active := 0, ""
	for _, goal := range state.Goals {
		if goal.Status == api.GoalCompleted {
			completed++
		}
		if goal.Status != api.GoalActive {
			continue
		}
		var pending []string
		for _, item := range goal.Items {
			if item.Status == api.ItemPending && !item.Retired {
				pending = append(pending, item.Key)
			}
		}
		active = fmt.Sprintf(" Now: %s, with %s pending.", oneLine(goal.Title), listOf(pending))
	}
	line := fmt.Sprintf("Goals (version %d): %d of %d completed.%s", state.Version, completed, len(s.goals.live), active)
	if state.Deferred != nil {
		line += " Deferred: " + listOf(state.Deferred) + "."
	}
	return line
}

func (s *State) describeGoals() string {
	state := s.Goals()
	var b strings.Builder
	fmt.Fprintf(&b, "Goals, version %d:", state.Version)
	for _, goal := range state.Goals {
		fmt.Fprintf(&b, "\n%s %q: %s%s", goal.Key, goal.Title, goal.Status, when(goal.Locked, ", locked"))
		for _, item := range goal.Items {
			fmt.Fprintf(&b, "\n- %s %q: %s%s%s%s", item.Key, item.Title, item.Status, when(item.Retired, ", retired"), when(item.Locked, ", locked"), describeClaim(item.Claim))
			if gated(item.Evidence) && item.Status != api.ItemDone {
				b.WriteString("; done needs " + needs(item.Evidence))
			}
			b.WriteString(when(item.Note != "", fmt.Sprintf("; note %q", item.Note)))
		}
	}
	return b.String()
}

func when(holds bool, text string) string {
	if holds {
		return text
	}
	return ""
}

func describeClaim(c *api.Claim) string {
	if c == nil {
		return ""
	}
	return fmt.Sprintf("; rests on %s revision %d%s", c.Fact.ID, c.Fact.Revision, when(c.Status == api.ClaimReview, ", which has been corrected since"))
}

func targetOf(c api.Claim) string { return cmp.Or(c.Item, c.Form+"."+c.Field) }

func (s *State) reviewNote() string {
	var targets []string
	for _, claim := range s.sortedClaims() {
		if claim.Status == api.ClaimReview {
			targets = append(targets, targetOf(claim))
		}
	}
	return when(targets != nil, " These rest on a fact that has been corrected, so check them with the user and set them again: "+listOf(targets)+".")
}

func (s *State) describeRecorded(f api.Fact) string {
	return fmt.Sprintf("Recorded as %s, revision %d, unverified.%s", f.ID, f.Revision, s.reviewNote())
}

func describeFacts(page api.FactPage) string {
	var lines []string
	for _, f := range page.Facts {
		line := fmt.Sprintf("%s revision %d, %sverified: %q", f.ID, f.Revision, when(!f.Verified, "un"), f.Text)
		line += when(f.Value != nil, "; value "+string(encode(f.Value))) + when(f.Source != "", fmt.Sprintf("; source %q", f.Source))
		if f.Attestation != nil {
			line += "; attests " + string(encode(f.Attestation))
		}
		for _, c := range page.Claims {
			line += when(c.Fact.ID == f.ID, "; supports "+targetOf(c)+when(c.Status == api.ClaimReview, " (to review)"))
		}
		lines = append(lines, line)
	}
	if page.Next != "" {
		lines = append(lines, fmt.Sprintf("There are more, after %q.", page.Next))
	}
	return cmp.Or(strings.Join(lines, "\n"), "There are no such facts.")
}

// line says how a form stands, and what to do about that.
func (v *view) line() string {
	state := v.state()
	line := fmt.Sprintf("%s (version %d) is %s", v.name, v.version, state.Status)
	switch missing := v.missing(v.ids()); {
	case state.Status == api.FormUnstarted:
		about := strings.TrimSuffix(oneLine(cmp.Or(v.def.Description, v.def.Title)), ".")
		line += when(about != "", fmt.Sprintf(": %.200s", about))
	case state.Status == api.FormAwaiting:
		line += " a check of its answers"
	case state.Status == api.FormStale:
		line += ", since its questions have changed: start it again"
	case state.Status == api.FormAbandoned:
		line += when(v.reason != "", fmt.Sprintf(": %.300q", v.reason))
	case state.Step != "":
		line += ", at step " + state.Step + when(missing != nil && state.Status == api.FormActive, ", and lacks "+listOf(missing))
	}
	line += "."
	for _, problem := range state.Problems {
		line += when(!v.abandoned, fmt.Sprintf(" Problem: %.500q", problem))
	}
	retrying := slices.ContainsFunc(v.s.pending, func(e *effect) bool { return e.Form == v.name && e.Attempts > 0 })
	return line + when(retrying, " What follows from its answers has failed so far, and will be tried again: do not say that it is done.")
}

// describe words the whole form, or else only the questions that come next.
func (v *view) describe(whole bool) string {
	var b strings.Builder
	b.WriteString("The form " + v.line())
	current := v.step()
	for _, step := range v.def.Steps {
		if whole {
			fmt.Fprintf(&b, "\nStep %s%s:", step.ID, when(step.Title != "", fmt.Sprintf(" %q", step.Title)))
		}
		for _, f := range step.Fields {
			answered := v.values[f.ID] != nil
			open := v.applies[f.ID] && !answered && (step.ID == current || f.Optional && !v.abandoned)
			if whole || open || answered && (!v.applies[f.ID] || step.ID == v.jump) {
				b.WriteString("\n" + v.describeField(f))
			}
		}
	}
	return b.String()
}

func (v *view) describeField(f api.FormField) string {
	line := fmt.Sprintf("- %s%s %q %s", f.ID, when(f.Optional, " (optional)"), f.Question, encode(f.Schema))
	switch value := v.values[f.ID]; {
	case value != nil:
		line += "; answer " + string(encode(value)) + when(!v.applies[f.ID], ", held, since the field does not apply now")
	case !v.applies[f.ID]:
		line += "; does not apply now, so do not ask it"
	case gated(f.Evidence):
		line += "; needs " + needs(f.Evidence)
	}
	return line + describeClaim(v.s.claimOn(Target{Form: v.name, Field: f.ID}))
}
