package rules

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"foundry/sdk/api"
)

// Limits on what is declared.
const (
	maxDeclared = 100 // programs, forms, and the steps or checkpoints of a form
	maxGoals    = 100
	maxItems    = 1000
	maxFields   = 200
	maxTerms    = 100 // in one condition
)

var keyPattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$`)

// names is the keys of one kind that have been seen.
type names []string

func (n *names) add(kind, name string, limit int) error {
	switch {
	case !keyPattern.MatchString(name):
		return invalid("%.80q cannot name a %s; use 1 to 64 letters, digits, dots, dashes and underscores", name, kind)
	case slices.Contains(*n, name):
		return invalid("the %s %q is there twice; rename one", kind, name)
	case len(*n) == limit:
		return refuse(api.CodeLimit, "there are more than %d of the kind %q", limit, kind)
	}
	*n = append(*n, name)
	return nil
}

// Check returns the first thing that is wrong with a declaration. It hands each field's schema to compile.
func Check(g *api.Guidance, compile func(schema json.RawMessage) error) error {
	switch {
	case g.Scope != "" && g.Scope != api.ScopeConversation && g.Scope != api.ScopeInstance:
		return invalid("its scope is conversation or instance, not %.40q", g.Scope)
	case g.Sharing != "" && g.Sharing != api.ShareRead && g.Sharing != api.ShareWrite:
		return invalid("its sharing is read or write, not %.40q", g.Sharing)
	case len(g.Programs)+len(g.Forms) == 0 && !g.Facts:
		return invalid("it has no goals, facts or forms; declare one, or leave it out")
	case g.Preparer != nil && !g.Facts:
		return invalid("it has a preparer, which works from facts; turn facts on")
	}
	var programs, forms names
	for _, p := range g.Programs {
		if err := cmp.Or(programs.add("program", p.Name, maxDeclared), checkGoals(p.Goals)); err != nil {
			return fmt.Errorf("the program %.80q: %w", p.Name, err)
		}
	}
	for _, f := range g.Forms {
		if err := cmp.Or(forms.add("form", f.Name, maxDeclared), checkForm(f, compile)); err != nil {
			return fmt.Errorf("the form %.80q: %w", f.Name, err)
		}
	}
	return nil
}

func checkGoals(goals []api.Goal) error {
	if len(goals) == 0 {
		return invalid("a program needs a goal; list all that are to stay")
	}
	var keys, items names
	for _, goal := range goals {
		if err := cmp.Or(keys.add("goal", goal.Key, maxGoals), checkTitle(goal.Key, goal.Title)); err != nil {
			return err
		}
		if len(goal.Items) == 0 {
			return invalid("the goal %q has no items; give it one, or leave it out", goal.Key)
		}
		for _, item := range goal.Items {
			if err := cmp.Or(items.add("goal's item", item.Key, maxItems), checkTitle(item.Key, item.Title), checkRule(item.Key, item.Evidence)); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkTitle(key, title string) error {
	if strings.TrimSpace(title) == "" || len(title) > maxNameBytes {
		return invalid("%q needs a title, of at most %d bytes", key, maxNameBytes)
	}
	return nil
}

func checkRule(key string, rule *api.EvidenceRule) error {
	switch {
	case rule == nil:
	case rule.Kind != api.EvidenceInformation && !attested(rule.Kind):
		return invalid("the evidence of %q is information, action, outcome or approval, not %.40q", key, rule.Kind)
	case rule.AllowUnverified && attested(rule.Kind), rule.Subject != "" && !attested(rule.Kind):
		return invalid("the evidence of %q mixes kinds: only information may be unverified, and only the others have a subject", key)
	case (rule.Kind == api.EvidenceApproval) != (len(rule.Actors) > 0):
		return invalid("the evidence of %q must name actors if it is an approval, and only then", key)
	}
	return nil
}

func checkForm(f api.Form, compile func(json.RawMessage) error) error {
	if len(f.Steps) == 0 {
		return invalid("it has no steps")
	}
	var steps, fields, checkpoints names
	for _, step := range f.Steps {
		if err := steps.add("step", step.ID, maxDeclared); err != nil {
			return err
		}
		if len(step.Fields) == 0 {
			return invalid("the step %q has no fields", step.ID)
		}
		for _, field := range step.Fields {
			if err := cmp.Or(checkCondition(field.ID, field.When, fields, new(0)), fields.add("field", field.ID, maxFields), checkField(field, compile)); err != nil {
				return err
			}
		}
	}
	for _, c := range f.Checkpoints {
		if err := cmp.Or(checkpoints.add("checkpoint", c.Name, maxDeclared), checkCondition(c.Name, c.When, fields, new(0))); err != nil {
			return err
		}
		if len(c.Fields) == 0 || len(c.Fields) > maxFields {
			return invalid("the checkpoint %q must list the fields that it checks", c.Name)
		}
		for _, id := range c.Fields {
			if !slices.Contains(fields, id) {
				return invalid("the checkpoint %q names the field %.80q, which the form lacks; %s", c.Name, id, hint(id, fields))
			}
		}
	}
	if len(f.Title) > maxNameBytes {
		return invalid("its title is longer than %d bytes", maxNameBytes)
	}
	return checkText("its description", f.Description)
}

func checkField(f api.FormField, compile func(json.RawMessage) error) error {
	if strings.TrimSpace(f.Question) == "" {
		return invalid("the field %q needs a question", f.ID)
	}
	if !strings.HasPrefix(strings.TrimSpace(string(f.Schema)), "{") {
		return invalid(`the field %q needs a JSON Schema, such as {"type": "string"}`, f.ID)
	}
	if err := compile(f.Schema); err != nil {
		return invalid("the schema of the field %q is not valid: %v", f.ID, err)
	}
	return cmp.Or(checkText("the question of "+f.ID, f.Question), checkRule(f.ID, f.Evidence))
}

func checkCondition(owner string, c *api.Condition, earlier names, terms *int) error {
	if c == nil {
		return nil
	}
	parts := slices.Concat(c.All, c.Any)
	if c.Not != nil {
		parts = append(parts, *c.Not)
	}
	switch *terms += 1 + len(c.In)/10; {
	case *terms > maxTerms:
		return refuse(api.CodeLimit, "the condition of %.80q has more than %d terms", owner, maxTerms)
	case c.Field == "" && (len(parts) == 0 || len(c.In) > 0 || c.Above != nil || c.Below != nil):
		return invalid("the condition of %.80q names no field", owner)
	case c.Field != "" && !slices.Contains(earlier, c.Field):
		return invalid("the condition of %.80q names %.80q, which is not an earlier field; %s", owner, c.Field, hint(c.Field, earlier))
	}
	for _, part := range parts {
		if err := checkCondition(owner, &part, earlier, terms); err != nil {
			return err
		}
	}
	return nil
}

// Parts lists what assembly may choose from.
func Parts(g *api.Guidance) []string {
	var parts []string
	for _, p := range g.Programs {
		parts = append(parts, api.PartProgram+p.Name)
	}
	if g.Facts {
		parts = append(parts, api.PartFacts)
	}
	for _, f := range g.Forms {
		parts = append(parts, api.PartForm+f.Name)
	}
	if g.Preparer != nil {
		parts = append(parts, api.PartPreparer)
	}
	return parts
}

func hasPart(parts []string, prefix string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.HasPrefix(part, prefix) })
}

func (s *State) hasGoals(parts []string) bool {
	return s.goals.version > 0 && hasPart(parts, api.PartProgram)
}
