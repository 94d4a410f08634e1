//go:build linux

package sandbox

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// Root and other users get their namespaces in different ways.
func TestTheSuitePassesForAnOrdinaryUser(t *testing.T) {
	need(t, Bubblewrap)
	if os.Getuid() != 0 || idsHere("uid_map") == nil {
		t.Skip("only root can become another user")
	}
	t.Parallel()
	asUser := func(name string, args ...string) ([]byte, error) {
		cmd := exec.CommandContext(t.Context(), name, args...)
		cmd.Dir, cmd.Env = "/", []string{"PATH=" + systemPATH, "HOME=/nonexistent", "CI=" + os.Getenv("CI")}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		return cmd.CombinedOutput()
	}
	if output, err := asUser("bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"); err != nil {
		t.Skipf("an ordinary user cannot run bwrap here: %v: %s", err, output)
	}
	output, err := asUser("/proc/self/exe", "-test.v", "-test.run", "/"+Bubblewrap, "-test.skip", "Docker")
	if err != nil || !strings.Contains(string(output), "--- PASS: TestItSeesNothingOfTheHost/bubblewrap") {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestBubblewrapNeverRunsACommandAsRootNorLetsItMount(t *testing.T) {
	need(t, Bubblewrap)
	b := open(t, Options{Backend: Bubblewrap})
	if got := b.sh("id -un; touch made; grep Seccomp: /proc/self/status"); got != "agent\nSeccomp:\t2" {
		t.Errorf("got %q", got)
	}
	if info, err := os.Stat(filepath.Join(b.opts.Dir, "made")); err != nil || info.Sys().(*syscall.Stat_t).Uid == 0 {
		t.Errorf("a command's file is root's, or %v", err)
	}
	b.needs("unshare")
	b.fails("unshare --user true")
	b.fails("touch /dev/file")
}

func TestAFailedStartGivesTheBackEndsReason(t *testing.T) {
	bin := t.TempDir()
	if err := os.WriteFile(filepath.Join(bin, "bwrap"), []byte("#!/bin/sh\necho 'bwrap: No permissions to create a new namespace' >&2; exit 1\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", bin)
	_, err := Start(t.Context(), Options{Dir: t.TempDir()})
	wantError(t, err, "No permissions to create a new namespace; it needs user namespaces")
}

// Plain folders stand in for cgroups, which a test must not change.
func TestOnlyADelegatedCgroupIsUsed(t *testing.T) {
	unit := cgroup(t.TempDir())
	if err := unit.write("cgroup.controllers", "cpu memory pids\n"); err != nil {
		t.Fatal(err)
	}
	if err := unit.write("cgroup.procs", "42\n"); err != nil {
		t.Fatal(err)
	}
	if got := claim(unit); got != "" || got.child(Limits{}) != "" || len(unit.read("cgroup.subtree_control")) > 0 {
		t.Fatalf("claimed %q, which is not delegated", got)
	}
	if err := unix.Setxattr(string(unit), "user.delegate", []byte("1"), 0); err != nil {
		t.Skipf("this test needs extended attributes: %v", err)
	}
	stale := unit.path("sandbox-2147483647-x")
	if err := os.Mkdir(stale, 0o755); err != nil {
		t.Fatal(err)
	}
	if claim(unit) != unit || claim(cgroup(unit.path("foundry"))) != unit {
		t.Fatal("a delegated cgroup was not claimed")
	}
	child := unit.child(Limits{Memory: 1 << 30, Processes: 100})
	got := slices.Concat(unit.read("foundry/cgroup.procs"), unit.read("cgroup.subtree_control"), child.read("memory.max"), child.read("pids.max"))
	if want := []string{"42", "+memory", "+pids", "1073741824", "124"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if _, err := os.Stat(stale); err == nil {
		t.Error("a dead process's cgroup is left")
	}
}

func TestAPortIsFreedThoughAChildHoldsItsDescriptor(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	held, err := listener.(*net.TCPListener).File()
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	stopListening(listener)
	again, err := net.Listen("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	again.Close()
}
