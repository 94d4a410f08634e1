package schema

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

const (
	maxDepth = 200
	maxSteps = 1_000_000
)

// The keywords that hold schemas, by what those schemas are applied to.
var (
	sameValue = []string{"allOf", "anyOf", "oneOf", "not", "if", "then", "else"}
	sameByKey = []string{"dependentSchemas", "dependencies"}
	eachItem  = []string{"items", "prefixItems", "additionalItems", "contains", "unevaluatedItems"}
	eachField = []string{"additionalProperties", "unevaluatedProperties", "propertyNames"}
	// byName are the keywords whose keys are names and not keywords.
	byName = map[string]bool{
		"properties": true, "patternProperties": true, "$defs": true, "definitions": true,
		"dependentSchemas": true, "dependencies": true,
	}
	notSchemas = map[string]bool{"const": true, "default": true, "enum": true, "examples": true}
)

// estimate walks every subschema that the validator could apply to a value. The
// validator has no bound of its own: {"$ref":"#"} overflows its stack, and a few
// nested references take exponential time.
type estimate struct {
	root  any
	steps int
}

func (e *estimate) affordable(schema, value any, depth int) bool {
	if e.steps++; e.steps > maxSteps || depth > maxDepth {
		return false
	}
	if list, ok := schema.([]any); ok {
		for _, s := range list {
			if !e.affordable(s, value, depth) {
				return false
			}
		}
		return true
	}
	s, ok := schema.(map[string]any)
	if !ok {
		return true
	}
	if text, ok := value.(string); ok {
		pattern, _ := s["pattern"].(string)
		e.steps += len(text) * (1 + len(pattern)) / 256
	}
	if choices, ok := s["enum"].([]any); ok {
		e.steps += len(choices) / 16
	}
	for sub, v := range e.applications(s, value) {
		if sub != nil && !e.affordable(sub, v, depth+1) {
			return false
		}
	}
	return e.steps <= maxSteps
}

// applications yields each subschema of s with the value that it applies to.
func (e *estimate) applications(s map[string]any, value any) func(yield func(any, any) bool) {
	return func(yield func(any, any) bool) {
		more := true
		apply := func(sub, v any) { more = more && yield(sub, v) }
		if ref, ok := s["$ref"].(string); ok {
			apply(resolve(e.root, ref), value)
		}
		for _, keyword := range sameValue {
			apply(s[keyword], value)
		}
		for _, keyword := range sameByKey {
			for _, sub := range object(s[keyword]) {
				apply(sub, value)
			}
		}
		items, _ := value.([]any)
		e.steps += len(items) / 16
		for _, item := range items {
			for _, keyword := range eachItem {
				apply(s[keyword], item)
			}
		}
		e.steps += len(object(value)) / 16
		for name, field := range object(value) {
			apply(object(s["properties"])[name], field)
			for _, keyword := range eachField {
				apply(s[keyword], field)
			}
			for _, sub := range object(s["patternProperties"]) {
				apply(sub, field)
			}
		}
	}
}

// checkReferences refuses the references that the estimate could not follow.
func checkReferences(root, node any, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("it is nested more than %d deep", maxDepth)
	}
	list, _ := node.([]any)
	for keyword, value := range object(node) {
		ref, _ := value.(string)
		switch {
		case keyword == "$dynamicRef" || keyword == "$id" && depth > 0:
			return fmt.Errorf("it uses %s; refer to parts of it as \"#/$defs/NAME\"", keyword)
		case keyword == "$ref" && resolve(root, ref) == nil:
			return fmt.Errorf("$ref %q is not a part of it; refer to one as \"#/$defs/NAME\"", ref)
		case byName[keyword]:
			for _, sub := range object(value) {
				list = append(list, sub)
			}
		case !notSchemas[keyword]:
			list = append(list, value)
		}
	}
	for _, sub := range list {
		if err := checkReferences(root, sub, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// resolve follows a reference such as "#/$defs/a", and returns nil for any other kind.
func resolve(root any, ref string) any {
	pointer, err := url.PathUnescape(ref)
	if err != nil || pointer != "#" && !strings.HasPrefix(pointer, "#/") {
		return nil
	}
	node := root
	for _, token := range strings.Split(pointer, "/")[1:] {
		if list, ok := node.([]any); ok {
			i, err := strconv.Atoi(token)
			if err != nil || i < 0 || i >= len(list) {
				return nil
			}
			node = list[i]
		} else {
			node = object(node)[strings.NewReplacer("~1", "/", "~0", "~").Replace(token)]
		}
	}
	return node
}

func object(v any) map[string]any {
	m, _ := v.(map[string]any)
	return m
}
