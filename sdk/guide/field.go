package guide

import (
	"encoding/json"
	"fmt"
	"reflect"

	"foundry/sdk/api"
	"foundry/sdk/internal/codec"
	"foundry/sdk/internal/schema"
)

// Field is a question whose answer is a T.
type Field[T any] struct {
	ID, Question string
	// Schema, if set, is a JSON Schema in place of that of T, which is made by the rules of [sdk.NewTool].
	Schema string
	// Choices, if set, are the only valid answers.
	Choices  []T
	Optional bool
	// When says whether the field applies. It may name only earlier fields.
	When     *Condition
	Evidence *Evidence
	// OnFilled is called when the field comes to have an answer that applies.
	OnFilled FormHook
}

// AnyField is a [Field] of any type.
type AnyField interface {
	id() string
	declare() (api.FormField, FormHook)
}

// Answers holds the answers of a form that apply. Read one with [Field.In].
type Answers map[string]json.RawMessage

// In returns the field's answer, and whether it has one that applies and that a T can hold.
func (f Field[T]) In(answers Answers) (T, bool) {
	value, err := schema.Decode[T](answers[f.ID])
	return value, err == nil
}

// Set returns an answer to the field. It panics if the value cannot be sent as JSON.
func (f Field[T]) Set(value T) api.Answer { return api.Answer{Field: f.ID, Value: f.encode(value)} }

// SetBy is [Field.Set], and claims the fact for the field.
func (f Field[T]) SetBy(value T, fact Fact) api.Answer {
	return api.Answer{Field: f.ID, Value: f.encode(value), Fact: refTo(fact)}
}

// Clear returns the retraction of the field's answer, for [Verdict.Patch].
func (f Field[T]) Clear() api.Answer { return api.Answer{Field: f.ID} }

func (f Field[T]) encode(value any) json.RawMessage {
	data, err := codec.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("guide: field %q: %v", f.ID, err))
	}
	return data
}

func (f Field[T]) id() string { return f.ID }

func (f Field[T]) declare() (api.FormField, FormHook) {
	spec := api.FormField{
		ID: f.ID, Question: f.Question, Schema: json.RawMessage(f.Schema),
		Optional: f.Optional, When: f.When, Evidence: f.Evidence, OnFilled: f.OnFilled != nil,
	}
	var err error
	if f.Schema == "" {
		spec.Schema, err = schema.ForValue(reflect.TypeFor[T]())
	}
	var keywords map[string]json.RawMessage
	if err == nil {
		err = codec.Unmarshal(spec.Schema, &keywords)
	}
	if err != nil {
		panic(fmt.Sprintf("guide: the schema of field %q: %v", f.ID, err))
	}
	if len(f.Choices) > 0 {
		keywords["enum"] = f.encode(f.Choices)
		spec.Schema = f.encode(keywords)
	}
	return spec, f.OnFilled
}

// Condition is a test of a form's answers. It sees only those that apply.
type Condition = api.Condition

// Is holds when the field has one of these answers, or with none, any answer.
func (f Field[T]) Is(values ...T) *Condition {
	c := &Condition{Field: f.ID}
	for _, value := range values {
		c.In = append(c.In, f.encode(value))
	}
	return c
}

// Above holds when the answer is a number above n.
func (f Field[T]) Above(n float64) *Condition { return &Condition{Field: f.ID, Above: &n} }

// Below holds when the answer is a number below n.
func (f Field[T]) Below(n float64) *Condition { return &Condition{Field: f.ID, Below: &n} }

// All holds when each of the conditions does.
func All(conditions ...*Condition) *Condition { return &Condition{All: values(conditions)} }

// Any holds when one of the conditions does.
func Any(conditions ...*Condition) *Condition { return &Condition{Any: values(conditions)} }

// Not holds when the condition does not.
func Not(c *Condition) *Condition { return &Condition{Not: c} }

func values(conditions []*Condition) (all []Condition) {
	for _, c := range conditions {
		all = append(all, *c)
	}
	return all
}
