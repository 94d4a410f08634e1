package plugin

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"foundry/host/internal/run"
)

// fanOut makes 2^60 calls with no loop and little stack.
const fanOut = `(func $fan (param i32)
	(if (local.get 0) (then
		(call $fan (i32.sub (local.get 0) (i32.const 1)))
		(call $fan (i32.sub (local.get 0) (i32.const 1))))))`

const fillMemory = `(loop $grow (if (i32.ge_s (local.tee $i (memory.grow (i32.const 1))) (i32.const 0)) (then
	(memory.fill (i32.shl (local.get $i) (i32.const 16)) (i32.const 1) (i32.const 65536))
	(br $grow))))`

// runaways never end by themselves.
var runaways = []struct {
	name  string
	guest watGuest
}{
	{"spin", watGuest{call: forever("")}},
	{"recursion", watGuest{call: `(call $fan (i32.const 60))`, fields: fanOut}},
	{"random_get", watGuest{pages: 1024, call: forever(`(drop (call $random_get (i32.const 0) (i32.const 0x4000000)))`)}},
	{"length", watGuest{call: repeat(150_000, `(local.set $b (call $alloc (i64.const 8)))`) + forever(`(drop (call $length (local.get $b)))`)}},
	{"store_u64", watGuest{call: forever(`(local.set $b (call $alloc (i64.const 64)))` +
		repeat(9, `(call $store_u64 (i64.extend_i32_u (i32.shl (local.get $i) (i32.const 3))) (i64.const -1))`) +
		`(call $free (local.get $b))`)}},
	{"sleep", watGuest{call: `(call $sleep (i64.const 0x7ffffffffffffffe))`}},
	{"clock", watGuest{call: forever(`(drop (call $clock_time_get (i32.const 1) (i64.const 0) (i32.const 0)))`)}},
	{"log", watGuest{call: forever(`(call $log_info (call $block <<again>>))`)}},
	{"stdout", watGuest{call: forever(`(drop (call $write (i32.const 1) (i32.const 0) (i32.const 131072)))`)}},
	{"iovecs", watGuest{pages: 8, call: forever(fmt.Sprintf(`(drop (call $fd_write (i32.const 1) (i32.const 131072) (i32.const %d) (i32.const 0)))`, maxIovecs))}},
	{"memory.grow", watGuest{call: fillMemory + forever(`(drop (memory.grow (i32.const 1)))`)}},
	{"memory.fill", watGuest{pages: 4096, call: forever(`(memory.fill (i32.const 0) (i32.const 1) (i32.const 0x10000000))`)}},
}

func TestRunawayGuestStopsAtItsDeadline(t *testing.T) {
	for _, r := range runaways {
		t.Run(r.name, func(t *testing.T) {
			u := open(t, r.guest.load(t, Limits{CallTimeout: 30 * time.Millisecond}), &Grants{})
			_, err := u.raw()
			wantError(t, err, "timed out after 30ms", "--call-timeout")
			if _, crashed := errors.AsType[*run.Crash](err); !crashed || u.session.instance != nil {
				t.Errorf("got a %T and the instance %v, want a crash and none", err, u.session.instance)
			}
		})
	}
}

func TestOthersFinishBesideARunaway(t *testing.T) {
	other := loadProbe(t)
	for _, r := range runaways {
		t.Run(r.name, func(t *testing.T) {
			guest := r.guest
			guest.call = `(drop (call $call (call $block <<{"op":"emit"}>>)))` + guest.call
			runaway := open(t, guest.load(t, Limits{CallTimeout: time.Hour}), &Grants{})
			running, ended := make(chan struct{}), make(chan error, 1)
			runaway.host.onServe = func() { close(running) }
			ctx, stop := context.WithCancelCause(t.Context())
			go func() {
				_, err := runaway.session.Call(ctx, toolCall("t", input{}), runaway.host)
				ended <- err
			}()
			<-running
			runtime.GC() // waits for every goroutine, the runaway's too
			wantOutput(t, "still here")(open(t, other, &Grants{}).call("echo", input{Text: "still here"}))
			stop(errors.New("enough"))
			wantError(t, <-ended, "enough")
		})
	}
}

