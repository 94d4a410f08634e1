package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// process is a program that is being measured.
type process struct {
	pid
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
	stderr *tail
}

// start starts a command that was made with a context, whose end kills it.
func start(cmd *exec.Cmd) (*process, error) {
	p := &process{cmd: cmd, stderr: new(tail)}
	cmd.Stderr, cmd.WaitDelay = p.stderr, time.Second
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if p.stdin, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	p.stdout = bufio.NewReader(stdout)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p.pid = pid(cmd.Process.Pid)
	return p, nil
}

// line reads a line of standard output. If there is none, the error quotes standard error.
func (p *process) line() (string, error) {
	line, err := p.stdout.ReadString('\n')
	if err != nil {
		return "", fmt.Errorf("%s ended early: %s", p.cmd.Path, p.stderr)
	}
	return strings.TrimSuffix(line, "\n"), nil
}

// wait closes standard input, and gives the process five seconds to end.
func (p *process) wait() {
	p.stdin.Close()
	defer time.AfterFunc(5*time.Second, func() { _ = p.cmd.Process.Kill() }).Stop()
	_ = p.cmd.Wait() // it has been measured, and how it ends does not matter
}

// stop asks the process to end, and waits for that.
func (p *process) stop() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // it may have ended
	p.wait()
}

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-2048):]
	return len(p), nil
}

func (t *tail) clear() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(bytes.TrimSpace(t.text))
}

// pid reads what Linux counts of a process.
type pid int

// cpu returns the time that its threads have run, in user and kernel mode.
func (p pid) cpu() (time.Duration, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p))
	if err != nil {
		return 0, err
	}
	var user, kernel time.Duration
	afterName := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	_, err = fmt.Sscan(afterName[11]+" "+afterName[12], &user, &kernel)
	return (user + kernel) * 10 * time.Millisecond, err
}

// peak returns the most memory that it has had resident, in bytes.
func (p pid) peak() (float64, error) { return kibField(fmt.Sprintf("/proc/%d/status", p), "VmHWM") }

// pss returns its resident memory in bytes, with a page that is mapped many times counted once.
func (p pid) pss() (float64, error) { return kibField(fmt.Sprintf("/proc/%d/smaps_rollup", p), "Pss") }

// pageTables returns the bytes that the kernel spends on its mappings, which pss leaves out.
func (p pid) pageTables() (float64, error) {
	return kibField(fmt.Sprintf("/proc/%d/status", p), "VmPTE")
}

func (p pid) descriptors() (int, error) {
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p))
	return len(open), err
}

func kibField(path, name string) (float64, error) {
	text, err := field(path, name)
	if err != nil {
		return 0, err
	}
	kib, err := strconv.ParseFloat(strings.TrimSuffix(text, " kB"), 64)
	return kib * 1024, err
}

// field reads the first value of a name from a file of "name: value" lines.
func field(path, name string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("%s has no %s", path, name)
}
