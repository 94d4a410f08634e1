package guest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// gate holds a command back until its limits are set, and makes it the kernel's first
// choice when memory runs out.
const gate = `read -r _ <&3 || exit 126; exec 3<&-; { echo 1000 >/proc/self/oom_score_adj; } 2>/dev/null; exec "$0" -c "$1"`

const (
	stopGrace = 2 * time.Second
	// timedOutCode is what timeout(1) exits with.
	timedOutCode = 124
)

type jobs struct {
	config Config
	shell  string

	mu       sync.Mutex
	byNumber map[int]*job
}

type job struct {
	number, pid    int
	stdout, stderr *stream
	exited         chan struct{}
	exitCode       int // set before exited is closed
	outOfMemory    atomic.Bool
}

func newJobs(config Config) *jobs {
	js := &jobs{config: config, shell: "/bin/sh", byNumber: map[int]*job{}}
	if bash, err := exec.LookPath("bash"); err == nil {
		js.shell = bash
	}
	// Catching every signal also keeps a command's "kill 1" from ending the sandbox.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals)
	go func() {
		for range signals {
			js.reap()
		}
	}()
	if config.Memory > 0 {
		go js.watchMemory()
	}
	return js
}

// reap collects the jobs' shells and, as process 1 must, every orphan.
func (js *jobs) reap() {
	js.mu.Lock()
	defer js.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return
		}
		for _, j := range js.byNumber {
			if j.pid == pid && !j.hasExited() {
				if j.exitCode = status.ExitStatus(); status.Signaled() {
					j.exitCode = 128 + int(status.Signal())
				}
				close(j.exited)
			}
		}
	}
}

// watchMemory stands in for a cgroup, since an rlimit holds for each process alone.
func (js *jobs) watchMemory() {
	for range time.Tick(200 * time.Millisecond) {
		for pid := overMemory(js.config.Memory); pid != 0; pid = overMemory(js.config.Memory) {
			if j := js.find(jobOf(pid)); j != nil {
				j.outOfMemory.Store(true)
			}
			_ = syscall.Kill(pid, syscall.SIGKILL)
			time.Sleep(pollInterval)
		}
	}
}

func (js *jobs) find(number int) *job {
	js.mu.Lock()
	defer js.mu.Unlock()
	return js.byNumber[number]
}

func (js *jobs) run(w http.ResponseWriter, r *http.Request) {
	var spec Job
	if err := json.NewDecoder(r.Body).Decode(&spec); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	j, err := js.start(number(r), spec)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	defer func() {
		js.mu.Lock()
		defer js.mu.Unlock()
		delete(js.byNumber, j.number)
	}()
	w.(http.Flusher).Flush()

	ctx := r.Context()
	if spec.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, spec.Timeout)
		defer cancel()
	}
	ended := j.wait(ctx, spec.Background)
	if !ended {
		j.kill()
	}
	j.stdout.settle()
	j.stderr.settle()
	outcome := j.outcome()
	if outcome.ExitCode = j.exitCode; !ended {
		outcome.ExitCode, outcome.TimedOut = timedOutCode, true
	}
	_ = json.NewEncoder(w).Encode(outcome)
}

func (js *jobs) output(w http.ResponseWriter, r *http.Request) {
	j := js.find(number(r))
	if j == nil {
		http.Error(w, "the command has ended", http.StatusGone)
		return
	}
	_ = json.NewEncoder(w).Encode(j.outcome())
}

func (js *jobs) stop(_ http.ResponseWriter, r *http.Request) {
	j := js.find(number(r))
	if j == nil {
		return
	}
	signalJob(j.number, syscall.SIGTERM)
	ctx, cancel := context.WithTimeout(r.Context(), stopGrace)
	defer cancel()
	if !j.wait(ctx, true) {
		j.kill()
	}
}

