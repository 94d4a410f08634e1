package sandbox

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"foundry/scripting/sandbox/internal/guest"
)

// cgroup is the folder of a version 2 cgroup, or "" for none.
type cgroup string

var delegated = sync.OnceValue(func() cgroup {
	text, _ := os.ReadFile("/proc/self/cgroup")
	own, unified := strings.CutPrefix(strings.TrimSpace(string(text)), "0::")
	if !unified {
		return ""
	}
	return claim(cgroup(filepath.Join("/sys/fs/cgroup", own)))
})

// newCgroup returns a cgroup that holds a sandbox to its limits, if one is to be had.
func newCgroup(limits Limits) cgroup { return delegated().child(limits) }

// claim readies the cgroup that was delegated to this process, which is in own. That is
// own or, with systemd's DelegateSubgroup, its parent. No other cgroup is touched.
func claim(own cgroup) cgroup {
	top := own
	if !top.isDelegated() {
		top = cgroup(filepath.Dir(string(own)))
	}
	if has := top.read("cgroup.controllers"); !top.isDelegated() || !slices.Contains(has, "memory") || !slices.Contains(has, "pids") {
		return ""
	}
	if top == own {
		// A cgroup that has processes of its own cannot limit its children.
		leaf := cgroup(top.path("foundry"))
		_ = os.Mkdir(string(leaf), 0o755)
		for _, pid := range top.read("cgroup.procs") {
			_ = leaf.write("cgroup.procs", pid)
		}
	}
	if top.write("cgroup.subtree_control", "+memory +pids") != nil {
		return ""
	}
	// A killed process leaves its cgroups behind, empty.
	entries, _ := os.ReadDir(string(top))
	for _, entry := range entries {
		var pid int
		if _, err := fmt.Sscanf(entry.Name(), "sandbox-%d-", &pid); err == nil && errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
			cgroup(top.path(entry.Name())).remove()
		}
	}
	return top
}

// isDelegated looks for the mark that systemd puts on a unit with Delegate=yes.
func (c cgroup) isDelegated() bool {
	return slices.ContainsFunc([]string{"user.delegate", "trusted.delegate"}, func(name string) bool {
		value := make([]byte, 1)
		_, err := unix.Getxattr(string(c), name, value)
		return err == nil && value[0] == '1'
	})
}

func (c cgroup) child(limits Limits) cgroup {
	child := cgroup(c.path(fmt.Sprintf("sandbox-%d-%s", os.Getpid(), rand.Text()[:8])))
	if c == "" || os.Mkdir(string(child), 0o755) != nil {
		return ""
	}
	if child.write("memory.max", strconv.FormatInt(limits.Memory, 10)) != nil ||
		child.write("pids.max", strconv.Itoa(limits.Processes+guest.SpareThreads)) != nil {
		child.remove()
		return ""
	}
	// A kernel that does not account for swap has no such file.
	_ = child.write("memory.swap.max", "0")
	return child
}

func (c cgroup) add(pid int) error {
	if c == "" {
		return nil
	}
	return c.write("cgroup.procs", strconv.Itoa(pid))
}

func (c cgroup) remove() {
	if c != "" {
		_ = os.Remove(string(c))
	}
}

func (c cgroup) path(name string) string { return filepath.Join(string(c), name) }

func (c cgroup) read(name string) []string {
	text, _ := os.ReadFile(c.path(name))
	return strings.Fields(string(text))
}

func (c cgroup) write(name, value string) error {
	return os.WriteFile(c.path(name), []byte(value), 0o644)
}
