package main

import (
	"context"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

func testLab(t *testing.T) *lab {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the benchmarks need Linux")
	}
	l, err := openLab(t.Context(), options{
		dir: t.TempDir(), only: []string{"foundry", "bare"}, progress: io.Discard,
		sizes: sizes{starts: 1, rounds: 1, leastRuns: 2, turns: 2, stored: 2, live: 3, waiting: 3, pacedRuns: 2},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.close)
	return l
}

// The measures left out each compile Go modules of their own.
func TestMeasuresRunAgainstTheRealBinary(t *testing.T) {
	l := testLab(t)
	chosen := slices.DeleteFunc(slices.Clone(measures), func(m measure) bool {
		return slices.Contains([]string{"instance", "reload", "soak"}, m.name)
	})
	if err := l.prepare(t.Context(), chosen); err != nil {
		t.Fatal(err)
	}
	for _, m := range chosen {
		var out strings.Builder
		r := &report{out: &out}
		if !l.take(t.Context(), m, r) || len(r.verdicts) == 0 || !strings.Contains(out.String(), "---|\n| ") {
			t.Errorf("%s lacks figures or a verdict:%s", m.name, out.String())
		}
	}

	for _, e := range l.entrants(t.Context()) {
		a, err := l.launch(t.Context(), e)
		if err != nil {
			t.Fatal(err)
		}
		_, err = load(t.Context(), confused{a}, 0, 1)
		if a.stop(); err == nil || !strings.Contains(err.Error(), "the answer to") {
			t.Errorf("%s gave another job's answer, and the error is %v", e.name, err)
		}
	}
}

// confused answers each message with the answer to another.
type confused struct{ agent }

func (c confused) ask(ctx context.Context, _ string) (string, error) {
	return c.agent.ask(ctx, newJob(callsInRun).message())
}

func TestModelRefusesARequestThatDoesLess(t *testing.T) {
	const whole = `{"stream":true,"tools":"the second number","messages":["` + prompt + `","Job 7: add 3 times.",
		{"tool_call_id":"a","content":"sum=7001;"},{"tool_call_id":"b","content":"sum=7003;"}]}`
	if j, done, err := progress([]byte(whole)); j != (job{7, 3}) || done != 2 || err != nil {
		t.Fatalf("got %v, %d calls done, %v", j, done, err)
	}
	for name, change := range map[string][2]string{
		"no stream":       {"true", "false"},
		"no prompt":       {prompt, ""},
		"no tool":         {"the second number", ""},
		"a wrong result":  {"7003", "7004"},
		"a lost result":   {`{"tool_call_id":"a","content":"sum=7001;"},`, ""},
		"a call too many": {"add 3", "add 1"},
	} {
		if _, _, err := progress([]byte(strings.Replace(whole, change[0], change[1], 1))); err == nil {
			t.Errorf("a request with %s was taken", name)
		}
	}
}

func TestAMeasureThatHangsIsEndedAndReported(t *testing.T) {
	var out strings.Builder
	r := &report{out: &out}
	hang := func(ctx context.Context, _ *lab, _ *report) error { return pause(ctx, time.Hour) }
	if testLab(t).take(t.Context(), measure{title: "Hang", take: hang, limit: time.Millisecond}, r) {
		t.Error("it passed")
	}
	r.lead("Twice", 2, "a peer", 10, 5)
	r.lead("Less", 2, "a peer", 9, 5)
	r.lead("Absent", 2, "a peer", 9, 0)
	r.conclude()
	for _, want := range []string{"it took more than 1ms", "| Hang |  |  | Not measured |", "| 2.00× | Met |", "| 1.80× | **Missed** |", "a peer |  | Not measured |"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("the report lacks %q:%s", want, out.String())
		}
	}
}
