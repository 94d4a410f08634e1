package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	// roleVariable makes the test binary play a part, in a process of its own.
	roleVariable = "SANDBOX_TEST_ROLE"
	// hostVariable is in the tests' environment, and must not be in a sandbox's.
	hostVariable = "SANDBOX_TEST_SECRET"
)

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == Docker {
		os.Exit(fakeDocker(os.Args[1:]))
	}
	if os.Getenv(roleVariable) == "owner" {
		ownSandbox(os.Args[1], os.Args[2], os.Args[3])
	}
	_ = os.Setenv(hostVariable, "of the host")
	os.Exit(m.Run())
}

// unavailable says why a back end does not answer here, or nil.
var unavailable = func() map[string]func() error {
	probes := map[string]func() error{}
	for _, backend := range []string{Bubblewrap, Docker, Podman} {
		probes[backend] = sync.OnceValue(func() error {
			if backend != Bubblewrap {
				_, err := findEngine(context.Background(), backend)
				return err
			}
			return exec.Command("bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true").Run()
		})
	}
	return probes
}()

func need(t testing.TB, backend string) {
	t.Helper()
	if err := unavailable[backend](); err != nil {
		if backend == Bubblewrap && runtime.GOOS == "linux" && os.Getenv("CI") == "true" {
			t.Fatalf("this test needs bwrap: %v", err)
		}
		t.Skipf("this test needs %s: %v", backend, err)
	}
}

// conform is how the conformance suite runs: the same test on each back end that answers.
func conform(t *testing.T, test func(t *testing.T, backend string)) {
	t.Parallel()
	for _, backend := range []string{Bubblewrap, Docker, Podman} {
		t.Run(backend, func(t *testing.T) {
			need(t, backend)
			test(t, backend)
		})
	}
}

type box struct {
	*Sandbox
	t testing.TB
}

func open(t testing.TB, opts Options) box {
	t.Helper()
	if opts.Dir == "" {
		opts.Dir = filepath.Join(t.TempDir(), "work, space")
	}
	s, err := Start(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(s.Close(), RemoveWorkspace(opts.Dir)); err != nil {
			t.Error(err)
		}
	})
	return box{s, t}
}

func (b box) try(c Command) Result {
	b.t.Helper()
	result, err := b.Exec(b.t.Context(), c)
	if err != nil {
		b.t.Fatalf("%s: %v", c.Line, err)
	}
	return result
}

// sh returns the output of a command that must succeed.
func (b box) sh(line string) string {
	b.t.Helper()
	result := b.try(Command{Line: line})
	if result.ExitCode != 0 {
		b.t.Fatalf("%s: exit code %d\n%s%s", line, result.ExitCode, result.Stdout, result.Stderr)
	}
	return strings.TrimSpace(string(result.Stdout))
}

func (b box) fails(line string) {
	b.t.Helper()
	if result := b.try(Command{Line: line}); result.ExitCode == 0 || result.ExitCode == 127 {
		b.t.Errorf("%s: exit code %d\n%s%s", line, result.ExitCode, result.Stdout, result.Stderr)
	}
}

func (b box) needs(programs ...string) {
	b.t.Helper()
	for _, program := range programs {
		if b.try(Command{Line: "command -v " + program}).ExitCode != 0 {
			if os.Getenv("CI") == "true" {
				b.t.Fatalf("this test needs %s in the sandbox", program)
			}
			b.t.Skipf("this test needs %s in the sandbox", program)
		}
	}
}

// sleepers counts the sandbox's processes that run sleep.
func (b box) sleepers() int {
	b.t.Helper()
	return strings.Count(b.sh(`for p in /proc/[0-9]*; do read -r name <$p/comm && echo "$name"; done; true`), "sleep")
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never so: %s", what)
		}
	}
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func get(t testing.TB, url string) string {
	t.Helper()
	resp, err := http.Get(url)
	if err != nil {
		t.Error(err)
		return ""
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Error(err)
	}
	return string(body)
}