func (js *jobs) start(number int, spec Job) (*job, error) {
	if info, err := os.Stat(spec.Dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder in the sandbox", spec.Dir)
	}
	var reads, writes [4]*os.File // standard input, output and error, and the gate
	var err error
	for i := 0; i < len(reads) && err == nil; i++ {
		reads[i], writes[i], err = os.Pipe()
	}
	theirs := []*os.File{reads[0], writes[1], writes[2], reads[3]}
	defer closeAll(append(theirs, writes[3]))

	js.mu.Lock()
	defer js.mu.Unlock()
	var pid int
	if err == nil {
		pid, err = syscall.ForkExec("/bin/sh", []string{"sh", "-c", gate, js.shell, spec.Command}, &syscall.ProcAttr{
			Dir:   spec.Dir,
			Env:   environment(spec.Env),
			Files: []uintptr{theirs[0].Fd(), theirs[1].Fd(), theirs[2].Fd(), theirs[3].Fd()},
			Sys:   &syscall.SysProcAttr{Setsid: true},
		})
	}
	if err == nil {
		err = js.limit(pid, number)
	}
	if err != nil {
		closeAll([]*os.File{writes[0], reads[1], reads[2]})
		return nil, fmt.Errorf("the command could not be started: %w", err)
	}
	_, _ = writes[3].WriteString("\n")
	go func() {
		defer writes[0].Close()
		_, _ = writes[0].Write(spec.Stdin)
	}()
	j := &job{
		number: number, pid: pid, exited: make(chan struct{}),
		stdout: newStream(reads[1], js.config.Output), stderr: newStream(reads[2], js.config.Output),
	}
	js.byNumber[number] = j
	return j, nil
}

func closeAll(files []*os.File) {
	for _, f := range files {
		f.Close()
	}
}

func (js *jobs) limit(pid, number int) error {
	err := errors.Join(
		prlimit(pid, rlimitTag, &syscall.Rlimit{Cur: uint64(number), Max: uint64(number)}, nil),
		lowerLimit(pid, syscall.RLIMIT_CORE, 0),
		lowerLimit(pid, syscall.RLIMIT_FSIZE, uint64(js.config.FileSize)),
	)
	if js.config.Memory > 0 {
		// Not RLIMIT_AS: Go, V8 and the JVM reserve far more than they use.
		err = errors.Join(err, lowerLimit(pid, syscall.RLIMIT_DATA, uint64(js.config.Memory)))
	}
	if js.config.Processes > 0 {
		own := procSum(1, "status", "Threads")
		err = errors.Join(err, lowerLimit(pid, rlimitNproc, uint64(js.config.Processes)+uint64(own)))
	}
	return err
}

// environment lays a job's variables over the supervisor's own, which are an image's.
// A container engine adds the host's proxies to those, passwords and all.
func environment(given map[string]string) []string {
	merged := map[string]string{}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); !strings.HasSuffix(strings.ToLower(name), "_proxy") {
			merged[name] = value
		}
	}
	maps.Copy(merged, given)
	var env []string
	for name, value := range merged {
		env = append(env, name+"="+value)
	}
	return env
}

func (j *job) hasExited() bool {
	select {
	case <-j.exited:
		return true
	default:
		return false
	}
}

// wait reports whether the job's shell, or else all its processes, ended before ctx.
func (j *job) wait(ctx context.Context, all bool) bool {
	select {
	case <-j.exited:
	case <-ctx.Done():
		return false
	}
	for pause := pollInterval; all && signalJob(j.number, 0); pause = min(2*pause, 10*pollInterval) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return false
		}
	}
	return true
}

func (j *job) kill() {
	if !j.hasExited() {
		// One signal to the group cannot be outrun by forking, as a sweep could be.
		_ = syscall.Kill(-j.pid, syscall.SIGKILL)
	}
	for signalJob(j.number, syscall.SIGKILL) {
		time.Sleep(time.Millisecond)
	}
	<-j.exited
}

func (j *job) outcome() Outcome {
	stdout, cutOut := j.stdout.text()
	stderr, cutErr := j.stderr.text()
	return Outcome{Stdout: stdout, Stderr: stderr, Truncated: cutOut || cutErr, OutOfMemory: j.outOfMemory.Load()}
}
