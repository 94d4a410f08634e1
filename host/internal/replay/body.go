package replay

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"foundry/host/internal/event"
)

// Body is bytes, written in the most readable form that gives them back exactly:
// a JSON object as itself, text as a string or a list of lines, and the rest as
// {"$base64": "..."}.
type Body []byte

const (
	base64Key = `"$base64":`
	// textKey stands in an object for a "body" in base64 that is text, as most of HTTP's are.
	textKey = `"$text":`
	// jsonString matches one.
	jsonString = `"(?:[^"\\]|\\.)*"`
)

var (
	encodedBody = regexp.MustCompile(`"body":"[A-Za-z0-9+/]+=*"`)
	decodedBody = regexp.MustCompile(`"\$text":(?:` + jsonString + `|\[` + jsonString + `(?:,` + jsonString + `)*\])`)
)

// MarshalJSON implements [json.Marshaler].
func (b Body) MarshalJSON() ([]byte, error) {
	if !utf8.Valid(b) || bytes.IndexByte(b, 0) >= 0 {
		return event.Marshal(map[string][]byte{"$base64": b}), nil
	}
	if !isCompactObject(b) || bytes.Contains(b, []byte(base64Key)) || bytes.Contains(b, []byte(textKey)) {
		return marshalText(string(b)), nil
	}
	if !bytes.Contains(b, []byte(`"url":`)) {
		return b, nil
	}
	if shown := encodedBody.ReplaceAllFunc(b, showBody); json.Valid(shown) && bytes.Equal(decodedBody.ReplaceAllFunc(shown, hideBody), b) {
		return shown, nil
	}
	return b, nil
}

func isCompactObject(b []byte) bool {
	var compact bytes.Buffer
	return bytes.HasPrefix(b, []byte("{")) && json.Compact(&compact, b) == nil && bytes.Equal(compact.Bytes(), b)
}

// UnmarshalJSON implements [json.Unmarshaler].
func (b *Body) UnmarshalJSON(data []byte) error {
	var compact bytes.Buffer
	if err := json.Compact(&compact, data); err != nil {
		return err
	}
	switch data = compact.Bytes(); {
	case bytes.HasPrefix(data, []byte("{"+base64Key)):
		var wrapped map[string][]byte
		err := json.Unmarshal(data, &wrapped)
		*b = wrapped["$base64"]
		return err
	case data[0] == '{':
		*b = decodedBody.ReplaceAllFunc(data, hideBody)
		return nil
	}
	text, err := unmarshalText(data)
	*b = Body(text)
	return err
}

func marshalText(text string) []byte {
	if strings.Contains(text, "\n") {
		return event.Marshal(strings.Split(text, "\n"))
	}
	return event.Marshal(text)
}

func unmarshalText(data []byte) (text string, _ error) {
	var lines []string
	if json.Unmarshal(data, &text) == nil {
		return text, nil
	}
	if json.Unmarshal(data, &lines) != nil {
		return "", errors.New("a body is an object, a string or a list of lines")
	}
	return strings.Join(lines, "\n"), nil
}

func showBody(field []byte) []byte {
	text, err := base64.StdEncoding.DecodeString(string(field[len(`"body":"`) : len(field)-1]))
	if err != nil || !utf8.Valid(text) {
		return field
	}
	return append([]byte(textKey), marshalText(string(text))...)
}

func hideBody(field []byte) []byte {
	text, _ := unmarshalText(field[len(textKey):]) // the pattern has checked it
	return []byte(`"body":"` + base64.StdEncoding.EncodeToString([]byte(text)) + `"`)
}