func TestWithNoBackEndNothingRuns(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := Start(t.Context(), Options{Dir: t.TempDir()})
	if !errors.Is(err, ErrNoBackend) {
		t.Fatalf("got %v", err)
	}
	wantError(t, err, "docker is not on PATH")
	if runtime.GOOS == "linux" {
		wantError(t, err, "install the package bubblewrap")
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	dir := t.TempDir()
	for want, opts := range map[string]Options{
		"needs a folder":             {},
		"choose bubblewrap, docker":  {Dir: dir, Backend: "none"},
		"at least 64 MiB":            {Dir: dir, Limits: Limits{Memory: 512}},
		"at least 8 processes":       {Dir: dir, Limits: Limits{Processes: -1}},
		"cannot be negative":         {Dir: dir, Limits: Limits{Timeout: -1}},
		"drop the image":             {Dir: dir, Backend: Bubblewrap, Image: "alpine"},
		"not the name of an image":   {Dir: dir, Image: "--privileged"},
		"an environment variable":    {Dir: dir, Env: map[string]string{"A=B": ""}},
		`a folder at "tools"`:        {Dir: dir, Read: map[string]string{"tools": dir}},
		"which is in its workspace":  {Dir: dir, Read: map[string]string{"/workspace/tools": dir}},
		"the sandbox's folder /opt:": {Dir: dir, Read: map[string]string{"/opt": filepath.Join(dir, "missing")}},
	} {
		_, err := Start(t.Context(), opts)
		wantError(t, err, want)
	}
}

// ownSandbox keeps a sandbox busy with processes that are hard to be rid of, until it is killed.
func ownSandbox(backend, dir, mark string) {
	s, err := Start(context.Background(), Options{Backend: backend, Dir: dir})
	if err == nil {
		_, err = s.Spawn(context.Background(), Command{Line: `trap "" TERM HUP; (setsid sleep ` + mark + ` &); sleep ` + mark})
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

// onMachine counts the machine's processes whose command line is exactly args.
func onMachine(args ...string) (count int) {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		if line, _ := os.ReadFile(file); slices.Equal(strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00"), args) {
			count++
		}
	}
	return count
}

func uniqueSeconds() string { return strconv.Itoa(1e6 + rand.IntN(1e8)) }

func TestNoProcessOutlivesAKilledOwner(t *testing.T) { conform(t, noProcessOutlivesAKilledOwner) }

func noProcessOutlivesAKilledOwner(t *testing.T, backend string) {
	if runtime.GOOS != "linux" {
		t.Skip("the sandbox's processes are in a virtual machine")
	}
	mark := uniqueSeconds()
	owner := exec.CommandContext(t.Context(), os.Args[0], backend, filepath.Join(t.TempDir(), "w"), mark)
	owner.Env, owner.Stderr = append(os.Environ(), roleVariable+"=owner"), os.Stderr
	if _, err := owner.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	if err := owner.Start(); err != nil {
		t.Fatal(err)
	}
	eventually(t, "both processes run", func() bool { return onMachine("sleep", mark) == 2 })
	_ = owner.Process.Kill()
	_ = owner.Wait()
	eventually(t, "both have ended", func() bool { return onMachine("sleep", mark) == 0 })
}

func TestClosingEndsEveryProcessAndKeepsTheWorkspace(t *testing.T) {
	conform(t, func(t *testing.T, backend string) {
		opts, mark := Options{Backend: backend, Dir: filepath.Join(t.TempDir(), "w")}, uniqueSeconds()
		b := open(t, opts)
		b.sh("echo kept >note; echo lost >/tmp/note; setsid sleep " + mark + " &")
		p, err := b.Spawn(t.Context(), Command{Line: "sleep " + mark})
		if err != nil {
			t.Fatal(err)
		}
		eventually(t, "both run", func() bool { return b.sleepers() == 2 })
		if err := b.Close(); err != nil {
			t.Fatal(err)
		}
		if left := onMachine("sleep", mark); left != 0 {
			t.Errorf("%d processes are left", left)
		}
		_, waitErr := p.Wait(t.Context())
		_, execErr := b.Exec(t.Context(), Command{Line: "true"})
		for _, err := range []error{waitErr, execErr, b.WriteFile("late", nil)} {
			if !errors.Is(err, ErrClosed) {
				t.Errorf("after Close: %v", err)
			}
		}
		if got := open(t, opts).sh("cat note; ls /tmp"); got != "kept" {
			t.Errorf("the next sandbox has %q", got)
		}
	})
}

func TestItSeesNothingOfTheHost(t *testing.T) { conform(t, seesNothingOfTheHost) }

func seesNothingOfTheHost(t *testing.T, backend string) {
	private, tools := t.TempDir(), t.TempDir()
	for _, err := range []error{os.Chmod(tools, 0o777), os.WriteFile(filepath.Join(tools, "tool"), []byte("lent"), 0o644)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	b := open(t, Options{Backend: backend, Read: map[string]string{"/opt/my/tools": tools}, Env: map[string]string{"GIVEN": "yes"}})
	source, _ := filepath.Abs("sandbox.go")
	for _, path := range []string{private, source, b.opts.Dir} {
		b.fails("test -e '" + filepath.ToSlash(path) + "'")
	}
	for _, line := range []string{"touch /file", "touch /usr/bin/file", "touch /etc/file", "touch /opt/my/tools/file", "cat /proc/1/environ", "readlink /proc/1/fd/0"} {
		b.fails(line)
	}
	env := b.sh("env")
	if home, _ := os.UserHomeDir(); strings.Contains(env, "HOME="+home+"\n") || strings.Contains(env, hostVariable) || !strings.Contains(env, "GIVEN=yes") {
		t.Errorf("the environment is\n%s", env)
	}
	for line, want := range map[string]string{
		"cat /opt/my/tools/tool":            "lent",
		"grep CapEff /proc/self/status":     "CapEff:\t0000000000000000",
		"grep NoNewPrivs /proc/self/status": "NoNewPrivs:\t1",
		"ls /proc/self/fd | tr '\\n' ' '":   "0 1 2 3", // 3 is the listing's own
		"tail -n +2 /proc/net/route":        "",
	} {
		if got := b.sh(line); got != want {
			t.Errorf("%s gives %q, want %q", line, got, want)
		}
	}
	if got := b.sh("kill -9 -1; kill -9 1; kill 1; kill -SEGV 1; true") + b.sh("echo alive"); got != "alive" {
		t.Errorf("after signals to the supervisor: %q", got)
	}
}
