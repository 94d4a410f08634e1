package plugin

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// WASI's own numbers.
const (
	errnoAgain       = 6
	errnoBadFile     = 8
	errnoFault       = 21
	errnoNameTooLong = 37
	errnoRange       = 68
)

const (
	openNote = `(if (call $open <<note>> (i32.const 0)) (then unreachable))`
	noteFD   = `(i32.load (i32.const 0))`
)

// callWASI is a call of a function with zeros for all but the given arguments.
func callWASI(name string, arguments map[int]any) string {
	text := "(call $" + name
	for i, param := range offered()[[2]string{"wasi_snapshot_preview1", name}].params {
		switch argument := arguments[i].(type) {
		case string:
			text += " " + argument
		default:
			n, _ := argument.(int)
			text += fmt.Sprintf(" (%s.const %d)", strings.Trim(signature{params: []byte{param}}.String(), "() ->"), n)
		}
	}
	return text + ")"
}

func TestHugeWASIArgumentsStopTheGuest(t *testing.T) {
	_, grants := dataFolder(t, true)
	for name, b := range wasiBounds {
		for _, argument := range b.arguments {
			// 48 and 32 times the last are 0 in 32 bits.
			for _, n := range []int{int(b.limit) + 1, 1 << 28} {
				guest := watGuest{call: openNote + "(drop " + callWASI(name, map[int]any{0: noteFD, argument: n}) + ")"}
				_, err := open(t, guest.load(t, Limits{}), grants).raw()
				wantError(t, err, fmt.Sprintf("it called %s with a %s of %d", name, b.what, n))
			}
		}
	}
}

func TestEveryPathFunctionIsBounded(t *testing.T) {
	for name := range offered() {
		if _, bounded := wasiBounds[name[1]]; strings.HasPrefix(name[1], "path_") && !bounded {
			t.Errorf("%s has no bound on its paths", name[1])
		}
	}
}

func TestWASIAnswersOddRequests(t *testing.T) {
	// A subscription of a type, 1 to read or 2 to write, for a descriptor.
	poll := func(kind int, fd string) string {
		return fmt.Sprintf(`(i32.store (i32.const 208) (i32.const %d)) (i32.store (i32.const 216) %s)`, kind, fd) +
			callWASI("poll_oneoff", map[int]any{0: 200, 1: 300, 2: 1, 3: 16})
	}
	for name, c := range map[string]struct {
		call string
		want int
	}{
		"renumber":          {callWASI("fd_renumber", map[int]any{0: noteFD, 1: 100}), 0},
		"poll stdin":        {poll(1, "(i32.const 0)"), 0},
		"poll a file":       {poll(1, noteFD), 0},
		"poll stdout":       {poll(2, "(i32.const 1)"), 0},
		"poll nothing":      {poll(1, "(i32.const 99)"), 0},
		"read stdin":        {`(i64.store (i32.const 8) (i64.const 0x1000000100))` + callWASI("fd_read", map[int]any{1: 8, 2: 1, 3: 16}) + `(i32.add (i32.load (i32.const 16)))`, 0},
		"readdir past end":  {callWASI("fd_readdir", map[int]any{0: 3, 1: 2*pageSize - 8, 2: -1}), errnoFault},
		"readdir of a file": {callWASI("fd_readdir", map[int]any{0: noteFD, 2: 100}), errnoBadFile},
		"allocate":          {callWASI("fd_allocate", map[int]any{0: noteFD, 2: maxFileBytes + 1}), errnoRange},
		"set size":          {callWASI("fd_filestat_set_size", map[int]any{0: noteFD, 1: maxFileBytes + 1}), errnoRange},
		"write far out":     {`(drop ` + callWASI("fd_seek", map[int]any{0: noteFD, 1: maxFileBytes, 3: 16}) + `) (call $write ` + noteFD + ` <<x>>)`, errnoRange},
		"long path":         {`(memory.fill (i32.const 100) (i32.const 97) (i32.const 5000)) (call $open (i32.const 100) (i32.const 5000) (i32.const 1))`, errnoNameTooLong},
		"sock_accept":       {callWASI("sock_accept", map[int]any{0: 3}), errnoBadFile},
		"sock_recv":         {callWASI("sock_recv", map[int]any{0: noteFD, 2: 1 << 28}), errnoBadFile},
		"sock_send":         {callWASI("sock_send", map[int]any{0: 1, 2: 1 << 28}), errnoBadFile},
		"sock_shutdown":     {callWASI("sock_shutdown", map[int]any{1: 1}), errnoBadFile},
	} {
		t.Run(name, func(t *testing.T) {
			dir, grants := dataFolder(t, true)
			m := watGuest{call: openNote + c.call + `(call $number)`}.load(t, Limits{CallTimeout: 10 * time.Second})
			wantOutput(t, c.want)(open(t, m, grants).raw())
			wantFiles(t, dir)
		})
	}
}

func TestAppendStopsAtTheSizeLimit(t *testing.T) {
	dir, grants := dataFolder(t, true)
	if err := os.Truncate(filepath.Join(dir, "note"), maxFileBytes); err != nil {
		t.Fatal(err)
	}
	guest := watGuest{call: `(drop (call $path_open (i32.const 3) (i32.const 1) <<note>> (i32.const 0) (i64.const 64) (i64.const 0) (i32.const 1) (i32.const 0)))
		(call $number (call $write ` + noteFD + ` <<x>>))`}
	wantOutput(t, errnoRange)(open(t, guest.load(t, Limits{}), grants).raw())
}

func TestLargeBufferIsWrittenWholeBeforeTheNext(t *testing.T) {
	const size = maxTransfer + 10
	dir, grants := dataFolder(t, true)
	guest := watGuest{pages: 80, call: openNote + fmt.Sprintf(`
		(i32.store (i32.const 100) (i32.const 200000)) (i32.store (i32.const 104) (i32.const %d))
		(i32.store (i32.const 108) (i32.const 300)) (i32.store (i32.const 112) (i32.const 1))
		(i32.store8 (i32.const 300) (i32.const 33))
		(call $number (call $fd_write %s (i32.const 100) (i32.const 2) (i32.const 16)))`, size, noteFD)}
	wantOutput(t, 0)(open(t, guest.load(t, Limits{}), grants).raw())
	if data, _ := os.ReadFile(filepath.Join(dir, "note")); strings.IndexByte(string(data), '!') != size {
		t.Errorf("the second buffer is at %d, want %d", strings.IndexByte(string(data), '!'), size)
	}
}

// Only a replay gets past a sleep of centuries.
func TestEndlessSleepDoesNotWrapTheClock(t *testing.T) {
	s := &Session{instance: &instance{clock: clock{now: time.Now().UnixNano()}}}
	c := s.newCall(t.Context(), &tape{replay: &playback{}})
	defer c.end()
	if c.sleep(math.MaxInt64 - 1); s.instance.clock.now != math.MaxInt64 {
		t.Errorf("the clock reads %d", s.instance.clock.now)
	}
}
