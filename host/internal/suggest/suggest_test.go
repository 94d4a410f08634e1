package suggest_test

import (
	"fmt"
	"strings"
	"testing"

	"foundry/host/internal/suggest"
)

func TestHintOffersANearMissAndElseLists(t *testing.T) {
	valid := []string{"source", "net", "call_timeout"}
	for name, want := range map[string]string{
		"suorce":       `did you mean "source"?`,
		"NET":          `did you mean "net"?`,
		"network":      `did you mean "net"?`,
		"call":         `did you mean "call_timeout"?`,
		"call-timeout": `did you mean "call_timeout"?`,
		"permissions":  "choose from call_timeout, net, source",
		"":             "choose from call_timeout, net, source",
	} {
		if got := suggest.Hint(name, valid); got != want {
			t.Errorf("%q gives %q, want %q", name, got, want)
		}
	}
	if got := suggest.Hint("x", nil); got != "there are none" {
		t.Errorf("no names give %q", got)
	}
}

func TestHintCutsALongList(t *testing.T) {
	var valid []string
	for i := range 500 {
		valid = append(valid, fmt.Sprint("tool", i))
	}
	if got := suggest.Hint(strings.Repeat("z", 1<<20), valid); len(got) > 400 || !strings.HasSuffix(got, "...") {
		t.Errorf("got %q", got)
	}
}
