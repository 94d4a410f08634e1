package workflow

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"foundry/scripting/browser"
)

func TestAValueIsReadByItsOp(t *testing.T) {
	box := &browser.Target{CSS: "#box"}
	for _, c := range []struct {
		op     string
		target *browser.Target
		value  any
		want   browser.Action
	}{
		{"wait", nil, 300.0, browser.Action{Op: "wait", Pause: 300 * time.Millisecond}},
		{"wait", nil, "hidden", browser.Action{Op: "wait", Value: "hidden"}},
		{"wait", box, "hidden", browser.Action{Op: "wait", Target: box, State: "hidden"}},
		{"wait", box, "Saved", browser.Action{Op: "wait", Target: &browser.Target{Text: "Saved", Within: box}}},
		{"scroll", nil, "-300", browser.Action{Op: "scroll", By: &browser.Point{Y: -300}}},
		{"fill", box, "300", browser.Action{Op: "fill", Target: box, Value: "300"}},
		{"check", box, true, browser.Action{Op: "check", Target: box}},
		{"check", box, false, browser.Action{Op: "uncheck", Target: box}},
		{"select", box, map[string]any{"label": "Large"}, browser.Action{Op: "select", Target: box, Value: "Large"}},
	} {
		got := browser.Action{Op: c.op, Target: c.target}
		if err := new(call).readValue(&got, c.value); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s with %v is %+v, %v; want %+v", c.op, c.value, got, err, c.want)
		}
	}
}

func TestAnObservedElementStandsAsATarget(t *testing.T) {
	const element = `{"ref":"e2","role":"link","name":"Help","href":"/help"}`
	for input, want := range map[string]string{
		`{"target":` + element + `,"value":` + element + `}`: `{"target":{"ref":"e2"},"value":{"ref":"e2"}}`,
		`{"target":{"text":"a","within":` + element + `}}`:   `{"target":{"text":"a","within":{"ref":"e2"}}}`,
		`{"target":{"nth":1,"ref":"e2"},"value":"ref"}`:      `{"target":{"nth":1,"ref":"e2"},"value":"ref"}`,
	} {
		if got := string(withBareRefs(json.RawMessage(input))); got != want {
			t.Errorf("%s became %s, want %s", input, got, want)
		}
	}
}
