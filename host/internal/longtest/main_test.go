package longtest

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"foundry/host/internal/rig"
	"foundry/host/internal/testenv"
)

// binary is the foundry under test.
var binary string

// The tests mostly wait, for commits and for leases.
func TestMain(m *testing.M) { testenv.Main(m, &binary, 12) }

// patience bounds every wait. It is there to end a hang, and measures nothing.
const patience = 2 * time.Minute

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %.2000s", err, text)
	}
	return value
}

func encode(value any) string {
	data, _ := json.Marshal(value) // always plain data
	return string(data)
}

var contains, lacks = rig.ExpectText, rig.ExpectNoText

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %.2000s, want %.2000s", what, encode(got), encode(want))
	}
}
