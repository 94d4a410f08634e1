package scripting

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// process is the child, as its parent has it.
type process struct {
	cmd    *exec.Cmd
	orders *json.Encoder
	// reports is closed when the child has nothing more to say.
	reports chan report
	stop    chan struct{}
	stderr  head
	kill    func()
}

func startProcess(memoryBytes int64) (*process, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p := &process{reports: make(chan report), stop: make(chan struct{})}
	p.cmd = exec.Command(program, childArgument, strconv.FormatInt(memoryBytes, 10))
	if runtime.GOOS == "linux" {
		p.cmd.Path = "/proc/self/exe" // is still this program after an upgrade has replaced its file
	}
	p.cmd.Env, p.cmd.Stderr = []string{}, &p.stderr
	stdin, err := p.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	p.orders = newEncoder(stdin)
	p.kill = sync.OnceFunc(func() {
		close(p.stop)
		_ = p.cmd.Process.Kill() // it may have died already
		_ = p.cmd.Wait()         // and either way it did not succeed
	})
	go func() {
		defer close(p.reports)
		readLines(stdout, p.reports, p.stop)
	}()
	return p, nil
}

// memoryComplaints are the last words of the Go runtime, the C library and the race detector at the cap.
var memoryComplaints = []string{outOfMemory, "cannot allocate memory", "makeslice", "pthread_create failed", "failed to allocate", "address space collisions"}

// obituary ends a child that has stopped answering, and says why it did.
func (p *process) obituary(memoryBytes int64) string {
	p.kill()
	text := string(p.stderr)
	says := func(words string) bool { return strings.Contains(text, words) }
	switch {
	case says("stack exceeds"):
		return tooDeep
	case slices.ContainsFunc(memoryComplaints, says):
		return fmt.Sprintf("the script needed more than %d MiB of memory", memoryBytes>>20)
	}
	if first, _, _ := strings.Cut(strings.TrimSpace(text), "\n"); first != "" {
		return "the script's process crashed: " + first
	}
	return fmt.Sprintf("the script's process ended (%s)", p.cmd.ProcessState)
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(b []byte) (int, error) {
	*h = append(*h, b[:min(len(b), 1024-len(*h))]...)
	return len(b), nil
}
