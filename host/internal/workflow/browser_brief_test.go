package workflow

import (
	"testing"

	"foundry/host/internal/event"
	"foundry/scripting/browser"
)

func TestABriefObservationSaysEachNameOnce(t *testing.T) {
	got := string(event.Marshal(briefly(browser.Observation{
		URL: "u", Title: "t", Text: "Sign in\nTea\n$3\nSign in", Truncated: "more",
		Elements: []browser.Element{
			{Ref: "e1", Role: "link", Name: "Tea", Href: "/tea"},
			{Ref: "e2", Role: "combobox", Name: "Size", Value: "S", Options: []string{"S", "X L"}},
			{Ref: "e3", Role: "checkbox", Hint: "input", Checked: new(true)},
			{Ref: "e4", Role: "button", Name: "Sign in", Disabled: true},
		},
	})))
	const want = `{"url":"u","title":"t","text":"Sign in\n[e1 link] Tea\n$3\nSign in","truncated":"more",` +
		`"elements":["[e2 combobox value=S options=\"S|X L\"] Size","[e3 checkbox hint=input checked]","[e4 button disabled] Sign in"]}`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
