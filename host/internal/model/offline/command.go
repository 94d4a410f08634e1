package offline

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"foundry/host/internal/loop"
)

// findTool returns the tool that the message names first, as a whole word, and
// what follows the name. Of two names that start at one place, the longer wins.
func findTool(tools []loop.Tool, message string) (tool loop.Tool, rest string, ok bool) {
	start := len(message)
	for _, t := range tools {
		name := regexp.MustCompile(`(?i)(?:^|[^\pL\pN_-])(` + regexp.QuoteMeta(strings.ToValidUTF8(t.Name, "")) + `)(?:$|[^\pL\pN_=-])`)
		at := name.FindStringSubmatchIndex(message)
		if at == nil || at[2] > start {
			continue
		}
		if at[2] < start || len(t.Name) > len(tool.Name) || message[at[2]:at[3]] == t.Name && len(t.Name) == len(tool.Name) {
			tool, start, rest, ok = t, at[2], message[at[3]:], true
		}
	}
	if start > 0 && ok {
		// Quotes around the name, and the sentence's own ending, are no arguments.
		if quote := message[start-1 : start]; strings.ContainsAny(quote, "`'\"") {
			rest = strings.Replace(rest, quote, "", 1)
		}
		rest = sentenceEnd.ReplaceAllString(rest, "$1")
	}
	return tool, strings.TrimLeft(rest, ":,?!"), ok
}

var (
	sentenceEnd = regexp.MustCompile(`(^|[\pL\pN"'}\]])[.?!]\s*$`)
	keyPrefix   = regexp.MustCompile(`^([\pL_][\pL\pN_.-]*)=`)
)

// word is a value from the message, with its key if it was written key=value.
type word struct {
	key, value string
}

// arguments builds a call's input from the words after the tool's name.
func arguments(params []parameter, text string) json.RawMessage {
	input := map[string]any{}
	var bare []string
	for _, w := range split(text) {
		var object map[string]json.RawMessage
		switch {
		case w.key != "":
			p := parameter{name: w.key}
			if i := slices.IndexFunc(params, func(p parameter) bool { return p.name == w.key }); i >= 0 {
				p = params[i]
			}
			input[p.name] = p.schema.coerce(w.value)
		case json.Unmarshal([]byte(w.value), &object) == nil && object != nil:
			for key, value := range object {
				input[key] = value
			}
		default:
			bare = append(bare, w.value)
		}
	}
	fill(input, params, bare)
	data, _ := json.Marshal(input) // every raw value has been validated
	return data
}

// fill gives bare values to the required parameters that have none, in order.
// Words that cannot be a parameter's value are passed over, so that "add 2 and 3"
// works, and a last parameter that is a string takes all that is left.
func fill(input map[string]any, params []parameter, bare []string) {
	open := slices.DeleteFunc(slices.Clone(params), func(p parameter) bool {
		_, given := input[p.name]
		return given || !p.required
	})
	for i, p := range open {
		if len(bare) == 0 {
			return
		}
		if i == len(open)-1 && p.schema.kind() == "string" && p.schema.Enum == nil {
			input[p.name] = strings.Join(bare, " ")
			return
		}
		at := max(0, slices.IndexFunc(bare, p.schema.fits))
		input[p.name], bare = p.schema.coerce(bare[at]), bare[at+1:]
	}
}

func (s schema) fits(text string) bool {
	if s.Enum != nil {
		return slices.ContainsFunc(s.Enum, func(choice json.RawMessage) bool { return strings.Trim(string(choice), `"`) == text })
	}
	_, isString := s.coerce(text).(string)
	return !isString || s.kind() == "string" || s.kind() == ""
}

func split(text string) []word {
	var words []word
	for {
		text = strings.TrimLeftFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == ',' })
		if text == "" {
			return words
		}
		var w word
		if key := keyPrefix.FindStringSubmatch(text); key != nil {
			w.key, text = key[1], text[len(key[0]):]
		}
		w.value, text = cutValue(text)
		words = append(words, w)
	}
}

// cutValue takes a JSON value, a quoted string or a run without spaces off the front of text.
func cutValue(text string) (value, rest string) {
	if strings.IndexAny(text, `{["`) == 0 {
		var raw json.RawMessage
		if json.NewDecoder(strings.NewReader(text)).Decode(&raw) == nil {
			if raw[0] != '"' || json.Unmarshal(raw, &value) != nil {
				value = string(raw)
			}
			return value, text[len(raw):]
		}
	}
	if strings.IndexAny(text, "\"'`") == 0 {
		if value, rest, ok := strings.Cut(text[1:], text[:1]); ok {
			return value, rest
		}
	}
	end := strings.IndexFunc(text, unicode.IsSpace)
	if end < 0 {
		return text, ""
	}
	return strings.TrimSuffix(text[:end], ","), text[end:]
}
