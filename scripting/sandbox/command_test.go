package sandbox

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestACommandGivesItsCodeAndBothStreams(t *testing.T) {
	conform(t, func(t *testing.T, backend string) {
		b := open(t, Options{Backend: backend})
		b.sh("mkdir sub")
		got := b.try(Command{Line: `cat; pwd; echo "$A" >&2; exit 3`, Dir: "sub", Env: map[string]string{"A": "'é $b'"}, Stdin: []byte("\xff\x00in\n")})
		if got.ExitCode != 3 || string(got.Stdout) != "\xff\x00in\n/workspace/sub\n" || string(got.Stderr) != "'é $b'\n" {
			t.Errorf("got %+v", got)
		}
		for line, want := range map[string]int{"cat": 0, "no-such-program": 127, "kill -9 $$": 137, "yes | head -1": 0} {
			if got := b.try(Command{Line: line}); got.ExitCode != want {
				t.Errorf("%s gives %+v, want code %d", line, got, want)
			}
		}
		var all sync.WaitGroup
		for i := range 20 {
			all.Go(func() {
				if got, err := b.Exec(t.Context(), Command{Line: fmt.Sprintf("printf %d; exit %[1]d", i)}); err != nil || got.ExitCode != i || string(got.Stdout) != fmt.Sprint(i) {
					t.Errorf("command %d gives %+v, %v", i, got, err)
				}
			})
		}
		all.Wait()
		for want, c := range map[string]Command{
			"is empty":                {Line: " "},
			"write it to a file":      {Line: strings.Repeat("x", 200_000)},
			"NUL":                     {Line: "a\x00"},
			"/workspace/no is not a ": {Line: "true", Dir: "no"},
			"negative":                {Line: "true", Timeout: -1},
		} {
			_, err := b.Exec(t.Context(), c)
			wantError(t, err, want)
		}
	})
}

func TestWhatACommandLeavesRunningDoesNotHoldItUp(t *testing.T) {
	conform(t, func(t *testing.T, backend string) {
		b := open(t, Options{Backend: backend})
		if got := b.sh(`(until [ -e go ]; do sleep 0.01; done; seq 100000 && touch done) & echo started`); got != "started" {
			t.Errorf("got %q", got)
		}
		b.sh("touch go; until [ -e done ]; do sleep 0.01; done")
	})
}

func TestATimeOutOrACancelKillsAllThatACommandStarted(t *testing.T) {
	conform(t, func(t *testing.T, backend string) {
		opts := Options{Backend: backend, Limits: Limits{Timeout: 300 * time.Millisecond}}
		if got := open(t, opts).try(Command{Line: "sleep 600", Timeout: time.Hour}); !got.TimedOut || got.ExitCode != 124 {
			t.Errorf("past the sandbox's limit: %+v", got)
		}

		b := open(t, Options{Backend: backend})
		const stubborn = `trap "" TERM; (env -i setsid sleep 600 &); sleep 600`
		b.sh("sleep 600 &")
		if got := b.try(Command{Line: stubborn, Timeout: 300 * time.Millisecond}); !got.TimedOut {
			t.Errorf("past its own limit: %+v", got)
		}
		if n := b.sleepers(); n != 1 {
			t.Errorf("%d processes are left, want only the other command's", n)
		}

		ctx, cancel := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() {
			_, err := b.Exec(ctx, Command{Line: stubborn})
			ended <- err
		}()
		eventually(t, "it runs", func() bool { return b.sleepers() == 3 })
		cancel()
		if err := <-ended; !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		eventually(t, "it is gone", func() bool { return b.sleepers() == 1 })
	})
}

func TestOutputKeepsItsStartAndItsEnd(t *testing.T) {
	conform(t, func(t *testing.T, backend string) {
		b := open(t, Options{Backend: backend, Limits: Limits{Output: 10}})
		got := b.try(Command{Line: "printf start; head -c 20000000 /dev/zero; printf ended; printf 0123456789 >&2"})
		if !got.Truncated || string(got.Stdout) != "start\n[20000000 bytes left out]\nended" || string(got.Stderr) != "0123456789" {
			t.Errorf("got %q and %q", got.Stdout, got.Stderr)
		}
	})
}

