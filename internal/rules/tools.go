package rules

import (
	"encoding/json"
	"slices"
	"strings"

	"foundry/sdk/api"
)

// tool is an operation as the model has it.
type tool struct {
	name        string
	op          api.Op
	part        string
	description string
	properties  string
	required    string
}

const (
	versionProperty = `"version":{"type":"integer","description":"the version that you last saw, in the status or in a result"}`
	factProperty    = `"fact":{"type":"object","description":"the recorded fact that this rests on, if there is one",` +
		`"properties":{"id":{"type":"string"},"revision":{"type":"integer"}},"required":["id","revision"],"additionalProperties":false}`
	formProperty = `"form":{"type":"string","description":"its name, as in the status"}`
	titled       = `"key":{"type":"string"},"title":{"type":"string"}`
)

var tools = []tool{
	{
		"goals_read", api.OpGoalsGet, api.PartProgram,
		"List the goals of this conversation, with each item's key, status and note, and the evidence that it needs.", ``, ``,
	},
	{
		"goals_update", api.OpGoalsUpdate, api.PartProgram,
		"Set the status of goal items as the conversation settles them, in any order: done, deferred (the user will come back to it), " +
			"declined (the user will not do it), or pending to reopen one. All of an update is applied, or none.",
		versionProperty + `,"items":{"type":"array","items":{"type":"object","properties":{"key":{"type":"string"},` +
			`"status":{"type":"string","enum":["pending","done","deferred","declined"]},"note":{"type":"string"},` + factProperty +
			`},"required":["key","status"],"additionalProperties":false}}`,
		`"version","items"`,
	},
	{
		"goals_revise", api.OpGoalsRevise, api.PartProgram,
		"Change what this conversation has to achieve. Read the goals first, and send all that are to stay, in order: what you leave out is retired. " +
			"An item keeps its progress if it keeps its key. What is locked must be sent as it is.",
		versionProperty + `,"reason":{"type":"string"},"goals":{"type":"array","items":{"type":"object","properties":{` + titled +
			`,"items":{"type":"array","items":{"type":"object","properties":{` + titled + `},"required":["key","title"]}}},"required":["key","title","items"]}}`,
		`"version","reason","goals"`,
	},
	{
		"facts_read", api.OpFactsList, api.PartFacts,
		"List the recorded facts with their ids and revisions, whether each is verified, and what rests on it.",
		`"search":{"type":"string","description":"a text that the fact holds"},"after":{"type":"string","description":"the id after which to go on"}`, ``,
	},
	{
		"facts_record", api.OpFactsRecord, api.PartFacts,
		"Record one thing that you have learnt and that may matter later, even if nobody has asked for it yet. It stays unverified until someone else verifies it. " +
			"To correct a fact, give its id and its latest revision: what rests on it is then marked for review, and is not changed.",
		`"text":{"type":"string","description":"one sentence that stands alone"},"value":{"description":"the same as JSON, if it has a value"},` +
			`"source":{"type":"string","description":"who or what says so"},` +
			`"id":{"type":"string","description":"only to correct a fact"},"revision":{"type":"integer","description":"only with id: that fact's latest"}`,
		`"text"`,
	},
	{
		"form_read", api.OpFormsGet, api.PartForm,
		"Show a form, whether it has been started or not: its questions, the JSON Schema of each answer, and the answers so far.",
		formProperty, `"form"`,
	},
	{
		"form_update", api.OpFormsUpdate, api.PartForm,
		"Change a form. start begins it, at version 0 the first time, and may carry answers. answer sets any fields in any order, so send all that the user has told you. " +
			"retract clears fields, undo and redo step through the changes, and abandon gives the form up. If one answer is invalid, none is stored.",
		formProperty + `,` + versionProperty + `,"action":{"type":"string","enum":["start","answer","retract","undo","redo","abandon"]},` +
			`"answers":{"type":"array","items":{"type":"object","properties":{"field":{"type":"string"},"value":{"description":"JSON that fits the field's schema"},` + factProperty +
			`},"required":["field","value"],"additionalProperties":false}},` +
			`"fields":{"type":"array","items":{"type":"string"},"description":"for retract"},"reason":{"type":"string","description":"for abandon"}`,
		`"form","version","action"`,
	},
}

func findTool(name string) (tool, bool) {
	if i := slices.IndexFunc(tools, func(t tool) bool { return t.name == name }); i >= 0 {
		return tools[i], true
	}
	return tool{}, false
}

// Tools returns the model's tools for a declaration. A repeat of a call with the same id changes nothing.
func Tools(g *api.Guidance) (specs []api.Tool) {
	revisable := slices.ContainsFunc(g.Programs, func(p api.GoalProgram) bool { return p.Revisable })
	for _, t := range tools {
		if !hasPart(Parts(g), t.part) || t.op == api.OpGoalsRevise && !revisable {
			continue
		}
		if !g.Facts {
			t.properties = strings.ReplaceAll(t.properties, ","+factProperty, "")
		}
		writes, _ := Writes(t.op)
		specs = append(specs, api.Tool{
			Name: t.name, Description: t.description, ReadOnly: !writes, Idempotent: writes,
			InputSchema: json.RawMessage(`{"type":"object","properties":{` + t.properties + `},"required":[` + t.required + `],"additionalProperties":false}`),
		})
	}
	return specs
}

// Offers reports whether one of the [Tools] is for a run with these parts.
func (s *State) Offers(parts []string, name string) bool {
	t, ok := findTool(name)
	return ok && hasPart(parts, t.part) && (t.op != api.OpGoalsRevise || s.program().Revisable)
}

// Use answers the model's call of a tool. It returns a function that words the result,
// which is best called once the hooks that were set off have had their say.
func (s *State) Use(c Call, name, callID string, input json.RawMessage) (result func() string, err error) {
	t, _ := findTool(name)
	fields, err := decode[map[string]json.RawMessage](input)
	if err != nil {
		return nil, err
	}
	if fields != nil {
		fields["operationId"] = encode(callID)
	}
	c.By.Kind = api.ByModel
	output, err := s.Do(c, t.op, encode(fields))
	if err != nil {
		return nil, err
	}
	return func() string {
		switch output := output.(type) {
		case api.FactPage:
			return describeFacts(output)
		case api.Fact:
			return s.describeRecorded(output)
		case api.FormState:
			return s.view(output.Form).describe(t.op == api.OpFormsGet || string(fields["action"]) == `"start"`)
		}
		if t.op == api.OpGoalsUpdate {
			return "Updated. " + s.goalsLine()
		}
		return s.describeGoals()
	}, nil
}
