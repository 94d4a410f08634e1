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

// declaration has something of everything. Each call returns a copy to change.
func declaration() *api.Guidance {
	const source = `{"facts": true, "preparer": {},
	"programs": [{"name": "main", "revisable": true, "onEnter": true, "onComplete": true, "goals": [
		{"key": "first", "title": "First", "items": [
			{"key": "a", "title": "A", "evidence": {"kind": "information", "allowUnverified": true}},
			{"key": "b", "title": "B", "locked": true}]},
		{"key": "second", "title": "Second", "items": [
			{"key": "c", "title": "C", "evidence": {"kind": "information"}},
			{"key": "sent", "title": "Sent", "evidence": {"kind": "action", "subject": "mail"}}]},
		{"key": "last", "title": "Last", "locked": true, "items": [
			{"key": "agreed", "title": "Agreed", "evidence": {"kind": "approval", "actors": ["boss"]}}]}]}],
	"forms": [{"name": "trip", "version": 1, "onComplete": true,
		"steps": [
			{"id": "who", "onComplete": true, "fields": [
				{"id": "name", "question": "Name?", "schema": {"type": "string"}, "onFilled": true, "evidence": {"kind": "information", "allowUnverified": true}},
				{"id": "age", "question": "Age?", "schema": {"type": "number"}},
				{"id": "guardian", "question": "Guardian?", "schema": {"type": "string"}, "when": {"field": "age", "below": 18}}]},
			{"id": "where", "fields": [
				{"id": "city", "question": "City?", "schema": {"type": "string"}, "evidence": {"kind": "information"}},
				{"id": "budget", "question": "Budget?", "schema": {"type": "number"}, "optional": true, "evidence": {"kind": "approval", "actors": ["boss"]}}]}],
		"checkpoints": [{"name": "visa", "fields": ["city"], "blocking": true}]}]}`
	var g api.Guidance
	if err := json.Unmarshal([]byte(source), &g); err != nil {
		panic(err)
	}
	return &g
}

// byType stands for the host's validator, which this package is handed.
func byType(schema, value json.RawMessage) error {
	if strings.Contains(string(schema), "string") != (value[0] == '"') {
		return errors.New("wrong type")
	}
	return nil
}

func text(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

// book is a state whose program has started.
type book struct {
	*rules.State
	t        *testing.T
	declared *api.Guidance
}

func newBook(t *testing.T) *book {
	b := &book{t: t, declared: declaration()}
	b.State = rules.New(b.declared, byType)
	b.Start(b.as(api.ByHost))
	return b
}

func (b *book) as(kind api.AuthorKind) rules.Call {
	return rules.Call{By: api.Author{Kind: kind}, Conversation: "here", Nonce: "eff", Parts: rules.Parts(b.declared)}
}

// reread returns what another process would make of the stored history.
func (b *book) reread(declared *api.Guidance) *book {
	other := &book{State: rules.New(declared, byType), t: b.t, declared: declared}
	for _, e := range b.History() {
		var stored rules.Entry
		if err := json.Unmarshal([]byte(text(e)), &stored); err != nil {
			b.t.Fatal(err)
		}
		other.Apply(&stored)
	}
	return other
}

// picture is all that can be seen of the state.
func (b *book) picture() string {
	return text([]any{len(b.History()), b.Goals(), b.form(), b.facts(), b.Summary(), b.Due(), b.Preparation(b.as("").Parts), b.Status(b.as("").Parts)})
}

func (b *book) must(by api.AuthorKind, op api.Op, request string, args ...any) any {
	b.t.Helper()
	output, err := b.Do(b.as(by), op, fmt.Appendf(nil, request, args...))
	if err != nil {
		b.t.Fatalf("%s: %v", op, err)
	}
	return output
}

func (b *book) form() api.FormState {
	return b.must(api.ByPlugin, api.OpFormsGet, `{"form":"trip"}`).(api.FormState)
}

func (b *book) facts() api.FactPage {
	return b.must(api.ByPlugin, api.OpFactsList, `{}`).(api.FactPage)
}

// answers returns the values of the form's fields, as JSON.
func (b *book) answers() map[string]string {
	values := map[string]string{}
	for _, f := range b.form().Fields {
		if f.Value != nil {
			values[f.ID] = string(f.Value)
		}
	}
	return values
}

// act has the model change the form, with fields and values in turn.
func (b *book) act(action api.FormAction, pairs ...any) api.FormState {
	b.t.Helper()
	update := api.FormUpdate{Form: "trip", Version: b.form().Version, Action: action}
	for i := 0; i < len(pairs); i += 2 {
		update.Answers = append(update.Answers, api.Answer{Field: pairs[i].(string), Value: json.RawMessage(text(pairs[i+1]))})
	}
	return b.must(api.ByModel, api.OpFormsUpdate, "%s", text(update)).(api.FormState)
}

// callHooks settles all that is owed with the outputs, by target, and lists the hooks in their order.
func (b *book) callHooks(outputs map[string]string) (called string) {
	b.t.Helper()
	for len(b.Due()) > 0 {
		in := b.Due()[0].Input
		called += strings.TrimSpace(string(in.Hook)+" "+in.Target) + "; "
		if err := b.Settle(b.as(api.ByPlugin), in.Key, json.RawMessage(outputs[in.Target]), nil); err != nil {
			b.t.Fatal(err)
		}
	}
	return strings.TrimSuffix(called, "; ")
}

func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if text(got) != text(want) {
		t.Fatalf("%s:\n got %s\nwant %s", what, text(got), text(want))
	}
}

func holds(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from:\n%s", part, got)
		}
	}
}
