package rules_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"foundry/internal/rules"
	"foundry/sdk/api"
)

// refusal returns why the model's change of the form is refused.
func (b *book) refusal(rest string) string {
	b.t.Helper()
	_, err := b.Do(b.as(api.ByModel), api.OpFormsUpdate, fmt.Appendf(nil, `{"form":"trip","version":%d,%s}`, b.form().Version, rest))
	if err == nil {
		b.t.Fatalf("%s was taken", rest)
	}
	return err.Error()
}

func TestAnApprovalServesOneCopyOfAForm(t *testing.T) {
	const approval = `{"text":"Agreed.","value":100,"attestation":{"kind":"approval","success":true,"actor":"boss"}}`
	const budget = `"action":"answer","answers":[{"field":"budget","value":100,"fact":{"id":"f%d","revision":1}}]`
	b := newBook(t)
	b.must(api.ByAPI, api.OpFactsRecord, approval)
	b.act(api.ActionStart, "name", "Ada", "age", 30)
	b.must(api.ByModel, api.OpFormsUpdate, `{"form":"trip","version":1,`+budget+`}`, 1)
	b.act(api.ActionAnswer, "city", "Oslo")
	b.callHooks(nil)

	const atOnce = `"action":"start","answers":[{"field":"budget","value":100,"fact":{"id":"f1","revision":1}}]`
	holds(t, b.refusal(atOnce), "served an earlier copy")
	b.act(api.ActionStart)
	b = b.reread(b.declared)
	holds(t, b.refusal(fmt.Sprintf(budget, 1)), "served an earlier copy")
	same(t, "the preparer is shown it", strings.Contains(text(b.Preparation(b.as("").Parts).Openings), "budget"), false)

	b.must(api.ByAPI, api.OpFactsRecord, approval)
	b.must(api.ByModel, api.OpFormsUpdate, `{"form":"trip","version":%d,`+budget+`}`, b.form().Version, 2)
}

func TestANewCopyOfAFormCannotCostTheLastItsCompletion(t *testing.T) {
	b := newBook(t)
	b.act(api.ActionStart, "city", "Oslo")
	b.callHooks(nil)
	same(t, "the status", b.act(api.ActionAnswer, "name", "Ada", "age", 30).Status, api.FormComplete)
	holds(t, b.refusal(`"action":"start"`), "has yet to be done")
	holds(t, b.callHooks(nil), "form.completed")
	same(t, "the round", b.act(api.ActionStart).Round, 2)
}

func TestAHookThatWaitsInLineKeepsTheAnswersThatSetItOff(t *testing.T) {
	b := newBook(t)
	b.act(api.ActionStart, "name", "Ada", "age", 30)
	b.callHooks(nil)
	b.act(api.ActionAnswer, "city", "Oslo")
	same(t, "the check", b.Settle(b.as(api.ByPlugin), b.Due()[0].Input.Key, nil, nil), nil)
	_ = b.Settle(b.as(api.ByPlugin), b.Due()[0].Input.Key, nil, errors.New("down"))

	// While the completion fails, the step is completed again, and then reopened.
	b.must(api.ByModel, api.OpFormsUpdate, `{"form":"trip","version":%d,"action":"retract","fields":["age"]}`, b.form().Version)
	b.act(api.ActionAnswer, "age", 31)
	b.must(api.ByModel, api.OpFormsUpdate, `{"form":"trip","version":%d,"action":"retract","fields":["age"]}`, b.form().Version)
	b = b.reread(b.declared)
	same(t, "the first", b.Settle(b.as(api.ByPlugin), b.Due()[0].Input.Key, nil, nil), nil)
	in := b.Due()[0].Input
	same(t, "the next", []any{in.Hook, in.Answers["age"]}, []any{api.HookStepCompleted, 31})
}

func TestACompletionThatWaitsInLineGetsNoUncheckedAnswer(t *testing.T) {
	b := newBook(t)
	b.declared.Forms[0].Steps[0].OnComplete = false
	b.act(api.ActionStart, "name", "Ada", "age", 30)
	b.callHooks(nil)
	b.act(api.ActionAnswer, "city", "Oslo")
	same(t, "the check", b.Settle(b.as(api.ByPlugin), b.Due()[0].Input.Key, nil, nil), nil)

	b.act(api.ActionAnswer, "age", 9) // reopens it, since a guardian is needed
	b.act(api.ActionAnswer, "guardian", "Byron")
	b.act(api.ActionAnswer, "city", "Atlantis")
	same(t, "the first", b.Settle(b.as(api.ByPlugin), b.Due()[0].Input.Key, nil, nil), nil)
	in := b.Due()[0].Input
	same(t, "the second", []any{in.Hook, in.Answers["city"], in.Answers["guardian"]}, []any{api.HookFormCompleted, "Oslo", "Byron"})
}

func TestTheToolsMentionFactsOnlyWhereThereAreAny(t *testing.T) {
	g := declaration()
	for _, g.Facts = range []bool{true, false} {
		mentioned := false
		for _, tool := range rules.Tools(g) {
			same(t, "the schema of "+tool.Name+" is JSON", json.Valid(tool.InputSchema), true)
			mentioned = mentioned || strings.Contains(string(tool.InputSchema), `"fact"`)
		}
		same(t, "a fact can be cited", mentioned, g.Facts)
	}
}
