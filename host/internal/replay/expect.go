package replay

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"foundry/host/internal/loop"
	"foundry/host/internal/run"
	"foundry/host/internal/schema"
	"foundry/host/internal/suggest"
	"foundry/sdk/api"
)

// Expect is what must be true of a case's run.
type Expect struct {
	// Status is completed if it is empty.
	Status run.Status `yaml:"status"`
	// Calls must have run, in this order. Others may come between them.
	Calls   []ExpectedCall `yaml:"calls"`
	NoCalls texts          `yaml:"no_calls"`
	// These are about the answer, or the error of a run that failed.
	Contains texts  `yaml:"contains"`
	Lacks    texts  `yaml:"lacks"`
	Matches  string `yaml:"matches"`
	Schema   value  `yaml:"schema"`
	Budget   struct {
		Turns  int     `yaml:"turns"`
		Tokens int64   `yaml:"tokens"`
		Cost   float64 `yaml:"cost"`
	} `yaml:"budget"`
}

// texts is a list, or one text alone.
type texts []string

func (t *texts) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*t = texts{node.Value}
		return nil
	}
	return node.Decode((*[]string)(t))
}

// ExpectedCall is a tool's name, or a mapping that says more.
type ExpectedCall struct {
	Tool string `yaml:"tool"`
	// Input has the keys that matter.
	Input value `yaml:"input"`
	// Result is a text that the result holds.
	Result string `yaml:"result"`
	Fails  bool   `yaml:"fails"`
}

// UnmarshalYAML has the older signature, with which unknown keys are still refused.
func (e *ExpectedCall) UnmarshalYAML(unmarshal func(any) error) error {
	type plain ExpectedCall
	if unmarshal(&e.Tool) == nil {
		return nil
	}
	return unmarshal((*plain)(e))
}

// madeCall is a call that a model or a script asked for, and what came of it.
type madeCall struct {
	loop.Call
	result      string
	ran, failed bool
}

func (c *madeCall) String() string {
	outcome := "gave"
	if !c.ran {
		outcome = "did not run:"
	} else if c.failed {
		outcome = "failed:"
	}
	return fmt.Sprintf("%s %.300s %s %.300s", c.Name, c.Input, outcome, strings.Join(strings.Fields(c.result), " "))
}

func madeCalls(r *Run) (all []*madeCall) {
	byID := map[string]*madeCall{}
	add := func(calls ...loop.Call) {
		for _, call := range calls {
			byID[call.ID] = &madeCall{Call: call}
			all = append(all, byID[call.ID])
		}
	}
	for s := range r.All() {
		switch {
		case s.Nested != nil:
			add(s.Nested.Call)
		case s.Call != nil && s.Call.Kind == api.KindTool && byID[s.Call.ID] != nil:
			var result api.Result
			_ = json.Unmarshal(s.Call.Output, &result) // an error has none
			c := byID[s.Call.ID]
			c.ran, c.failed, c.result = true, s.Call.Error != "", s.Call.Error+api.PlainText(result.Content)
		case s.Model != nil:
			// The tools that the host answers itself show only in their results.
			for _, m := range s.Model.Messages {
				if c := byID[m.CallID]; c != nil && !c.ran {
					c.ran, c.result = !m.IsError, m.Text()
				}
			}
			if s.Model.Reply != nil {
				add(s.Model.Reply.Message.Calls...)
			}
		}
	}
	return all
}

// Check returns what is not as expected in a run. A cost is checked only if priced is set.
func (e Expect) Check(r *Run, priced bool) (problems []string) {
	fail := func(format string, args ...any) { problems = append(problems, fmt.Sprintf(format, args...)) }
	end := r.End()
	if want := cmp.Or(e.Status, run.Completed); end.Status != want {
		fail("the run is %s, not %s: %.2000s%s", end.Status, want, end.Output, end.Error)
		return problems
	}
	e.checkCalls(madeCalls(r), fail)
	e.checkSpelling(knownTools(r), fail)
	answer, before := string(end.Output)+end.Error, len(problems)
	for _, text := range e.Contains {
		if !strings.Contains(answer, text) {
			fail("the answer lacks %q", text)
		}
	}
	for _, text := range e.Lacks {
		if strings.Contains(answer, text) {
			fail("the answer has %q", text)
		}
	}
	if !regexp.MustCompile(e.Matches).MatchString(answer) { // ParseCase has checked it, and the schema
		fail("the answer does not match %s", e.Matches)
	}
	if e.Schema != nil {
		if compiled, _ := schema.CompileValue(json.RawMessage(e.Schema)); !json.Valid(end.Output) {
			fail("the answer is not JSON")
		} else if err := compiled.Validate(json.RawMessage(end.Output)); err != nil {
			fail("the answer does not fit the schema: %v", err)
		}
	}
	if len(problems) > before {
		problems[len(problems)-1] += fmt.Sprintf("\nthe answer: %.2000s", answer)
	}
	e.checkBudget(r, priced, fail)
	return problems
}

