package offline

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// parameter is one property of a tool's input.
type parameter struct {
	name     string
	required bool
	schema   schema
}

// schema is as much of JSON Schema as it takes to type a value.
type schema struct {
	Type       any               `json:"type"`
	Enum       []json.RawMessage `json:"enum"`
	Items      *schema           `json:"items"`
	AnyOf      []schema          `json:"anyOf"`
	OneOf      []schema          `json:"oneOf"`
	Properties map[string]schema `json:"properties"`
	Required   []string          `json:"required"`
}

// parameters returns the required parameters in the schema's order, then the others by name.
func parameters(raw json.RawMessage) []parameter {
	var s schema
	_ = json.Unmarshal(raw, &s) // what cannot be read is left without a type
	var params []parameter
	for _, name := range s.Required {
		params = append(params, parameter{name, true, s.Properties[name]})
	}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		if !slices.Contains(s.Required, name) {
			params = append(params, parameter{name, false, s.Properties[name]})
		}
	}
	return params
}

func (p parameter) usage() string {
	var choices []string
	for _, choice := range p.schema.Enum {
		choices = append(choices, strings.Trim(string(choice), `"`))
	}
	usage := fmt.Sprintf("%s=<%s>", p.name, cmp.Or(strings.Join(choices, "|"), p.schema.kind(), "value"))
	if !p.required {
		return "[" + usage + "]"
	}
	return usage
}

// kind returns the first type other than null that the schema allows, if any.
func (s schema) kind() string {
	types, ok := s.Type.([]any)
	if !ok {
		types = []any{s.Type}
	}
	for _, t := range types {
		if name, ok := t.(string); ok && name != "null" {
			return name
		}
	}
	for _, alternative := range slices.Concat(s.AnyOf, s.OneOf) {
		if kind := alternative.kind(); kind != "" {
			return kind
		}
	}
	return ""
}

// coerce gives text the schema's type. Text that does not fit stays a string,
// so that the toolbox's validation says what is wrong with it.
func (s schema) coerce(text string) any {
	switch kind := s.kind(); {
	case kind == "string":
		return text
	case kind == "boolean":
		switch strings.ToLower(text) {
		case "true", "yes", "on", "1":
			return true
		case "false", "no", "off", "0":
			return false
		}
	case kind == "array" && (!strings.HasPrefix(text, "[") || !json.Valid([]byte(text))):
		item, items := cmp.Or(s.Items, &schema{}), []any{}
		for field := range strings.FieldsFuncSeq(strings.Trim(text, "[]"), func(r rune) bool { return r == ',' }) {
			items = append(items, item.coerce(strings.TrimSpace(field)))
		}
		return items
	case json.Valid([]byte(text)):
		return json.RawMessage(text)
	}
	return text
}
