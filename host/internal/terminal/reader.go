package terminal

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// ErrInterrupted is Ctrl-C on an empty line. On any other, it clears the line.
var ErrInterrupted = errors.New("interrupted")

// interruptKey stands for Ctrl-C, which the line editor would take for the end of input.
const interruptKey = '\ue003'

// Reader reads lines from a terminal, with editing and history.
type Reader struct {
	keys   *keys
	out    io.Writer
	editor *term.Terminal
}

// NewReader returns a reader of the terminal in, which echoes to out.
func NewReader(in *os.File, out io.Writer) *Reader {
	r := &Reader{keys: &keys{in: in}, out: out}
	r.editor = r.newEditor()
	return r
}

func (r *Reader) newEditor() *term.Terminal {
	editor := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{r.keys, r.out}, "")
	editor.AutoCompleteCallback = func(line string, _ int, key rune) (string, int, bool) {
		if key == interruptKey && line == "" {
			r.keys.interrupted = true
		}
		return "", 0, key == interruptKey
	}
	return editor
}

// Message reads a line, or several that were pasted at once. It returns io.EOF for Ctrl-D.
func (r *Reader) Message(ctx context.Context, prompt string) (string, error) {
	return r.read(ctx, r.editor, prompt)
}

// Answer reads the answer to a question, which is kept out of the history.
func (r *Reader) Answer(ctx context.Context, question string) (string, error) {
	answer, err := r.read(ctx, r.newEditor(), question)
	return strings.TrimSpace(answer), err
}

func (r *Reader) read(ctx context.Context, editor *term.Terminal, prompt string) (string, error) {
	fd := int(r.keys.in.Fd())
	state, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(fd, state) }()
	if width, height, err := term.GetSize(fd); err == nil && width > 0 {
		_ = editor.SetSize(width, height)
	}
	editor.SetBracketedPasteMode(true)
	defer editor.SetBracketedPasteMode(false)
	r.keys.ctx, r.keys.interrupted = ctx, false

	var lines []string
	for editor.SetPrompt(prompt); ; editor.SetPrompt("") {
		line, err := editor.ReadLine()
		lines = append(lines, line)
		switch {
		case errors.Is(err, term.ErrPasteIndicator):
		case err != nil:
			_, _ = io.WriteString(r.out, "\r\n")
			return "", err
		default:
			return strings.TrimRight(strings.Join(lines, "\n"), "\n"), nil
		}
	}
}

// keys is the terminal's input, with Ctrl-C translated, and a read that a context can end.
type keys struct {
	in          *os.File
	ctx         context.Context
	interrupted bool
	unread      []byte
	// pending is a read that is under way, which outlives a cancelled Read.
	pending chan keystrokes
}

type keystrokes struct {
	data []byte
	err  error
}

func (k *keys) Read(p []byte) (int, error) {
	if k.interrupted {
		return 0, ErrInterrupted
	}
	if len(k.unread) == 0 {
		if k.pending == nil {
			k.pending = make(chan keystrokes, 1)
			go func(result chan<- keystrokes) {
				buf := make([]byte, 4096)
				n, err := k.in.Read(buf)
				result <- keystrokes{buf[:n], err}
			}(k.pending)
		}
		select {
		case got := <-k.pending:
			if k.pending = nil; got.err != nil {
				return 0, got.err
			}
			k.unread = bytes.ReplaceAll(got.data, []byte{3}, []byte(string(interruptKey)))
		case <-k.ctx.Done():
			return 0, context.Cause(k.ctx)
		}
	}
	n := copy(p, k.unread)
	k.unread = k.unread[n:]
	return n, nil
}
