package event

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// redactedMark stands where something was taken out of an event.
const redactedMark = "[redacted]"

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

// document returns the data itself unless something in it matched.
func (r Redactor) document(data []byte, isEvent bool) []byte {
	w := rewriter{Redactor: r, in: json.NewDecoder(bytes.NewReader(data))}
	w.in.UseNumber()
	if !json.Valid(data) || w.value(isEvent) != nil || !w.changed {
		return data
	}
	return w.out
}

// rewriter copies JSON token by token. A map would hide the first of two equal keys.
type rewriter struct {
	Redactor
	in      *json.Decoder
	out     []byte
	changed bool
}

func (w *rewriter) value(isEvent bool) error {
	token, err := w.in.Token()
	switch v := token.(type) {
	case json.Delim:
		return w.container(v, isEvent)
	case json.Number:
		if clean := w.text(v.String()); clean != v.String() {
			token = clean
		}
	case string:
		if start := strings.TrimSpace(v); strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[") {
			inner := string(w.document([]byte(v), false))
			v, w.changed = inner, w.changed || inner != v
		}
		token = w.text(v)
	}
	w.out = append(w.out, Marshal(token)...)
	return err
}

func (w *rewriter) container(open json.Delim, isEvent bool) (err error) {
	w.out = append(w.out, open.String()...)
	for separator := ""; err == nil && w.in.More(); separator = "," {
		if w.out = append(w.out, separator...); open == '{' {
			err = w.field(isEvent)
		} else {
			err = w.value(false)
		}
	}
	if err != nil {
		return err
	}
	token, err := w.in.Token()
	closing, _ := token.(json.Delim)
	w.out = append(w.out, closing.String()...)
	return err
}

func (w *rewriter) field(isEvent bool) error {
	token, err := w.in.Token()
	if err != nil {
		return err
	}
	key, _ := token.(string)
	named := slices.ContainsFunc(w.Fields, func(name string) bool { return strings.EqualFold(name, key) })
	exempt := isEvent && structural[key] != nil
	if !exempt {
		key = w.text(key)
	}
	if w.out = append(append(w.out, Marshal(key)...), ':'); !named && !exempt {
		return w.value(false)
	}
	var value json.RawMessage
	switch err = w.in.Decode(&value); {
	case named:
		value, w.changed = Marshal(redactedMark), true
	case !structural[key].Match(value):
		clean := w.document(value, false)
		value, w.changed = clean, w.changed || !bytes.Equal(clean, value)
	}
	w.out = append(w.out, value...)
	return err
}

var (
	idShape     = regexp.MustCompile(`^"(apr|call|run)_\w{1,40}"$`)
	hashShape   = regexp.MustCompile(`^"[0-9a-f]{64}"$`)
	numberShape = regexp.MustCompile(`^\d{1,12}(\.\d{1,3})?$`)
	usageShape  = regexp.MustCompile(`^\{("[A-Za-z]+Tokens":\d{1,12},?)*\}$`)
)

// structural are the fields whose values the host makes up, which a pattern for long
// numbers would spoil. Only a value of the host's shape is let through, since a
// plugin's event may use the same names.
var structural = map[string]*regexp.Regexp{
	"approvalId": idShape, "callId": idShape, "steeredFrom": idShape, "record": hashShape, "usage": usageShape,
	"attempt": numberShape, "delayMs": numberShape, "durationMs": numberShape, "firstTokenMs": numberShape,
	"sequence": numberShape, "turn": numberShape, "turns": numberShape,
	"parentCallId": idShape, "subagentRunId": idShape,
}

func (w *rewriter) text(text string) string {
	for _, pattern := range w.Patterns {
		if pattern.MatchString(text) {
			text, w.changed = pattern.ReplaceAllLiteralString(text, redactedMark), true
		}
	}
	return text
}