func TestMemoryIsCapped(t *testing.T) {
	conform(t, func(t *testing.T, backend string) {
		b := open(t, Options{Backend: backend, Limits: Limits{Memory: 96 << 20, FileSize: 1 << 20}})
		b.needs("python3")
		b.sh(`python3 -c 'b"x" * (30 << 20)'`)
		b.fails(`python3 -c 'b"x" * (200 << 20)'`)
		// Each of these is within the limit, and they wait until one is killed.
		got := b.try(Command{Line: `for i in 1 2 3; do (python3 -c 'import time; x = b"x" * (50 << 20); time.sleep(600)'; echo $? >>died) & done
			until [ -s died ]; do sleep 0.05; done; head -1 died`, Timeout: time.Minute})
		if string(got.Stdout) != "137\n" {
			t.Errorf("three processes together: %+v", got)
		}
		b.fails("head -c 2000000 /dev/zero >large")
		b.fails("for i in $(seq 50); do head -c 1000000 /dev/zero >/tmp/$i || exit 1; done")
	})
}

func TestProcessesAreCappedForEachSandbox(t *testing.T) {
	conform(t, func(t *testing.T, backend string) {
		const fill = `exec python3 -c '
import os, time
n = 0
try:
    while n < 200:
        if os.fork() == 0:
            time.sleep(600)
        n += 1
except OSError:
    pass
print(n)'`
		for range 2 {
			b := open(t, Options{Backend: backend, Limits: Limits{Processes: 16}})
			b.needs("python3")
			var forked int
			if _, err := fmt.Sscan(b.sh(fill), &forked); err != nil || forked < 12 || forked > 40 {
				t.Errorf("forked %d times, %v", forked, err)
			}
			if backend == Bubblewrap {
				b.sh("kill -9 -1")
			}
		}
	})
}

func TestABackgroundCommandCanBeReadAwaitedAndStopped(t *testing.T) {
	conform(t, func(t *testing.T, backend string) {
		b := open(t, Options{Backend: backend})
		spawn := func(line string) *Process {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			p, err := b.Spawn(ctx, Command{Line: line})
			if err != nil {
				t.Fatal(err)
			}
			eventually(t, "it has written", func() bool {
				got, running, err := p.Output(t.Context())
				return err == nil && running && string(got.Stdout) == "up\n"
			})
			return p
		}
		p := spawn("(echo up; until [ -e go ]; do sleep 0.01; done; echo down) & exit 4")
		b.sh("touch go")
		if got, err := p.Wait(t.Context()); err != nil || got.ExitCode != 4 || string(got.Stdout) != "up\ndown\n" {
			t.Errorf("got %+v, %v", got, err)
		}
		if got, err := spawn(`trap "echo tidy; exit 0" TERM; sleep 600 & echo up; wait`).Stop(t.Context()); err != nil || string(got.Stdout) != "up\ntidy\n" {
			t.Errorf("one that ends when asked: %+v, %v", got, err)
		}
		if got, err := spawn(`trap "" TERM; echo up; sleep 600`).Stop(t.Context()); err != nil || got.ExitCode != 137 || b.sleepers() != 0 {
			t.Errorf("one that does not: %+v, %v", got, err)
		}
	})
}

func BenchmarkStart(b *testing.B) {
	need(b, Bubblewrap)
	opts := Options{Backend: Bubblewrap, Dir: b.TempDir()}
	for b.Loop() {
		s, err := Start(b.Context(), opts)
		if err != nil {
			b.Fatal(err)
		}
		_ = s.Close()
	}
}

func BenchmarkExec(b *testing.B) {
	need(b, Bubblewrap)
	box := open(b, Options{Backend: Bubblewrap})
	for b.Loop() {
		box.sh("true")
	}
}