func (e Expect) checkCalls(made []*madeCall, fail func(string, ...any)) {
	rest := made
	for _, want := range e.Calls {
		i := slices.IndexFunc(rest, func(c *madeCall) bool {
			return c.Name == want.Tool && c.ran && c.failed == want.Fails && strings.Contains(c.result, want.Result) && hasInput(c.Input, want.Input)
		})
		if i < 0 {
			list := ""
			for _, c := range made[:min(len(made), 30)] {
				list += "\n  " + c.String()
			}
			fail("%s was not called as expected; the calls:%s", want.Tool, cmp.Or(list, " none"))
			break
		}
		rest = rest[i+1:]
	}
	for _, c := range made {
		if c.ran && slices.Contains(e.NoCalls, c.Name) {
			fail("%s must not be called: %s", c.Name, c)
		}
	}
}

// knownTools returns the names of those that a model was offered, or that assembly could choose.
func knownTools(r *Run) (names []string) {
	for s := range r.All() {
		switch {
		case s.Model != nil && s.Model.Tools != nil:
			for _, t := range *s.Model.Tools {
				names = append(names, t.Name)
			}
		case s.Call != nil && s.Call.Kind == api.KindAssemble:
			var offer api.Assembly
			_ = json.Unmarshal(s.Call.Input, &offer) // the host wrote it
			names = append(names, offer.Tools...)
		}
	}
	return names
}

// checkSpelling catches a slip in no_calls, which would else always pass. A name that is
// like no tool's is let be: it may be that of a subagent's tool, or of one yet to come.
func (e Expect) checkSpelling(known []string, fail func(string, ...any)) {
	for _, name := range e.NoCalls {
		if nearest, likely := suggest.Nearest(name, known); likely && !slices.Contains(known, name) {
			fail("no_calls names %.80q, which is no tool of the agent; did you mean %q?", name, nearest)
		}
	}
}

func hasInput(input json.RawMessage, want value) bool {
	var whole, part any
	return want == nil || json.Unmarshal(input, &whole) == nil && json.Unmarshal(want, &part) == nil && holds(whole, part)
}

// holds reports whether two values are equal, but that the whole's objects may have more keys.
func holds(whole, part any) bool {
	wanted, isObject := part.(map[string]any)
	if !isObject {
		return same(whole, part)
	}
	object, ok := whole.(map[string]any)
	for key, inner := range wanted {
		ok = ok && holds(object[key], inner)
	}
	return ok
}

func (e Expect) checkBudget(r *Run, priced bool, fail func(string, ...any)) {
	turns, tokens, measured := 0, int64(0), true
	for s := range r.All() {
		if s.Model == nil || s.Model.Reply == nil {
			continue
		}
		if !s.Model.Aside {
			turns++
		}
		if u := s.Model.Reply.Usage; u != nil {
			tokens += u.InputTokens + u.OutputTokens
		} else {
			measured = false
		}
	}
	b, cost := e.Budget, r.End().Cost
	if b.Turns > 0 && turns > b.Turns {
		fail("the run took %d turns, and may take %d", turns, b.Turns)
	}
	if b.Tokens > 0 && !measured {
		fail("the model reported no tokens, so their budget cannot be checked")
	} else if b.Tokens > 0 && tokens > b.Tokens {
		fail("the run took %d tokens, and may take %d", tokens, b.Tokens)
	}
	if b.Cost > 0 && priced && cost == nil {
		fail("the cost was not measured; give the model a price under [models] in foundry.toml")
	} else if b.Cost > 0 && priced && *cost > b.Cost {
		fail("the run cost %.4g, and may cost %.4g", *cost, b.Cost)
	}
}
