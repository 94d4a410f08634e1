package sdktest

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"reflect"
	"regexp"
	"slices"
	"unicode/utf8"

	"foundry/sdk/internal/codec"
)

// validate checks a tool's input against the common keywords.
func validate(schema, input json.RawMessage) error {
	return validateAs("input", map[string]any{"type": "object"}, schema, input)
}

// validateValue is [validate] for an answer to a form.
func validateValue(schema, value json.RawMessage) error {
	return validateAs("the value", nil, schema, value)
}

func validateAs(path string, rules map[string]any, schema, input json.RawMessage) error {
	if len(schema) > 0 {
		if err := codec.UnmarshalExact(schema, &rules); err != nil {
			return err
		}
	}
	var value any
	if err := codec.UnmarshalExact(input, &value); err != nil {
		return err
	}
	return check(rules, value, path)
}

// bounds are the keywords that limit a measure of a value, and the comparisons that break them.
var bounds = []struct {
	keyword, of, complaint string
	broken                 []int
}{
	{"minimum", "number", "is less than", []int{-1}},
	{"maximum", "number", "is more than", []int{1}},
	{"exclusiveMinimum", "number", "is not more than", []int{-1, 0}},
	{"exclusiveMaximum", "number", "is not less than", []int{0, 1}},
	{"minLength", "string", "has fewer characters than", []int{-1}},
	{"maxLength", "string", "has more characters than", []int{1}},
	{"minItems", "array", "has fewer items than", []int{-1}},
	{"maxItems", "array", "has more items than", []int{1}},
}

func checkBounds(rules map[string]any, value any, path string) error {
	measure := number(value)
	switch value := value.(type) {
	case string:
		measure = big.NewRat(int64(utf8.RuneCountInString(value)), 1)
		if pattern, ok := rules["pattern"].(string); ok {
			if matches, _ := regexp.MatchString(pattern, value); !matches {
				return fmt.Errorf("%s does not match %s", path, pattern)
			}
		}
	case []any:
		measure = big.NewRat(int64(len(value)), 1)
	}
	for _, b := range bounds {
		if limit := number(rules[b.keyword]); limit != nil && measure != nil && hasType(value, b.of) && slices.Contains(b.broken, measure.Cmp(limit)) {
			return fmt.Errorf("%s %s %v", path, b.complaint, rules[b.keyword])
		}
	}
	return nil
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
	if err := checkBounds(rules, value, path); err != nil {
		return err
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
