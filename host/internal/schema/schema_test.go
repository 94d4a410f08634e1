package schema_test

import (
	"fmt"
	"strings"
	"testing"

	"foundry/host/internal/schema"
)

func validate(t *testing.T, source, input string) error {
	t.Helper()
	s, err := schema.Compile([]byte(source))
	if err != nil {
		t.Fatalf("%.200s: %v", source, err)
	}
	return s.Validate([]byte(input))
}

const order = `{"type":"object","required":["id"],"additionalProperties":false,"properties":{
	"id":{"type":"integer"},
	"size":{"enum":["small","large"]},
	"items":{"type":"array","items":{"type":"object","properties":{"count":{"type":"integer","minimum":1}}}},
	"address":{"type":"object","properties":{"items_left":{"type":"string"}}},
	"gift note":{"type":"string"}}}`

func TestMessageNamesTheFieldAndWhatItNeeds(t *testing.T) {
	for input, want := range map[string][]string{
		`{}`:                                  {"required", `"id"`},
		`{"id":"7"}`:                          {"id: ", `"string"`, `"integer"`},
		`{"id":null}`:                         {"id: ", "null", `"integer"`},
		`{"id":1.5}`:                          {"id: ", `"integer"`},
		`{"id":1,"size":"huge"}`:              {"size: ", "small", "large"},
		`{"id":1,"colour":"red"}`:             {"", `"colour"`},
		`{"id":1,"items":[{"count":0}]}`:      {"items[].count: ", "minimum: 0 is less than 1"},
		`{"id":1,"address":{"items_left":3}}`: {"address.items_left: ", `"string"`},
		`{"id":1,"gift note":3}`:              {"gift note: ", `"string"`},
	} {
		message := fmt.Sprint(validate(t, order, input))
		for _, part := range want {
			if !strings.HasPrefix(message, want[0]) || !strings.Contains(message, part) || strings.Contains(message, "validating") || strings.Contains(message, "reflect") {
				t.Errorf("%s gives %q, want %q", input, message, want)
				break
			}
		}
	}
}

func TestMessageAboutAHugeValueIsShortAndKeepsItsPoint(t *testing.T) {
	message := fmt.Sprint(validate(t, order, `{"id":"`+strings.Repeat("é", 50_000)+`"}`))
	if len(message) > 1100 || !strings.Contains(message, `"integer"`) {
		t.Errorf("got %d bytes: %.1200s", len(message), message)
	}
}

func TestGoodArgumentsPass(t *testing.T) {
	for _, c := range [][2]string{
		{order, `{"id":9007199254740993,"size":"small","items":[{"count":2}]}`},
		{`{}`, `{"anything":1}`},
		{`{"properties":{"child":{"$ref":"#"}}}`, `{"child":{"child":{}}}`},
		{`{"properties":{"$ref":{"type":"string"},"$id":{"default":{"$ref":"data"}}}}`, `{"$ref":"text"}`},
		{`{"$schema":"http://json-schema.org/draft-04/schema#","definitions":{"a/b":{}},"properties":{"x":{"$ref":"#/definitions/a~1b"}}}`, `{"x":1}`},
		{`{"$schema":"https://json-schema.org/draft/2019-09/schema"}`, `{}`},
	} {
		if err := validate(t, c[0], c[1]); err != nil {
			t.Errorf("%s against %s: %v", c[1], c[0], err)
		}
	}
}

func TestSchemaThatCannotBeCheckedIsRefused(t *testing.T) {
	for source, want := range map[string]string{
		`[]`:                                    "not a JSON object",
		`{"type":"string"}`:                     "only an object will do",
		`{"$ref":"https://example.com/s.json"}`: "not a part of it",
		`{"$ref":"#/$defs/absent"}`:             "not a part of it",
		`{"not":{"$dynamicRef":"#a"}}`:          "$dynamicRef",
		`{"not":{"$id":"other"}}`:               "$id",
		strings.Repeat(`{"not":`, 300) + "{}" + strings.Repeat("}", 300): "nested more than",
		`{"title":"` + strings.Repeat("x", schema.MaxSize) + `"}`:        "larger than",
	} {
		if _, err := schema.Compile([]byte(source)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.100s gives %v, want %q", source, err, want)
		}
	}
}

// A stack overflow cannot be recovered from, so a failure here ends the test binary.
func TestEndlessReferenceGivesAnErrorHoweverItIsSpelled(t *testing.T) {
	for _, source := range []string{
		`{"$ref":"#"}`,
		`{"$ref":"#/$defs/a","$defs":{"a":{"allOf":[{"$ref":"#/$defs/b"}]},"b":{"not":{"$ref":"#/$defs/a"}}}}`,
		`{"dependentSchemas":{"x":{"$ref":"#"}}}`,
		`{"properties":{"x":{"$ref":"#/properties/x"}}}`,
		`{"propertyNames":{"$ref":"#/propertyNames"}}`,
		`{"$REF":"#","required":["y"]}`,
		`{"AllOf":[{"$ref":"#"}],"required":["y"]}`,
		`{"not":{"$ref":"#"},"not":{}}`,
		`{"properties":{"x":{"$ref":"#/properties/x"}},"properties":{},"required":["y"]}`,
	} {
		s, err := schema.Compile([]byte(source))
		if err == nil && s.Validate([]byte(`{"x":1}`)) == nil {
			t.Errorf("%s gives no error", source)
		}
	}
}

func TestExponentialReferencesAreNotFollowed(t *testing.T) {
	var defs strings.Builder
	for i := range 60 {
		fmt.Fprintf(&defs, `"d%d":{"allOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]},`, i, i+1)
	}
	for source, input := range map[string]string{
		`{"$ref":"#/$defs/d0","$defs":{` + defs.String() + `"d60":{}}}`: `{}`,
		`{"properties":{"x":{"allOf":[{"$ref":"#"},{"$ref":"#"}]}}}`:    strings.Repeat(`{"x":`, 60) + "{}" + strings.Repeat("}", 60),
	} {
		if err := validate(t, source, input); err == nil || !strings.Contains(err.Error(), "to check") {
			t.Errorf("%.100s gives %v", source, err)
		}
	}
}
