package grant

import (
	"errors"
	"flag"
	"os"
	"testing"
)

// TestMain seeds the property tests. A flag on the command line still wins.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func refusal(t *testing.T, err error) Refusal {
	t.Helper()
	r, ok := errors.AsType[*Refusal](err)
	if !ok {
		t.Fatalf("got %v, want a refusal", err)
	}
	return *r
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func rules(texts ...string) []Rule {
	var all []Rule
	for _, text := range texts {
		r, err := ParseRule(text)
		if err != nil {
			panic(err)
		}
		all = append(all, r)
	}
	return all
}
