package replay

import (
	"encoding/base64"
	"reflect"
	"testing"

	"foundry/host/internal/grant"
)

func TestASecretIsTakenOutOfEveryFormOfABody(t *testing.T) {
	const secret = "first-line-of-key\nsecond-line-of-key"
	scrubber := grant.NewScrubber(map[string]string{"KEY": secret})
	response := func(body string) string {
		return `{"url":"u","body":"` + base64.StdEncoding.EncodeToString([]byte(body)) + `"}`
	}
	for name, form := range map[string]func(string) string{
		"lines":       func(text string) string { return "a\n" + text + "\nz" },
		"bytes":       func(text string) string { return "\x00\xff" + text },
		"HTTP text":   func(text string) string { return response("a\n" + text) },
		"HTTP binary": func(text string) string { return response("\xff" + text) },
	} {
		holding := func(text string) *Recording {
			body := Body(form(text))
			return &Recording{Run: Run{Results: map[string]Body{"hash": body}, Steps: []Step{
				{Model: &Turn{Request: Request{Prompt: new(body)}}},
				{Call: &Call{Output: body, Exchanges: []Exchange{{Request: body, Response: body}}}, place: place{callID: "call"}},
				{Subagent: &Run{Results: map[string]Body{"hash": body}, Steps: []Step{{End: &End{Output: body}}}}},
			}}}
		}
		got, want := holding(secret), holding(scrubber.String(secret))
		if err := got.Scrub(scrubber); err != nil || !reflect.DeepEqual(got, want) {
			file, _ := got.Encode()
			t.Errorf("%s: got %v, and\n%s", name, err, file)
		}
	}
}
