package plugin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"foundry/host/internal/event"
)

var errDiverged = errors.New("the replay diverged")

// checker replays records, and compares every byte.
type checker struct {
	*Replayer
	host *testHost
}

func newChecker(m *Module, h *testHost) checker { return checker{m.Replayer(), h} }

func (c checker) Call(ctx context.Context, record []byte) (json.RawMessage, error) {
	want, err := ReadTape(record, c.host.blob)
	if err != nil {
		return nil, err
	}
	got, err := c.Replayer.Call(ctx, want, func(i int, asked *Exchange) error {
		if i < 0 || asked == nil || asked.Op != want.Exchanges[i].Op || !bytes.Equal(asked.Request, want.Exchanges[i].Request) {
			return errDiverged
		}
		return nil
	})
	if err == nil && (!bytes.Equal(got.Output, want.Output) || got.Error != want.Error) {
		err = errDiverged
	}
	return got.Output, err
}

// replayAll replays a host's calls in their order, and returns their outputs.
func replayAll(t *testing.T, m *Module, h *testHost) []string {
	t.Helper()
	r := newChecker(m, h)
	defer r.Close()
	var outputs []string
	for i, record := range h.calls {
		output, err := r.Call(t.Context(), record)
		if err != nil {
			t.Fatalf("replaying call %d: %v", i+1, err)
		}
		outputs = append(outputs, string(output))
	}
	return outputs
}

func decodeRecord(t *testing.T, data []byte) (record callRecord) {
	t.Helper()
	if err := json.Unmarshal(data, &record); err != nil {
		t.Fatal(err)
	}
	return record
}

// recordSurveys makes calls that use all that a guest can reach, and then removes it all.
func recordSurveys(t *testing.T, tools ...string) (h *testHost, outputs []string) {
	dir, grants := dataFolder(t, true)
	server, network := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, strings.Repeat(time.Now().String(), 10))
	})
	grants.Network, grants.Settings = network, map[string]string{"TOKEN": "eu"}
	u := open(t, loadProbe(t), grants)
	for _, tool := range tools {
		output, err := u.session.Call(t.Context(), toolCall(tool, input{URL: server.URL}), u.host)
		if (err != nil) != (tool != "survey") {
			t.Fatalf("%s gave the error %v", tool, err)
		}
		outputs = append(outputs, string(output))
	}
	u.session.Close()
	server.Close()
	if err := errors.Join(grants.Folders[0].Close(), os.RemoveAll(dir)); err != nil {
		t.Fatal(err)
	}
	return u.host, outputs
}

func TestRecordedCallsReplayWithNoWorld(t *testing.T) {
	h, want := recordSurveys(t, "survey", "survey", "read", "survey", "panic", "survey", "exit", "survey")
	// An output starts with the instance's count of calls, and the count in state.
	for i, counts := range map[int]string{0: `"1 1 `, 3: `"3 3 `, 5: `"1 4 `} {
		wantText(t, want[i], counts, " kept ", "[- note - written] 200 ", ` eu\n`)
	}
	for range 2 {
		if got := replayAll(t, loadProbe(t), h); !slices.Equal(got, want) {
			t.Errorf("the replay gave\n%s\nwant\n%s", got, want)
		}
	}
}

func TestChangedRecordDiverges(t *testing.T) {
	h, _ := recordSurveys(t, "survey")
	first := func(r *callRecord, op string) *step {
		return &r.Steps[slices.IndexFunc(r.Steps, func(s step) bool { return s.Op == op })]
	}
	for name, change := range map[string]func(*callRecord){
		"seed":         func(r *callRecord) { r.Birth.Seed[0]++ },
		"clock":        func(r *callRecord) { r.Time++ },
		"input":        func(r *callRecord) { r.Call.Input = event.Marshal(input{URL: "other"}) },
		"output":       func(r *callRecord) { r.Output = body{Text: "{}"} },
		"error":        func(r *callRecord) { r.Error = "it failed" },
		"file's bytes": func(r *callRecord) { first(r, "read").Response.Text = "lost" },
		"request":      func(r *callRecord) { first(r, opCall).Request.Text += " " },
		"missing step": func(r *callRecord) { r.Steps = r.Steps[:len(r.Steps)-1] },
		"extra step":   func(r *callRecord) { r.Steps = append(r.Steps, step{Op: opCall}) },
	} {
		t.Run(name, func(t *testing.T) {
			record := decodeRecord(t, h.calls[0])
			change(&record)
			r := newChecker(loadProbe(t), h)
			defer r.Close()
			_, err := r.Call(t.Context(), event.Marshal(record))
			if !errors.Is(err, errDiverged) {
				t.Errorf("got %v, want a divergence", err)
			}
		})
	}
}

