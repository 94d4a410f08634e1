package guest

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unsafe"
)

const (
	pollInterval = 20 * time.Millisecond

	rlimitNproc = 6
	// A job's number is stored in its processes' RLIMIT_LOCKS. Linux ignores that limit,
	// and children inherit it whatever they do to their session, parent or environment.
	rlimitTag = 10
)

func prlimit(pid, resource int, set, old *syscall.Rlimit) error {
	_, _, errno := syscall.RawSyscall6(syscall.SYS_PRLIMIT64, uintptr(pid), uintptr(resource), uintptr(unsafe.Pointer(set)), uintptr(unsafe.Pointer(old)), 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}

// lowerLimit sets a limit of a process, unless it is lower already.
func lowerLimit(pid, resource int, value uint64) error {
	var old syscall.Rlimit
	if err := prlimit(pid, resource, nil, &old); err != nil {
		return err
	}
	value = min(value, old.Max)
	return prlimit(pid, resource, &syscall.Rlimit{Cur: value, Max: value}, nil)
}

// jobOf returns the number of the job that a process comes from, or 0.
func jobOf(pid int) int {
	var tag syscall.Rlimit
	_ = prlimit(pid, rlimitTag, nil, &tag)
	return int(tag.Max)
}

// processes lists all in the sandbox but the supervisor.
func processes() []int {
	entries, _ := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		if pid, _ := strconv.Atoi(entry.Name()); pid > 1 {
			pids = append(pids, pid)
		}
	}
	return pids
}

// signalJob signals a job's processes, and reports whether it has any.
func signalJob(job int, signal syscall.Signal) (found bool) {
	for _, pid := range processes() {
		if jobOf(pid) == job && syscall.Kill(pid, signal) == nil {
			found = true
		}
	}
	return found
}

// procSum adds up the named fields of a file such as /proc/PID/status.
func procSum(pid int, file string, names ...string) (sum int64) {
	text, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + file)
	for _, name := range names {
		_, rest, _ := strings.Cut(string(text), "\n"+name+":")
		value, _, _ := strings.Cut(rest, "\n")
		n, _ := strconv.ParseInt(strings.TrimSpace(strings.TrimSuffix(value, "kB")), 10, 64)
		sum += n
	}
	return sum
}

// overMemory returns the largest process if together they hold more than limit, or 0.
func overMemory(limit int64) int {
	largest, total := measure(func(pid int) int64 { return procSum(pid, "status", "RssAnon", "RssShmem") })
	if total <= limit {
		return 0
	}
	// That count is quick, but takes the pages that forked processes share many times.
	_, total = measure(func(pid int) int64 {
		if kB := procSum(pid, "smaps_rollup", "Pss_Anon", "Pss_Shmem"); kB > 0 {
			return kB
		}
		return procSum(pid, "status", "RssAnon", "RssShmem")
	})
	if total <= limit {
		return 0
	}
	return largest
}

func measure(kilobytes func(pid int) int64) (largest int, total int64) {
	var most int64
	for _, pid := range processes() {
		size := kilobytes(pid) << 10
		if total += size; size > most {
			largest, most = pid, size
		}
	}
	return largest, total
}

// unread returns how many bytes wait in a pipe.
func unread(pipe *os.File) int64 {
	var n int32
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_, _, _ = syscall.RawSyscall(syscall.SYS_IOCTL, fd, syscall.TIOCINQ, uintptr(unsafe.Pointer(&n)))
		})
	}
	return int64(n)
}
