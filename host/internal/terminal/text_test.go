package terminal_test

import (
	"encoding/json"
	"strings"
	"testing"

	"foundry/host/internal/terminal"
)

func TestTextEscapesOnlyWhatATerminalWouldObey(t *testing.T) {
	for text, want := range map[string]string{
		"plain\tü 👩\u200d🔧\r\nnext": "plain\tü 👩\u200d🔧\nnext",
		"\x1b[2J\a\b\x7f":           `\u001b[2J\u0007\u0008\u007f`,
		"safe\revil":                `safe\u000devil`,
		"\u009b2J":                  `\u009b2J`,
		"\x9b2J":                    "\uFFFD2J",
		"a\u202eb\u2066c":           `a\u202eb\u2066c`,
	} {
		if got := terminal.Text(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestLineIsOneLineThatShowsWhenItIsCut(t *testing.T) {
	for text, want := range map[string]string{
		"a \n\t b":                           "a b",
		"ééééé":                              "ééééé",
		"éééééé":                             "éééé…",
		"a" + strings.Repeat(" ", 999) + "b": "a…",
	} {
		if got := terminal.Line(text, 5); got != want {
			t.Errorf("%.20q gives %q, want %q", text, got, want)
		}
	}
}

func TestIndentLeavesNoLineAtTheMargin(t *testing.T) {
	if got, want := terminal.Indent("a\nfoundry: b\rc\n", "| "), "| a\n| foundry: b\\u000dc"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestJSONIsSafeAndKeepsItsValue(t *testing.T) {
	const value = "\x7f\u009b\u202eé"
	safe := terminal.JSON([]byte(`"` + value + `"`))
	var got string
	if err := json.Unmarshal([]byte(safe), &got); err != nil || got != value || safe != terminal.Text(safe) {
		t.Errorf("%q holds %q, %v", safe, got, err)
	}
}
