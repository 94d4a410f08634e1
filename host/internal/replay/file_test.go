package replay

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
)

func TestABodyComesBackExactlyFromAFile(t *testing.T) {
	awkward := rapid.SampledFrom([]string{"url", "body", "$text", "$base64", "aGk=", "aGkKeW91", "aGl=", "/w==", "a\nb", `"\`, "<\u2028>", "", strings.Repeat("long ", 30)})
	bodies := rapid.OneOf(
		rapid.SliceOf(rapid.Byte()),
		rapid.Map(rapid.String(), func(s string) []byte { return []byte(s) }),
		rapid.Map(rapid.MapOf(awkward, awkward), func(m map[string]string) []byte { return event.Marshal(m) }),
		rapid.SampledFrom([][]byte{[]byte(`{"a": 1}`), []byte(`{"\u003c":1.0,"\u003c":[]}`), []byte(`["a"]`), []byte("null")}),
	)
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(bodies, 1, 10).Draw(t, "bodies")
		var written, got []Body
		for _, b := range want {
			written = append(written, b)
		}
		file := layOut(nil, event.Marshal(written), 0)
		if err := json.Unmarshal(file, &got); err != nil {
			t.Fatalf("%v in %s", err, file)
		}
		for i := range want {
			if !bytes.Equal(got[i], want[i]) {
				t.Fatalf("%q came back as %q", want[i], got[i])
			}
		}
	})
}

func readKept(t *testing.T) []byte {
	t.Helper()
	file, err := os.ReadFile("testdata/version1.json")
	if err != nil {
		t.Fatal(err)
	}
	return bytes.ReplaceAll(file, []byte("\r\n"), []byte("\n"))
}

// The file never changes: every later Foundry must play it.
func TestARecordingOfVersion1StillPlays(t *testing.T) {
	file := readKept(t)
	rec, err := Decode(file)
	if err != nil {
		t.Fatal(err)
	}
	if result, err := Play(t.Context(), rec, Options{}); err != nil || !result.Same {
		t.Fatalf("got %+v, %v", result.Divergence, err)
	}
	if again, _ := rec.Encode(); !bytes.Equal(again, file) {
		t.Errorf("it is written back as\n%s", again)
	}
}

// neverWritten are the parts of a manifest that only a module has.
var neverWritten = regexp.MustCompile(`^api\.(Agent\.guidance|Manifest\.(agents|permissions))$`)

// keysOf adds the JSON keys of a type and of those in it, each as TYPE.KEY.
func keysOf(t reflect.Type, keys map[string]bool) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || t.PkgPath() == "time" {
		return
	}
	for _, f := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if key := t.String() + "." + cmp.Or(name, f.Name); f.IsExported() && !f.Anonymous && name != "-" && !keys[key] && !neverWritten.MatchString(key) {
			keys[key] = true
			keysOf(f.Type, keys)
		}
	}
}

// A recording holds structs of other packages, and an older Foundry refuses a key that it does not know.
func TestTheKeysOfTheFormatChangeOnlyOnPurpose(t *testing.T) {
	keys := map[string]bool{}
	keysOf(reflect.TypeFor[Recording](), keys)
	listed, err := os.ReadFile("testdata/keys.txt")
	if err != nil {
		t.Fatal(err)
	}
	for _, key := range strings.Fields(string(listed)) {
		if !keys[key] {
			t.Errorf("%s is gone, but recordings have it", key)
		}
		delete(keys, key)
	}
	for key := range keys {
		t.Errorf("%s is new: keep it out of recordings, or list it in testdata/keys.txt, and raise Version if this one has been released", key)
	}
}

func TestARecordingWithAStepOutOfPlaceNeverPasses(t *testing.T) {
	original, err := Decode(readKept(t))
	if err != nil {
		t.Fatal(err)
	}
	for i, step := range original.Run.Steps {
		for name, steps := range map[string][]Step{"missing": nil, "doubled": {step, step}} {
			changed := *original
			changed.Run.Steps = append(append(append([]Step{}, original.Run.Steps[:i]...), steps...), original.Run.Steps[i+1:]...)
			if step.Resume != nil && name == "doubled" || step.Approval != nil && step.Approval.Status == run.ApprovalPending && name == "missing" {
				continue // that is what a crash leaves
			}
			var result Result
			rec, err := Decode(event.Marshal(changed))
			if err == nil {
				result, err = Play(t.Context(), rec, Options{})
			}
			if err == nil && result.Same {
				t.Errorf("it passes with step %d, %s, %s", step.Number, step.Title(), name)
			}
		}
	}
}

func TestNegativeCountsAreRefused(t *testing.T) {
	rec, err := Decode(readKept(t))
	if err != nil {
		t.Fatal(err)
	}
	rec.Run.Start.Checkpoint.Fallbacks = -1
	if _, err := Decode(event.Marshal(rec)); err == nil || !strings.Contains(err.Error(), "counts fallbacks") {
		t.Errorf("a recording: got %v", err)
	}
	if _, err := ParseCase([]byte("message: Go.\nexpect: {budget: {turns: -1}}")); err == nil || !strings.Contains(err.Error(), "negative") {
		t.Errorf("a case: got %v", err)
	}
}

func TestADiffOfALongTextShowsOnlyWhatChanged(t *testing.T) {
	text := strings.Repeat("This sentence stays. ", 50_000)
	got := diff(Body(text+"Be brief. "+text), Body(text+"Be very brief. "+text))
	if !strings.Contains(got, "\n-Be brief. \n+Be very brief. \n") || len(got) > 500 {
		t.Errorf("got %.2000s", got)
	}
}
