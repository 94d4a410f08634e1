// Package schema checks a tool's arguments or an agent's answer against its JSON
// Schema. Both come from outside, so the work that they can cause is bounded.
package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// MaxSize bounds a schema's JSON.
const MaxSize = 256 << 10

// Schema is a compiled schema. It is safe for concurrent use.
type Schema struct {
	root     any
	resolved *jsonschema.Resolved
}

// Compile reads the schema of an object. It may refer only to itself,
// by JSON pointer.
func Compile(raw json.RawMessage) (*Schema, error) { return compile(raw, true) }

// CompileValue is [Compile] for the schema of a value of any type.
func CompileValue(raw json.RawMessage) (*Schema, error) { return compile(raw, false) }

func compile(raw json.RawMessage, object bool) (*Schema, error) {
	if len(raw) > MaxSize {
		return nil, fmt.Errorf("it is larger than %d KiB", MaxSize>>10)
	}
	var root map[string]any
	if err := json.Unmarshal(raw, &root); err != nil || root == nil {
		return nil, errors.New("it is not a JSON object")
	}
	if t, ok := root["type"].(string); object && ok && t != "object" {
		return nil, fmt.Errorf("its type is %q, but only an object will do", t)
	}
	if err := checkReferences(root, root, 0); err != nil {
		return nil, err
	}
	var parsed jsonschema.Schema
	if err := json.Unmarshal(raw, &parsed); err != nil {
		return nil, err
	}
	// The validator knows two drafts by their exact addresses; the rest are near enough to one of them.
	if strings.Contains(parsed.Schema, "/draft-0") {
		parsed.Schema = "http://json-schema.org/draft-07/schema#"
	} else {
		parsed.Schema = ""
	}
	understood, err := asUnderstood(&parsed)
	if err != nil {
		return nil, err
	}
	resolved, err := parsed.Resolve(nil)
	if err != nil {
		return nil, err
	}
	return &Schema{root: understood, resolved: resolved}, nil
}

// asUnderstood returns a schema as the validator has read it, which is what the
// estimate must walk: the validator takes keywords in any case, and merges those
// that are repeated.
func asUnderstood(parsed *jsonschema.Schema) (root any, err error) {
	encoded, err := json.Marshal(parsed)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(encoded, &root); err != nil {
		return nil, err
	}
	return root, checkReferences(root, root, 0)
}

// Validate returns nil, or what is wrong with the input in words for a model.
func (s *Schema) Validate(input json.RawMessage) error {
	var value any
	if err := json.Unmarshal(input, &value); err != nil {
		return err
	}
	if !(&estimate{root: s.root}).affordable(s.root, value, 0) {
		return errors.New("the JSON is nested too deeply or too large to check")
	}
	if err := s.resolved.Validate(value); err != nil {
		return errors.New(plain(err.Error()))
	}
	return nil
}

var (
	location = regexp.MustCompile(`^validating (.*?): `)
	// The validator writes a whole number as 3/1, and its bound as 5.000000.
	awkwardNumber = regexp.MustCompile(`(\d)(?:/1|\.000000)\b`)
	boundKeyword  = regexp.MustCompile(`^(?:m\w+imum|exclusiveM\w+|multipleOf): `)
)

// plain keeps the innermost of the validator's nested locations, as a field's path.
func plain(message string) string {
	field := ""
	for {
		match := location.FindStringSubmatch(message)
		if match == nil {
			break
		}
		message = message[len(match[0]):]
		if strings.Contains(match[1], "/properties/") {
			field = strings.NewReplacer("/properties/", ".", "/items", "[]").Replace(match[1])
		}
	}
	const maxMessage = 1000
	if len(message) > maxMessage {
		message = strings.ToValidUTF8(message[:maxMessage/2]+"..."+message[len(message)-maxMessage/2:], "")
	}
	message = strings.ReplaceAll(message, "<invalid reflect.Value>", "null")
	if boundKeyword.MatchString(message) {
		message = awkwardNumber.ReplaceAllString(message, "$1")
	}
	if field == "" {
		return message
	}
	return strings.TrimPrefix(field, ".") + ": " + message
}
