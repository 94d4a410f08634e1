package plugin

import (
	"fmt"
	"strings"
	"testing"

	"foundry/host/internal/event"
	"foundry/host/internal/testenv"
)

func block(size int) string { return fmt.Sprintf(`(call $alloc (i64.const %d))`, size) }

func TestLimitsEndTheCall(t *testing.T) {
	setVariable := `(i32.store (i32.const 0) (local.get $i)) (call $var_set (call $block (i32.const 0) (i32.const 4)) ` + block(1<<20) + `)`
	for name, c := range map[string]struct{ call, want string }{
		"output":       {`(call $return ` + block(maxOutputBytes+1) + `)`, "output is larger than 16 MiB"},
		"one block":    {`(drop (call $alloc (i64.const -1)))`, "more than 96 MiB"},
		"all blocks":   {forever(`(drop ` + block(8<<20) + `)`), "more than 96 MiB"},
		"block count":  {forever(`(drop ` + block(1) + `)`), "250000 blocks"},
		"variables":    {repeat(17, setVariable), "variables are larger than 16 MiB"},
		"host request": {`(call $return (call $call ` + block(maxHostCallBytes+1) + `))`, "at most 24 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := watGuest{call: c.call}.run(t)
			wantError(t, err, c.want)
		})
	}
}

func TestWhatIsFreedDoesNotCount(t *testing.T) {
	for name, body := range map[string]string{
		"blocks":    `(local.set $b ` + block(4<<20) + `) (drop ` + block(1) + `) (call $free (local.get $b))`,
		"variables": `(call $var_set (call $block <<same>>) ` + block(1<<20) + `)`,
	} {
		t.Run(name, func(t *testing.T) { wantOutput(t, "")(watGuest{call: repeat(100, body)}.run(t)) })
	}
}

func TestInputArrivesWholeOrIsRefused(t *testing.T) {
	// The guest's own limit is far less than the input, which it need not copy.
	m := watGuest{call: `(call $number (i32.wrap_i64 (call $input_length)))`}.load(t, Limits{MemoryMiB: 1})
	u := open(t, m, &Grants{})
	call := toolCall("t", input{Text: strings.Repeat("x", 2<<20)})
	output, err := u.session.Call(t.Context(), call, u.host)
	wantOutput(t, len(event.Marshal(call)))(string(output), err)

	u = open(t, m, &Grants{})
	_, err = u.call("t", input{Text: strings.Repeat("x", maxInputBytes)})
	wantError(t, err, "input is larger than 16 MiB")
	replayAll(t, m, u.host)
}

func TestLongErrorIsCut(t *testing.T) {
	_, err := watGuest{call: `(call $error_set ` + block(1<<20) + `)`}.run(t)
	if err == nil || len(err.Error()) > maxErrorBytes+len("…") {
		t.Errorf("got an error of %d bytes", len(fmt.Sprint(err)))
	}
}

func TestLogFloodIsCut(t *testing.T) {
	for name, c := range map[string]struct {
		message string
		events  int
	}{
		"lines": {`(call $block <<again>>)`, maxLogLines + 1},
		"bytes": {block(1 << 20), maxLogBytes / maxLogLineBytes},
	} {
		t.Run(name, func(t *testing.T) {
			u := open(t, watGuest{call: repeat(5000, `(call $log_warn `+c.message+`)`)}.load(t, Limits{}), &Grants{})
			for call := 1; call <= 2; call++ {
				wantOutput(t, "")(u.raw())
				lines := u.host.noted(event.LogWritten)
				if len(lines) != call*c.events {
					t.Fatalf("got %d events after call %d, want %d for each", len(lines), call, c.events)
				}
				wantText(t, lines[len(lines)-1], "the rest of this call's log is dropped")
			}
		})
	}
}

