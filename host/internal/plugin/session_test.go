package plugin

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
)

func TestWaysToFail(t *testing.T) {
	const succeed = `(call $output <<{"output":"fine"}>>)`
	for name, c := range map[string]struct{ call, want string }{
		"status with no message": {succeed + `(return (i32.const -3))`, "status -3 with no message"},
		"error_set and status 0": {succeed + `(call $error_set (call $block <<it broke>>))`, "it broke"},
		"proc_exit(0)":           {succeed + `(call $proc_exit (i32.const 0))`, "exited with the status 0"},
		"proc_exit(7)":           {`(call $proc_exit (i32.const 7))`, "exited with the status 7"},
		"trap":                   {`unreachable`, "it trapped: unreachable"},
		"error in the reply":     {`(call $output <<{"error":{"message":"no such order"}}>>)`, "no such order"},
		"empty error":            {`(call $output <<{"error":{}}>>)`, "error with no message"},
		"reply that is not JSON": {`(call $output <<hello>>)`, "reply is neither"},
		"output out of bounds":   {`(call $output_set (i64.const -8) (i64.const 16))`, "not in a block"},
		"load out of bounds":     {`(drop (call $load_u64 (i64.const -4)))`, "outside the blocks"},
		"store out of bounds":    {`(call $store_u8 (i64.const 1000000) (i32.const 1))`, "outside the blocks"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := watGuest{call: c.call}.run(t)
			wantError(t, err, c.want)
		})
	}
}

func TestInstanceLastsUntilItCrashes(t *testing.T) {
	u := open(t, watGuest{fields: `(global $n (mut i32) (i32.const 0))`, call: `
		(global.set $n (i32.add (global.get $n) (i32.const 1)))
		(if (i32.eq (global.get $n) (i32.const 2)) (then (return (i32.const 1))))
		(if (i32.eq (global.get $n) (i32.const 4)) (then (call $proc_exit (i32.const 0))))
		(call $number (global.get $n))`}.load(t, Limits{}), &Grants{})
	for i, want := range []string{"1", "", "3", "", "1"} {
		if got, err := u.raw(); got != want || (err != nil) != (want == "") {
			t.Errorf("call %d gave %q and %v, want %q", i+1, got, err, want)
		}
	}
}

func TestGoExitIsNotSuccess(t *testing.T) {
	_, err := open(t, loadProbe(t), &Grants{}).call("exit", input{})
	wantError(t, err, "exited with the status 0")
}

func TestPanicShowsItsMessageAndStack(t *testing.T) {
	u := open(t, loadProbe(t), &Grants{})
	_, err := u.call("panic", input{Text: "the shelf is empty"})
	wantError(t, err, "panic: the shelf is empty")
	wantText(t, run.StackOf(err), "main.explode", "probe/main.go")
	if strings.Contains(err.Error(), "goroutine") {
		t.Errorf("the message %q holds the stack", err)
	}
}

// WASI reads through a nil pointer when a module has no memory.
func TestHostPanicShowsNoHostStack(t *testing.T) {
	_, err := Load(t.Context(), wat(t, `
		(import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
		(func (export "foundry_manifest") (export "foundry_call") (result i32) (call $random (i32.const 0) (i32.const 8)))`), Options{})
	wantError(t, err, "it trapped", "nil pointer")
	if all := err.Error() + run.StackOf(err); strings.Contains(all, ".go:") || strings.Contains(all, "wazero") {
		t.Errorf("the error shows the host: %s", all)
	}
}

func TestOutputNeverReachesTheHostsStreams(t *testing.T) {
	t.Setenv("EXTISM_ENABLE_WASI_OUTPUT", "1")
	streams, err := os.Create(filepath.Join(t.TempDir(), "streams"))
	if err != nil {
		t.Fatal(err)
	}
	defer streams.Close()
	guest := watGuest{call: `(drop (call $write (i32.const 1) <<to stdout>>)) (drop (call $write (i32.const 2) <<to stderr>>))`}
	u := open(t, guest.load(t, Limits{}), &Grants{})
	stdout, stderr := os.Stdout, os.Stderr
	os.Stdout, os.Stderr = streams, streams
	_, err = u.raw()
	os.Stdout, os.Stderr = stdout, stderr
	if leaked, _ := os.ReadFile(streams.Name()); err != nil || len(leaked) > 0 {
		t.Errorf("got the error %v, and %q on the host's streams", err, leaked)
	}
	wantText(t, u.host.log(), `"level":"stdout","message":"to stdout"`, `"level":"stderr","message":"to stderr"`)
}

func TestGuestSeesNoEnvironment(t *testing.T) {
	wantOutput(t, "[plugin] []")(open(t, loadProbe(t), &Grants{}).call("environment", input{}))
}

func TestClockIsRealAndSleepWaits(t *testing.T) {
	u := open(t, loadProbe(t), &Grants{})
	u.must("now", input{})
	before := time.Now().Add(20 * time.Millisecond).UnixNano()
	u.must("sleep", input{N: 20})
	got, _ := strconv.ParseInt(u.must("now", input{}), 10, 64)
	if after := time.Now().UnixNano(); got < before || got > after {
		t.Errorf("the guest's clock read %d, outside %d to %d", got, before, after)
	}
}

