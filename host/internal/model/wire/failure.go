package wire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// failure is a failed attempt. Its text may hold a key, so it leaves the
// package only through [Endpoint.describe].
type failure struct {
	// status is the response's, or for an error inside a stream, the one that it stands for.
	status   int
	inStream bool
	message  string
	// codes are the error's type and code, and raw is the whole of it.
	codes, raw string
	// page is set when a web page, or other JSON, came in place of the API's answer.
	page       bool
	retryAfter time.Duration
	transient  bool
	// remedy is set when the cause is already known.
	remedy string
}

func (f *failure) Error() string { return f.message }

// Interrupted returns an error for a reply that broke off, which is worth another attempt.
func Interrupted(message string) error {
	return &failure{message: message, transient: true}
}

// NotAReply returns an error for JSON that came with a status of success, and is no reply.
func NotAReply(data []byte) error {
	f := parseFailure(data)
	f.page, f.message = true, "the server's answer is not a model's reply: "+f.message
	return f
}

// Malformed returns an error for an event that cannot be read.
func Malformed(data []byte) error {
	return Interrupted("the server sent a malformed event: " + string(data))
}

// Filtered returns an error for a reply that the provider stopped for its content.
func Filtered(reason string) error {
	return &failure{message: "the provider stopped the reply (" + reason + ")", remedy: "reword the request, or use another model"}
}

func tooLarge(what string, limit int) error {
	return &failure{message: fmt.Sprintf("the server sent %s of over %d MiB", what, limit>>20), remedy: "set max_output_tokens for this model"}
}

// statusOfCode gives an error inside a stream the status that it would have had outside.
var statusOfCode = map[string]int{
	"invalid_request_error": 400, "authentication_error": 401, "billing_error": 402, "permission_error": 403,
	"not_found_error": 404, "request_too_large": 413, "rate_limit_error": 429,
}

// StreamError returns the error that a server reported after its status said success.
func StreamError(data []byte) error {
	f := parseFailure(data)
	for code := range strings.FieldsSeq(f.codes) {
		f.status = cmp.Or(f.status, statusOfCode[code])
	}
	f.inStream, f.transient = true, f.status == 0
	return f
}

// IsError reports whether the value of an "error" field says that there was one.
func IsError(value json.RawMessage) bool {
	var v any
	return json.Unmarshal(value, &v) == nil && !blank(v)
}

func blank(v any) bool {
	if fields, ok := v.(map[string]any); ok {
		for _, field := range fields {
			if !blank(field) {
				return false
			}
		}
		return true
	}
	return v == nil || v == "" || v == false || v == 0.0
}

func carriesError(data []byte) bool {
	if !bytes.Contains(data, []byte(`"error"`)) {
		return false
	}
	var envelopes []struct {
		Error        json.RawMessage
		Type, Object any
	}
	if data[0] != '[' {
		data = []byte("[" + string(data) + "]")
	}
	if json.Unmarshal(data, &envelopes) != nil || len(envelopes) == 0 {
		return false
	}
	first := envelopes[0]
	return IsError(first.Error) || first.Type == "error" || first.Object == "error"
}

var pageTitle = regexp.MustCompile(`(?is)<title[^>]*>(.*?)</title>`)

// parseFailure reads an error in any server's shape, and falls back on its text.
func parseFailure(body []byte) *failure {
	f := &failure{raw: strings.TrimSpace(string(body))}
	var value any
	switch {
	case strings.HasPrefix(f.raw, "<"):
		f.page, f.message = true, "the server sent a web page"
		if title := pageTitle.FindStringSubmatch(f.raw); title != nil {
			f.message += " (" + strings.TrimSpace(title[1]) + ")"
		}
	case json.Unmarshal(body, &value) == nil:
		f.message = f.read(value)
	}
	f.message = cmp.Or(f.message, f.raw)
	return f
}

// read returns the message in an error's JSON, and notes the codes on the way to it.
func (f *failure) read(value any) string {
	switch v := value.(type) {
	case string:
		return v
	case []any:
		if len(v) > 0 {
			return f.read(v[0])
		}
	case map[string]any:
		for _, key := range []string{"code", "type", "status", "status_code"} {
			switch code := v[key].(type) {
			case string:
				f.codes += " " + code
			case float64:
				if code >= 400 && code < 600 {
					f.status = int(code)
				}
			}
		}
		message := cmp.Or(f.read(v["error"]), f.read(v["message"]), f.read(v["detail"]), f.read(v["msg"]))
		if where, ok := v["loc"].([]any); ok {
			message += fmt.Sprint(" at ", where)
		}
		// OpenRouter's own message says only that a provider failed.
		if metadata, ok := v["metadata"].(map[string]any); ok {
			if upstream, ok := metadata["raw"].(string); ok {
				message += ": " + parseFailure([]byte(upstream)).message
			}
		}
		return message
	}
	return ""
}
