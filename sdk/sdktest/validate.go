package sdktest

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"reflect"
	"slices"

	"foundry/sdk/internal/guest"
)

// validate checks a tool's input against the keywords that sdk.NewTool writes.
func validate(schema, input json.RawMessage) error {
	rules := map[string]any{"type": "object"}
	if len(schema) > 0 {
		if err := guest.Unmarshal(schema, &rules); err != nil {
			return err
		}
	}
	var value any
	if err := guest.Unmarshal(input, &value); err != nil {
		return err
	}
	return check(rules, value, "input")
}

func check(schema, value any, path string) error {
	if schema == false {
		return fmt.Errorf("%s is not allowed", path)
	}
	rules, _ := schema.(map[string]any)
	if want, ok := rules["type"].(string); ok && !hasType(value, want) {
		return fmt.Errorf("%s is not of type %s", path, want)
	}
	if choices, ok := rules["enum"].([]any); ok && !slices.ContainsFunc(choices, func(c any) bool { return equal(c, value) }) {
		return fmt.Errorf("%s is not one of %v", path, choices)
	}
	if n, least := number(value), number(rules["minimum"]); n != nil && least != nil && n.Cmp(least) < 0 {
		return fmt.Errorf("%s is less than %v", path, rules["minimum"])
	}
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			if err := check(rules["items"], item, fmt.Sprintf("%s[%d]", path, i)); err != nil {
				return err
			}
		}
	case map[string]any:
		return checkObject(rules, value, path)
	}
	return nil
}

func checkObject(rules, object map[string]any, path string) error {
	required, _ := rules["required"].([]any)
	for _, name := range required {
		if _, present := object[fmt.Sprint(name)]; !present {
			return fmt.Errorf("%s.%s is required", path, name)
		}
	}
	properties, _ := rules["properties"].(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(object)) {
		schema, listed := properties[name]
		if !listed && rules["patternProperties"] == nil {
			schema = rules["additionalProperties"]
		}
		if err := check(schema, object[name], path+"."+name); err != nil {
			return err
		}
	}
	return nil
}

func hasType(value any, want string) bool {
	switch value.(type) {
	case string:
		return want == "string"
	case bool:
		return want == "boolean"
	case []any:
		return want == "array"
	case map[string]any:
		return want == "object"
	case json.Number:
		n := number(value)
		return want == "number" || want == "integer" && n != nil && n.IsInt()
	}
	return want == "null"
}

func equal(a, b any) bool {
	if x, y := number(a), number(b); x != nil && y != nil {
		return x.Cmp(y) == 0
	}
	return reflect.DeepEqual(a, b)
}

// number returns the exact value of a JSON number, and nil for anything else.
func number(value any) *big.Rat {
	text, _ := value.(json.Number)
	n, _ := new(big.Rat).SetString(string(text))
	return n
}