func TestReplayThatCannotRunIsNoDivergence(t *testing.T) {
	h, _ := recordSurveys(t, "survey", "survey")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for _, c := range []struct {
		ctx    context.Context
		host   *testHost
		record []byte
		want   string
	}{
		{t.Context(), h, h.calls[0][:50], "damaged"},
		{t.Context(), h, h.calls[1], "no start"},
		{t.Context(), newTestHost(), h.calls[0], "no blob"},
		{cancelled, h, h.calls[0], "canceled"},
	} {
		r := newChecker(loadProbe(t), c.host)
		_, err := r.Call(c.ctx, c.record)
		r.Close()
		wantError(t, err, c.want)
		if errors.Is(err, errDiverged) {
			t.Errorf("got the divergence %v", err)
		}
	}
}

func TestBusyWaitEndsAndReplays(t *testing.T) {
	u := open(t, loadProbe(t), &Grants{})
	rounds := u.must("busy", input{N: 20})
	if !bytes.Contains(u.host.calls[0], []byte(opTick)) {
		t.Errorf("the record has no tick: %s", u.host.calls[0])
	}
	wantText(t, replayAll(t, loadProbe(t), u.host)[0], `"`+rounds+`"`)

	record := decodeRecord(t, u.host.calls[0])
	record.Steps, record.Call.Input = nil, event.Marshal(input{N: 2})
	r := newChecker(loadProbe(t), u.host)
	defer r.Close()
	if output, _ := r.Call(t.Context(), event.Marshal(record)); output == nil {
		t.Error("the wait did not end without ticks in the record")
	}
}

func TestLongCallReplaysFromSeveralBlobs(t *testing.T) {
	u := open(t, loadProbe(t), &Grants{})
	for _, steps := range []int{stepsPerBlob, 2*stepsPerBlob + 100} {
		want := u.must("count", input{N: steps})
		last := len(u.host.calls) - 1
		if record := decodeRecord(t, u.host.calls[last]); len(record.Earlier) != steps/stepsPerBlob {
			t.Errorf("%d steps are in %d blobs", steps, len(record.Earlier))
		}
		wantText(t, replayAll(t, loadProbe(t), u.host)[last], want)
	}
}

func TestTimeOutIsTakenFromTheRecord(t *testing.T) {
	m := watGuest{call: `(if (i64.gt_u (call $input_length) (i64.const 500)) (then ` + forever("") + `)) (call $number (i32.const 1))`}.load(t, Limits{})
	u := open(t, m, &Grants{})
	wantOutput(t, 1)(u.raw())
	m.limits.CallTimeout = 20 * time.Millisecond
	_, err := u.call("t", input{Text: strings.Repeat("x", 500)})
	wantError(t, err, "timed out")
	m.limits.CallTimeout = time.Hour
	wantOutput(t, 1)(u.raw())
	if got := replayAll(t, m, u.host); !slices.Equal(got, []string{"1", "", "1"}) {
		t.Errorf("the replay gave %q", got)
	}
}

func TestErrorThatIsNotTextReplays(t *testing.T) {
	m := watGuest{call: "(call $error_set (call $block <<bad \xff byte>>))"}.load(t, Limits{})
	u := open(t, m, &Grants{})
	_, err := u.raw()
	wantError(t, err, "bad \uFFFD byte")
	replayAll(t, m, u.host)
}