func TestPanicIsFoundAfterAFloodOfOutput(t *testing.T) {
	flood := `(memory.fill (i32.const 1000) (i32.const 10) (i32.const 50000))` + repeat(1000, `(drop (call $write (i32.const 2) (i32.const 1000) (i32.const 50000)))`)
	u := open(t, watGuest{call: flood + "(drop (call $write (i32.const 2) <<thread 'main' panicked at src/lib.rs:4:5:\nno shelf\n>>)) unreachable"}.load(t, Limits{}), &Grants{})
	_, err := u.raw()
	wantError(t, err, "panicked at src/lib.rs", "no shelf")
	if size := len(u.host.log()); size > 3*maxLogLineBytes {
		t.Errorf("50 MB of output became %d bytes of log", size)
	}
}

func TestRefusalsInTheJournalAreBounded(t *testing.T) {
	_, grants := dataFolder(t, false)
	u := open(t, watGuest{call: repeat(maxNotes+50, `
		(drop (call $path_create_directory (i32.const 3) <<one>>))
		(drop (call $path_create_directory (i32.const 3) <<two>>))`)}.load(t, Limits{}), grants)
	wantOutput(t, "")(u.raw())
	if n := len(u.host.noted(event.GrantDenied)); n != maxNotes {
		t.Errorf("got %d events, want %d", n, maxNotes)
	}
}

// The tape starts nearly full, since filling it takes seconds.
func TestTapeIsBounded(t *testing.T) {
	m := watGuest{call: repeat(10, `(drop (call $config_get (call $block <<NAME>>)))`)}.load(t, Limits{})
	for name, full := range map[string]tape{"steps": {steps: maxSteps - 5}, "bytes": {bytes: maxTapeBytes - 500}} {
		t.Run(name, func(t *testing.T) {
			u := open(t, m, &Grants{Settings: map[string]string{"NAME": strings.Repeat("x", 100)}})
			full.host = u.host
			_, err := u.session.play(t.Context(), toolCall("t", input{}), u.host, &full)
			wantError(t, err, "1000000 requests", "512 MiB")
			wantOutput(t, "")(u.raw())
		})
	}
}

func TestOpenFilesAreBounded(t *testing.T) {
	_, grants := dataFolder(t, true)
	guest := watGuest{call: `
		(loop $more (if (i32.eqz (call $open <<note>> (i32.const 0))) (then (local.set $i (i32.add (local.get $i) (i32.const 1))) (br $more))))
		;; The second folder is first used when no descriptor is left.
		(if (call $path_filestat_get (i32.const 4) (i32.const 0) <<note>> (i32.const 200)) (then unreachable))
		(drop (call $fd_close (i32.load (i32.const 0))))
		(call $number (local.get $i))`}
	grants.Folders = append(grants.Folders, Folder{Guest: "/again", Folder: grants.Folders[0].Folder})
	u := open(t, guest.load(t, Limits{}), grants)
	wantOutput(t, maxOpenFiles)(u.raw())
	wantOutput(t, 1)(u.raw())
}

func TestListedEntriesAreBounded(t *testing.T) {
	dir, grants := dataFolder(t, false)
	testenv.WriteFile(t, dir, "other", "")
	list := `(drop (call $path_open (i32.const 3) (i32.const 0) <<.>> (i32.const 2) (i64.const 0) (i64.const 0) (i32.const 0) (i32.const 0)))
		(local.set $i (call $fd_readdir (i32.load (i32.const 0)) (i32.const 100) (i32.const 1000) (i64.const 0) (i32.const 16)))`
	const closeIt = `(drop (call $fd_close (i32.load (i32.const 0))))`
	for want, between := range map[int]string{errnoAgain: "", 0: closeIt} {
		u := open(t, watGuest{call: list + between + list + closeIt + `(call $number (local.get $i))`}.load(t, Limits{}), grants)
		wantOutput(t, 0)(u.raw())
		u.session.instance.listed = maxListed - 3
		wantOutput(t, want)(u.raw())
	}
}
