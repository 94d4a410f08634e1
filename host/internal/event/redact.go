package event

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Redacted stands where something was taken out of an event.
const Redacted = "[redacted]"

// streamWindow is the longest match that is sure to be found in streamed text.
// That much is held back until more has come.
const streamWindow = 256

// Redactor takes matches of patterns, and fields by name, out of the data of
// events. The zero value takes out nothing.
type Redactor struct {
	Patterns []*regexp.Regexp
	// Fields are matched in any case and at any depth, also inside a string that holds JSON.
	Fields []string
}

// Active reports whether there is anything to take out.
func (r Redactor) Active() bool { return len(r.Patterns)+len(r.Fields) > 0 }

// JSON returns the data redacted, or the same bytes if nothing matched.
func (r Redactor) JSON(data []byte) []byte {
	if !r.Active() {
		return data
	}
	return r.document(data, true)
}

// Settled returns how much of a text that is still arriving can be redacted on its own.
func (r Redactor) Settled(text string) int {
	if len(r.Patterns) == 0 {
		return len(text)
	}
	n := max(0, len(text)-streamWindow)
	for n > 0 && !utf8.RuneStart(text[n]) {
		n--
	}
	for moved := true; moved; {
		moved = false
		for _, pattern := range r.Patterns {
			for _, match := range pattern.FindAllStringIndex(text, -1) {
				if match[0] < n && n < match[1] {
					n, moved = match[0], true
				}
			}
		}
	}
	return n
}

func (r Redactor) document(data []byte, isEvent bool) []byte {
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	var value any
	if dec.Decode(&value) != nil {
		return data
	}
	changed := false
	if value = r.value(value, isEvent, &changed); !changed {
		return data
	}
	return Marshal(value)
}

func (r Redactor) value(value any, isEvent bool, changed *bool) any {
	switch v := value.(type) {
	case map[string]any:
		clean := make(map[string]any, len(v))
		for key, field := range v {
			switch {
			case slices.ContainsFunc(r.Fields, func(name string) bool { return strings.EqualFold(name, key) }):
				clean[key], *changed = Redacted, true
			case isEvent && structural[key]:
				clean[key] = field
			default:
				clean[r.text(key, changed)] = r.value(field, false, changed)
			}
		}
		return clean
	case []any:
		for i, item := range v {
			v[i] = r.value(item, false, changed)
		}
	case json.Number:
		if clean := r.text(v.String(), changed); clean != v.String() {
			return clean
		}
	case string:
		if strings.ContainsAny(v[:min(1, len(v))], "{[") && json.Valid([]byte(v)) {
			inner := string(r.document([]byte(v), false))
			v, *changed = inner, *changed || inner != v
		}
		return r.text(v, changed)
	}
	return value
}

// structural are the fields whose values the host makes up. A pattern for long
// numbers would otherwise spoil ids, hashes and timings.
var structural = map[string]bool{
	"approvalId": true, "attempt": true, "callId": true, "delayMs": true, "durationMs": true, "firstTokenMs": true,
	"record": true, "sequence": true, "steeredFrom": true, "turn": true, "turns": true, "usage": true,
}

func (r Redactor) text(text string, changed *bool) string {
	for _, pattern := range r.Patterns {
		if pattern.MatchString(text) {
			text, *changed = pattern.ReplaceAllLiteralString(text, Redacted), true
		}
	}
	return text
}
