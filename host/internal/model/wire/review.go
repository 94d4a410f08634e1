package wire

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
)

// MaxTools is the most that OpenAI takes in one request.
const MaxTools = 128

// Objection is something in a tool's definition that a provider does not take.
type Objection struct {
	// Path leads from the tool to the place, as in ".inputSchema.properties.tags".
	Path    string
	Message string
	// Fatal means that requests to the provider fail. Otherwise the copy that is sent
	// is mended, or only some models object.
	Fatal bool
}

var (
	propertyKey = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)
	jsonTypes   = []any{"string", "number", "integer", "boolean", "object", "array", "null"}
)

// Review returns what providers would object to in a tool. The path of the schema is given.
func Review(name, path string, raw json.RawMessage) []Objection {
	var r review
	if sent := newToolNames(nil).toWire(name); sent != name {
		r.add(false, ".name", "providers take up to %d letters, digits, dashes and underscores, so the model sees it as %q; rename it, or use that name in prompts", maxNameLength, sent)
	}
	schema, err := decodeSchema(raw)
	if err != nil || schema == nil {
		return r
	}
	for _, key := range []string{"allOf", "anyOf", "oneOf", "enum", "const", "not"} {
		if _, ok := schema[key]; ok {
			r.add(false, path+"."+key, "OpenAI and Anthropic refuse %s at the top of a schema, so the model is sent a looser one and may make calls that fail; move it into a property", key)
		}
	}
	steps := maxFlattenSteps
	properties, required := flatten(schema, schema, &steps)
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		if !propertyKey.MatchString(key) {
			r.add(true, path+".properties", "Anthropic refuses every request that offers the property %.80q; name it with 1 to 64 letters, digits, dots, dashes and underscores", key)
		}
	}
	r.undefined(path, properties, required)
	r.walk(path, schema)
	return r
}

type review []Objection

func (r *review) add(fatal bool, path, format string, args ...any) {
	*r = append(*r, Objection{path, fmt.Sprintf(format, args...), fatal})
}

func (r *review) undefined(path string, properties object, required []any) {
	for _, name := range required {
		if key, _ := name.(string); properties[key] == nil {
			r.add(false, path+".required", "%.80q is required but is not among the properties, which Gemini refuses; add it, or correct the name", key)
		}
	}
}

func (r *review) walk(path string, value any) {
	schema, ok := value.(object)
	if !ok {
		return
	}
	types := list(schema["type"])
	if single, ok := schema["type"].(string); ok {
		types = []any{single}
	}
	for _, t := range types {
		if !contains(jsonTypes, t) {
			r.add(true, path+".type", "%.40q is not a type, so providers refuse it and no value fits; use string, number, integer, boolean, object, array or null", fmt.Sprint(t))
		}
	}
	switch items := schema["items"]; {
	case list(items) != nil:
		r.add(true, path+".items", "a list of items is from an older draft of JSON Schema, which OpenAI and Anthropic refuse; use prefixItems, or one schema for all items")
	case items == nil && contains(types, "array"):
		r.add(false, path, "OpenAI and Gemini refuse an array without items, so the model is told that any item will do; add items")
	}
	if slices.ContainsFunc(list(schema["enum"]), func(v any) bool { _, text := v.(string); return !text && v != nil }) {
		r.add(false, path+".enum", "Gemini may refuse an enum of anything but strings; use strings, or minimum and maximum")
	}
	for _, key := range []string{"properties", "patternProperties", "$defs", "definitions"} {
		named, _ := schema[key].(object)
		for _, name := range slices.Sorted(maps.Keys(named)) {
			at := fmt.Sprintf("%s.%s.%.80s", path, key, cmp.Or(name, `""`))
			sub, _ := named[name].(object)
			if own, _ := sub["properties"].(object); own != nil && sub["allOf"] == nil && sub["$ref"] == nil {
				r.undefined(at, own, list(sub["required"]))
			}
			r.walk(at, named[name])
		}
	}
	for _, key := range []string{"items", "additionalProperties", "allOf", "anyOf", "oneOf", "prefixItems"} {
		r.walk(path+"."+key, schema[key])
		for i, sub := range list(schema[key]) {
			r.walk(fmt.Sprintf("%s.%s[%d]", path, key, i), sub)
		}
	}
}
