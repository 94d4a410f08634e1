package event_test

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"foundry/host/internal/event"
)

var redactor = event.Redactor{Patterns: []*regexp.Regexp{regexp.MustCompile(`\d{6,}`)}, Fields: []string{"password"}}

func TestRedactorTakesOutMatchesAndFieldsAndKeepsTheRest(t *testing.T) {
	for _, tc := range []struct{ name, data, want string }{
		{"text", `{"z":"a 1234567 <b>","a":[true,null,1.50,{}]}`, `{"z":"a [redacted] <b>","a":[true,null,1.50,{}]}`},
		{"a number", `[1234567,12]`, `["[redacted]",12]`},
		{"a key", `{"1234567":1}`, `{"[redacted]":1}`},
		{"escapes", `"123\u0034567"`, `"[redacted]"`},
		{"a field", `{"a":[{"PassWord":{"b":[1]},"c":2}]}`, `{"a":[{"PassWord":"[redacted]","c":2}]}`},
		{"JSON in a string", `{"output":"\n {\"password\": \"x\"}"}`, `{"output":"{\"password\":\"[redacted]\"}"}`},
		{"a key that comes twice", `{"a":"1234567","a":1}`, `{"a":"[redacted]","a":1}`},
		{"a plugin's use of the host's names", `{"record":"no. 1234567","usage":{"password":1},"turn":4111111111111111}`,
			`{"record":"no. [redacted]","usage":{"password":"[redacted]"},"turn":"[redacted]"}`},
		{"an id below the top", `{"input":{"callId":"call_1234567"}}`, `{"input":{"callId":"call_[redacted]"}}`},
	} {
		if got := string(redactor.JSON([]byte(tc.data))); got != tc.want {
			t.Errorf("%s: got %s, want %s", tc.name, got, tc.want)
		}
	}
}

func TestRedactorLeavesTheHostsOwnValues(t *testing.T) {
	data := `{ "callId": "call_234567abc", "durationMs": 1234567.125, "usage": {"inputTokens":1234567,"outputTokens":1}, "record": "` + strings.Repeat("1", 64) + `" }`
	if got := string(redactor.JSON([]byte(data))); got != data {
		t.Errorf("got %s", got)
	}
}

func TestStreamedTextIsRedactedAsTheWholeWouldBe(t *testing.T) {
	text := strings.Repeat("é 12345678 words ", 60) + strings.Repeat("9", 700) + " end"
	pattern := redactor.Patterns[0]
	for _, step := range []int{1, 7, 255, 600} {
		var held, sent string
		for i, r := range []rune(text) {
			if held += string(r); i%step == 0 {
				n := redactor.Settled(held)
				if !utf8.ValidString(held[:n]) {
					t.Fatalf("step %d: a character was cut", step)
				}
				sent, held = sent+pattern.ReplaceAllString(held[:n], "#"), held[n:]
			}
		}
		if sent == "" || sent+pattern.ReplaceAllString(held, "#") != pattern.ReplaceAllString(text, "#") {
			t.Errorf("step %d: sent %q and held %q", step, sent, held)
		}
	}
}