func TestInstancesDrawDifferentRandomness(t *testing.T) {
	seen := map[string]bool{}
	for range 3 {
		for value := range strings.FieldsSeq(open(t, loadProbe(t), &Grants{}).must("random", input{})) {
			seen[value] = true
		}
	}
	if len(seen) != 6 {
		t.Errorf("three instances drew only %v", seen)
	}
}

func TestParallelSessionsShareNoBytes(t *testing.T) {
	m := loadProbe(t)
	var wg sync.WaitGroup
	for i := range 6 {
		u := open(t, m, &Grants{})
		wg.Go(func() {
			for j := range 20 {
				text := strings.Repeat(fmt.Sprintf("%d.%d ", i, j), 100)
				wantOutput(t, text)(u.call("echo", input{Text: text}))
			}
		})
	}
	wg.Wait()
}

func TestNewInstanceHasCleanMemory(t *testing.T) {
	m := watGuest{call: `
		(local.set $b (call $alloc (i64.const 8)))
		(local.set $i (i32.add (i32.load (i32.const 500)) (call $load_u8 (local.get $b))))
		(i32.store (i32.const 500) (i32.const 1))
		(call $store_u8 (local.get $b) (i32.const 1))
		(call $number (local.get $i))`}.load(t, Limits{})
	for range 3 {
		u := open(t, m, &Grants{})
		wantOutput(t, 0)(u.raw())
		u.session.Close()
	}
}

func TestSessionIsNotReentered(t *testing.T) {
	u := open(t, watGuest{call: `(drop (call $call (call $block <<{"op":"emit"}>>)))`}.load(t, Limits{}), &Grants{})
	var inner error
	u.host.onServe = func() { _, inner = u.raw() }
	wantOutput(t, "")(u.raw())
	wantError(t, inner, "already in a call")
}

func TestStartAndManifestReachNothing(t *testing.T) {
	// Each attempt traps if it succeeds, but for the setting in a call.
	const attempts = `(func $try
		(if (i64.ne (call $config_get (call $block <<TOKEN>>)) (i64.const 0)) (then unreachable))
		(if (i32.eqz (call $open <<note>> (i32.const 0))) (then unreachable))
		(if (i32.eqz (call $path_filestat_get (i32.const 3) (i32.const 0) <<note>> (i32.const 0))) (then unreachable))
		(if (i32.eqz (call $fd_readdir (i32.const 3) (i32.const 0) (i32.const 1000) (i64.const 0) (i32.const 2000))) (then unreachable))
		(if (i32.eqz (call $path_create_directory (i32.const 3) <<made>>)) (then unreachable))
		;; The third byte of {"error": ...}
		(if (i32.ne (call $load_u8 (i64.add (call $call (call $block <<{"op":"emit"}>>)) (i64.const 2))) (i32.const 101)) (then unreachable))
		(drop (call $http_request (call $block <<{"url":"http://example.invalid"}>>) (i64.const 0)))
		(if (i32.ne (call $http_status_code) (i32.const 403)) (then unreachable))
		(call $log_info (call $block <<early>>)))
		(start $try)`
	guest := watGuest{fields: attempts, manifest: `(call $try)` + plainManifest, call: `(call $number (i32.wrap_i64 (call $length (call $config_get (call $block <<TOKEN>>)))))`}
	_, grants := dataFolder(t, true)
	grants.Settings = map[string]string{"TOKEN": "four"}
	u := open(t, load(t, guest.build(t), Options{Settings: grants.Settings}), grants)
	wantOutput(t, 4)(u.raw())
	if h := u.host; len(h.served)+len(h.intents)+len(h.events) > 0 {
		t.Errorf("the host saw %s", h.everything())
	}
	wantText(t, open(t, loadProbe(t), grants).must("init", input{}), "Permission denied")
}

func TestMalformedHostCallIsAnErrorValue(t *testing.T) {
	for request, want := range map[string]string{`{"op":`: "malformed", `{"op":"http"}`: `needs a "request"`, `{"op":"fly"}`: "no such operation"} {
		_, err := watGuest{call: `(call $return (call $call (call $block <<` + request + `>>)))`}.run(t)
		wantError(t, err, want)
		if run.StackOf(err) != "" {
			t.Errorf("%s crashed the guest", request)
		}
	}
}

// Kits differ in whether they free an argument, and some read a block after freeing it.
func TestCarelessFreesAreHarmless(t *testing.T) {
	u := open(t, watGuest{call: `
		(call $var_set (call $block <<key>>) (call $block <<value>>))
		(local.set $b (call $block <<key>>))
		(call $var_get (local.get $b))
		(call $free (local.get $b))
		(call $log_info)
		(call $return (local.tee $b (call $block <<{"output":1}>>)))
		(call $free (local.get $b))
		(call $free (local.get $b))
		(call $free (i64.const 3))`}.load(t, Limits{}), &Grants{})
	wantOutput(t, 1)(u.raw())
	wantText(t, strings.Join(u.host.noted(event.LogWritten), ""), `"message":"value"`)
}