func TestLoadingIsTimeLimited(t *testing.T) {
	spin := `(func $spin ` + forever("") + `)`
	for name, guest := range map[string]watGuest{
		"start section":   {fields: spin + `(start $spin)`},
		"_initialize":     {fields: spin + `(export "_initialize" (func $spin))`},
		"sleep in start":  {fields: `(func $nap (call $sleep (i64.const 1000000000000))) (start $nap)`},
		"manifest":        {manifest: forever("")},
		"fan in manifest": {manifest: `(call $fan (i32.const 60))`, fields: fanOut},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Load(t.Context(), guest.build(t), Options{Limits: Limits{LoadTimeout: 30 * time.Millisecond}})
			wantError(t, err, "longer than 30ms to load", "load_timeout")
		})
	}
}

func TestCancelledCallHasNoEffect(t *testing.T) {
	u := open(t, watGuest{call: `(drop (call $call (call $block <<{"op":"emit"}>>)))`}.load(t, Limits{}), &Grants{})
	wantOutput(t, "")(u.raw())
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := u.session.Call(ctx, toolCall("t", input{}), u.host)
	wantError(t, err, "canceled")
	if len(u.host.served) != 1 {
		t.Errorf("the host served %d requests, want only the first call's", len(u.host.served))
	}
}

var endlessRecursion = watGuest{call: `(call $deeper)`, fields: `(func $deeper (call $deeper))`}

func TestStackIsBounded(t *testing.T) {
	_, err := endlessRecursion.run(t)
	wantError(t, err, "call stack exhausted", "runaway recursion")
	wantText(t, run.StackOf(err), "deeper")
}

func TestTableGrowthIsBounded(t *testing.T) {
	grow := func(n int) (string, error) {
		return watGuest{fields: `(table 1 funcref)`, call: fmt.Sprintf(`(call $number (table.grow 0 (ref.null func) (i32.const %d)))`, n)}.run(t)
	}
	wantOutput(t, 1)(grow(1000))
	wantOutput(t, uint32(1<<32-1))(grow(100_000_000))
}

func TestMemoryStopsAtItsLimit(t *testing.T) {
	m := watGuest{call: fillMemory + `(call $number (memory.size))`}.load(t, Limits{MemoryMiB: 2})
	wantOutput(t, 32)(open(t, m, &Grants{}).raw())
}

func TestMemoryWithoutAMappingKeepsItsBytes(t *testing.T) {
	var m memory
	m.Reallocate(pageSize)[7] = 1
	if grown := m.Reallocate(3 * pageSize); len(grown) != 3*pageSize || grown[7] != 1 {
		t.Errorf("got %d bytes with %d at 7", len(grown), grown[7])
	}
}

func TestGoGuestOutOfMemoryNamesTheLimit(t *testing.T) {
	u := open(t, loadProbe(t), &Grants{})
	_, err := u.call("hoard", input{})
	wantError(t, err, "ran out of memory at its limit of 64 MiB", "memory_mib")
	wantOutput(t, "anew")(u.call("echo", input{Text: "anew"}))

	if _, err = u.call("panic", input{Text: "the server is out of memory"}); err == nil || strings.Contains(err.Error(), "memory_mib") {
		t.Errorf("a panic that only speaks of memory gave %v", err)
	}
}

func TestGoGuestSleepEndsAtTheDeadline(t *testing.T) {
	m := loadProbe(t)
	m.limits.CallTimeout = 30 * time.Millisecond
	_, err := open(t, m, &Grants{}).call("sleep", input{N: 3_600_000})
	wantError(t, err, "timed out")
}
