package mcp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// exitPatience is how long a server gets to exit at each step of being stopped.
	exitPatience = time.Second
	// maxTailBytes is how much of what a server prints is kept, for errors.
	maxTailBytes = 1500
)

// process carries a session over the standard streams of a program.
type process struct {
	cmd    *exec.Cmd
	group  *group
	stdin  io.WriteCloser
	stdout *os.File
	tail   tail
	// exited is closed once the program has been waited for.
	exited chan struct{}
}

func startProcess(r Remote) (_ *process, err error) {
	p := &process{cmd: exec.Command(r.Command[0], r.Command[1:]...), exited: make(chan struct{})}
	// An Env that is nil would stand for Foundry's own.
	p.cmd.Dir, p.cmd.Env, p.cmd.Stderr, p.cmd.WaitDelay = r.Dir, []string{}, &p.tail, exitPatience
	for name, value := range r.Env {
		p.cmd.Env = append(p.cmd.Env, name+"="+value)
	}
	// The pipe is our own, since Wait would close the command's before all of it is read.
	var childOut *os.File
	if p.stdout, childOut, err = os.Pipe(); err != nil {
		return nil, err
	}
	defer childOut.Close()
	p.cmd.Stdout = childOut
	if p.stdin, err = p.cmd.StdinPipe(); err == nil {
		p.group, err = startInGroup(p.cmd)
	}
	if err != nil {
		_ = p.stdout.Close()
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%w; install the program, and give it alone as command, with its arguments in args", err)
		}
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait()
		close(p.exited)
	}()
	return p, nil
}

func (p *process) transport() sdk.Transport {
	return &sdk.IOTransport{Reader: &messages{process: p, lines: bufio.NewReaderSize(p.stdout, 64<<10)}, Writer: impatientWriter{p.stdin}, MaxLineLength: -1}
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	case <-time.After(exitPatience):
		return false
	}
}

// stop closes the server's input, as the protocol asks, and then ends all that it started.
func (p *process) stop() {
	_ = p.stdin.Close()
	if !p.hasExited() {
		p.group.terminate()
		p.hasExited()
	}
	p.group.kill()
	_ = p.cmd.Process.Kill() // it may have left the group
	<-p.exited
	_ = p.stdout.Close()
}

func (p *process) explain(err error, starting bool) error {
	// A program that was given up on may well end because of that.
	_, late := errors.AsType[lateError](err)
	_, answered := answerIn(err)
	if !late && !answered && !errors.Is(err, errTooLarge) && p.hasExited() {
		text := fmt.Sprintf("its process ended (%s)", p.cmd.ProcessState)
		switch {
		case !starting:
		case p.cmd.ProcessState.Success():
			text += "; check that command and args make it serve MCP on its standard streams"
		case !slices.ContainsFunc(p.cmd.Env, func(pair string) bool { return strings.HasPrefix(pair, "PATH=") }):
			text += `; it gets only the environment that the config gives, so it may need pass_env = ["PATH", "HOME"]`
		}
		err = &explained{errors.New(text), err}
	}
	if last := p.tail.String(); last != "" {
		return fmt.Errorf("%w; it last printed:\n%s", err, last)
	}
	return err
}

// messages is a server's output without the banners and logs that many print there.
type messages struct {
	*process
	lines  *bufio.Reader
	unread []byte
}

func (m *messages) Read(buffer []byte) (int, error) {
	for len(m.unread) == 0 {
		line, err := m.readLine()
		if err != nil {
			return 0, err
		}
		if line = append(bytes.TrimSpace(line), '\n'); isMessage(line) {
			m.unread = line
		} else {
			_, _ = m.tail.Write(line)
		}
	}
	n := copy(buffer, m.unread)
	m.unread = m.unread[n:]
	return n, nil
}

// isMessage tells a message from a line of a log that quotes one.
func isMessage(line []byte) bool {
	var envelope struct {
		Version string `json:"jsonrpc"`
	}
	return line[0] == '{' && json.Unmarshal(line, &envelope) == nil && envelope.Version != ""
}

func (m *messages) readLine() (line []byte, err error) {
	for more := true; more && err == nil; {
		var part []byte
		part, more, err = m.lines.ReadLine()
		if line = append(line, part...); len(line) > maxMessageBytes {
			return nil, errTooLarge
		}
	}
	return line, err
}

func (m *messages) Close() error { return m.stdout.Close() }

// writePatience is how long a server may leave its input unread once the pipe is full.
const writePatience = 30 * time.Second

// impatientWriter closes a pipe that nobody reads, since no context can end a write.
type impatientWriter struct{ io.WriteCloser }

func (w impatientWriter) Write(data []byte) (int, error) {
	defer time.AfterFunc(writePatience, func() { _ = w.Close() }).Stop()
	return w.WriteCloser.Write(data)
}

// tail keeps the last whole lines that were written to it. Part of a line could
// hold part of a secret, which would not be known for one.
type tail struct {
	mu   sync.Mutex
	kept []byte
	cut  bool
}

func (t *tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.kept = append(t.kept, data...); len(t.kept) > maxTailBytes {
		t.kept, t.cut = slices.Clone(t.kept[len(t.kept)-maxTailBytes:]), true
	}
	return len(data), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := string(t.kept)
	if t.cut {
		_, text, _ = strings.Cut(text, "\n")
	}
	return strings.ToValidUTF8(strings.TrimSpace(text), "")
}
