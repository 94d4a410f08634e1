package schema

import (
	"encoding/json"
	"math"
	"strings"
)

// maxSampleValues bounds a sample, whose schema may refer to itself.
const maxSampleValues = 1000

var sampleStrings = map[string]string{
	"date-time": "2030-01-02T03:04:05Z", "date": "2030-01-02", "time": "03:04:05Z", "email": "user@example.com",
	"uri": "https://example.com/", "hostname": "example.com", "uuid": "00000000-0000-4000-8000-000000000000",
}

// Sample makes the smallest input that the schema is likely to take, from its examples
// and defaults where it has them. It reports whether that input is valid.
func (s *Schema) Sample() (json.RawMessage, bool) {
	root, _ := s.root.(map[string]any)
	value := (&sampler{root: root, left: maxSampleValues}).of(root)
	if _, ok := value.(map[string]any); !ok {
		value = map[string]any{}
	}
	input, err := json.Marshal(value)
	return input, err == nil && s.Validate(input) == nil
}

type sampler struct {
	root map[string]any
	left int
}

func (s *sampler) of(value any) any {
	schema, _ := value.(map[string]any)
	if s.left--; s.left < 0 {
		return nil
	}
	for _, key := range []string{"const", "examples", "default", "enum"} {
		if given, ok := schema[key]; ok && (key == "const" || key == "default") {
			return given
		} else if choices, _ := given.([]any); len(choices) > 0 {
			return choices[0]
		}
	}
	if ref, ok := schema["$ref"].(string); ok {
		return s.of(s.resolve(ref))
	}
	kind, _ := schema["type"].(string)
	kinds, _ := schema["type"].([]any)
	for _, k := range kinds {
		if kind == "" || kind == "null" {
			kind, _ = k.(string)
		}
	}
	for _, key := range []string{"oneOf", "anyOf", "allOf"} {
		if branches, _ := schema[key].([]any); len(branches) > 0 && schema["properties"] == nil {
			return s.of(branches[0])
		}
	}
	return s.ofKind(kind, schema)
}

func (s *sampler) ofKind(kind string, schema map[string]any) any {
	bound := func(key string, otherwise float64) float64 {
		if n, ok := schema[key].(float64); ok {
			return n
		}
		return otherwise
	}
	switch {
	case kind == "object" || schema["properties"] != nil:
		object := map[string]any{}
		properties, _ := schema["properties"].(map[string]any)
		required, _ := schema["required"].([]any)
		for _, name := range required {
			key, _ := name.(string)
			object[key] = s.of(properties[key])
		}
		return object
	case kind == "array":
		items := []any{}
		for float64(len(items)) < bound("minItems", 0) && s.left > 0 {
			items = append(items, s.of(schema["items"]))
		}
		return items
	case kind == "number" || kind == "integer":
		least := max(1, bound("minimum", 1), math.Floor(bound("exclusiveMinimum", 0))+1)
		return min(least, bound("maximum", least), math.Ceil(bound("exclusiveMaximum", least+1))-1)
	case kind == "boolean":
		return false
	case kind == "null":
		return nil
	}
	if format, _ := schema["format"].(string); sampleStrings[format] != "" {
		return sampleStrings[format]
	}
	const word, longest = "example", 1000
	length := int(max(0, min(max(float64(len(word)), bound("minLength", 0)), bound("maxLength", longest), longest)))
	return strings.Repeat(word, length/len(word)+1)[:length]
}

func (s *sampler) resolve(ref string) any {
	var at any = s.root
	for _, key := range strings.Split(ref, "/")[1:] {
		parent, _ := at.(map[string]any)
		at = parent[key]
	}
	return at
}
