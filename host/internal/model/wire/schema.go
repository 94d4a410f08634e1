package wire

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
)

type object = map[string]any

// maxFlattenSteps ends the flattening of a schema that refers to itself.
const maxFlattenSteps = 256

// maxCachedBytes is the size at which a [schemaCache] starts afresh.
const maxCachedBytes = 4 << 20

// schemaCache remembers normalised schemas, since every turn sends the same ones.
type schemaCache struct {
	mu      sync.Mutex
	schemas map[string]json.RawMessage
	bytes   int
}

func (c *schemaCache) normalize(raw json.RawMessage) (json.RawMessage, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if schema, ok := c.schemas[string(raw)]; ok {
		return schema, nil
	}
	schema, err := normalizeSchema(raw)
	if err != nil {
		return nil, err
	}
	if c.schemas == nil || c.bytes > maxCachedBytes {
		c.schemas, c.bytes = map[string]json.RawMessage{}, 0
	}
	c.schemas[string(raw)], c.bytes = schema, c.bytes+len(raw)+len(schema)
	return schema, nil
}

// normalizeSchema returns a schema that every provider takes: a plain object with
// properties at the top, and items for every array. It may allow more than the
// original, which is what arguments are checked against. A schema that needs no
// change is returned as it is, so its properties keep their order.
func normalizeSchema(raw json.RawMessage) (json.RawMessage, error) {
	original, err := decodeSchema(raw)
	if err != nil {
		return nil, err
	}
	schema, _ := decodeSchema(raw)
	if schema == nil {
		schema = object{}
	}
	steps := maxFlattenSteps
	if properties, required := flatten(schema, schema, &steps); len(required) > 0 {
		schema["properties"], schema["required"] = properties, required
	} else {
		schema["properties"] = properties
	}
	schema["type"] = "object"
	for _, key := range []string{"$ref", "allOf", "anyOf", "oneOf", "enum", "const", "not"} {
		delete(schema, key)
	}
	complete(schema)
	if reflect.DeepEqual(schema, original) {
		return raw, nil
	}
	return json.Marshal(schema)
}

func decodeSchema(raw json.RawMessage) (schema object, err error) {
	if text := string(bytes.TrimSpace(raw)); text == "" || text == "true" {
		return nil, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	err = decoder.Decode(&schema)
	return schema, err
}

// flatten returns every property that any branch of the schema has, and the names that all require.
func flatten(root, schema object, steps *int) (properties object, required []any) {
	properties = object{}
	if *steps--; *steps < 0 {
		return properties, nil
	}
	own, _ := schema["properties"].(object)
	maps.Copy(properties, own)
	required = slices.Clone(list(schema["required"]))
	merge := func(branch any) []any {
		sub, _ := branch.(object)
		subProperties, subRequired := flatten(root, sub, steps)
		for name, property := range subProperties {
			if earlier, ok := properties[name]; ok && !reflect.DeepEqual(earlier, property) {
				property = object{"anyOf": []any{earlier, property}}
			}
			properties[name] = property
		}
		return subRequired
	}
	require := func(names []any) {
		for _, name := range names {
			if !contains(required, name) {
				required = append(required, name)
			}
		}
	}
	if ref, ok := schema["$ref"].(string); ok {
		require(merge(resolve(root, ref)))
	}
	for _, branch := range list(schema["allOf"]) {
		require(merge(branch))
	}
	for _, key := range []string{"anyOf", "oneOf"} {
		var common []any
		for i, branch := range list(schema[key]) {
			names := merge(branch)
			if i == 0 {
				common = names
			}
			common = slices.DeleteFunc(common, func(name any) bool { return !contains(names, name) })
		}
		require(common)
	}
	return properties, required
}

// resolve follows a reference within the schema, and returns nil for any other.
func resolve(root object, ref string) any {
	path, local := strings.CutPrefix(ref, "#/")
	if !local {
		return nil
	}
	var at any = root
	for key := range strings.SplitSeq(path, "/") {
		parent, _ := at.(object)
		at = parent[key]
	}
	return at
}

// complete fills in what providers insist on, in a schema and all that it holds.
func complete(value any) any {
	if value == true {
		return object{}
	}
	schema, ok := value.(object)
	if !ok {
		return value
	}
	for _, key := range []string{"required", "properties", "items"} {
		if schema[key] == nil {
			delete(schema, key)
		}
	}
	if items, ok := schema["items"]; ok {
		schema["items"] = complete(items)
	} else if schema["type"] == "array" || contains(list(schema["type"]), "array") {
		schema["items"] = object{}
	}
	complete(schema["additionalProperties"])
	for _, key := range []string{"properties", "patternProperties", "$defs", "definitions"} {
		named, _ := schema[key].(object)
		for name, sub := range named {
			named[name] = complete(sub)
		}
	}
	for _, key := range []string{"allOf", "anyOf", "oneOf", "prefixItems", "items"} {
		subs := list(schema[key])
		for i, sub := range subs {
			subs[i] = complete(sub)
		}
	}
	return schema
}

func list(value any) []any {
	items, _ := value.([]any)
	return items
}

// contains is safe for values that cannot be compared with ==.
func contains(items []any, value any) bool {
	return slices.ContainsFunc(items, func(item any) bool { return reflect.DeepEqual(item, value) })
}
