package plugin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"foundry/host/internal/suggest"
)

// examineJSON compares a document with the type that the host decodes it into. It
// reports whether the document can be decoded.
func (r *Report) examineJSON(where string, doc []byte, t reflect.Type) bool {
	var value any
	err := json.Unmarshal(doc, &value)
	syntax, _ := errors.AsType[*json.SyntaxError](err)
	switch {
	case len(doc) == 0:
		r.Add(Error, where, "it is empty; put the JSON in a block from alloc, and pass that to output_set")
		return false
	case syntax != nil:
		at := int(syntax.Offset)
		r.Add(Error, where, "it is not JSON: %v, at byte %d of %d, in %q", err, at, len(doc), doc[max(0, at-30):min(len(doc), at+10)])
		return false
	case !utf8.Valid(doc):
		r.Add(Warning, where, "it is not valid UTF-8, so some characters are replaced; encode it as UTF-8")
	}
	before := r.Errors
	r.examineValue(where, doc, t)
	return r.Errors == before
}

func (r *Report) examineValue(where string, doc json.RawMessage, t reflect.Type) {
	var fields map[string]json.RawMessage
	var items []json.RawMessage
	switch {
	case t.Kind() == reflect.Pointer:
		r.examineValue(where, doc, t.Elem())
	case t.Kind() == reflect.Struct && json.Unmarshal(doc, &fields) == nil:
		r.examineFields(where, fields, t)
	case t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Uint8 && json.Unmarshal(doc, &items) == nil:
		for i, item := range items[:min(len(items), maxParts)] {
			var entry struct{ Name string }
			_ = json.Unmarshal(item, &entry) // one without a name goes by its index
			r.examineValue(where+strings.TrimPrefix(PathOf("", i, entry.Name), "manifest."), item, t.Elem())
		}
	case json.Unmarshal(doc, reflect.New(t).Interface()) != nil:
		r.Add(Error, where, "it must be %s, not %s", describeType(t), clip(string(bytes.TrimSpace(doc)), 60))
	}
}

func (r *Report) examineFields(where string, fields map[string]json.RawMessage, t reflect.Type) {
	types := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			types[name] = field.Type
		}
	}
	known, names := slices.Sorted(maps.Keys(types)), slices.Sorted(maps.Keys(fields))
	for _, name := range names[:min(len(names), maxParts)] {
		i := slices.IndexFunc(known, func(k string) bool { return strings.EqualFold(k, name) })
		if i < 0 {
			r.Add(Warning, where, "the host ignores the field %.80q; %s", name, suggest.Hint(name, known))
			continue
		}
		if name != known[i] {
			r.Add(Warning, where, "the field %q is spelled %q in the ABI", name, known[i])
		}
		r.examineValue(fmt.Sprintf("%s.%s", where, name), fields[name], types[known[i]])
	}
}

func describeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Int, reflect.Int64:
		return "a whole number"
	case reflect.Float64:
		return "a number"
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return "standard base64 with padding"
		}
		return "a list"
	default:
		return "an object"
	}
}
