package terminal

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// ErrInterrupted is Ctrl-C on an empty line. On any other, it clears the message.
var ErrInterrupted = errors.New("interrupted")

// Reader reads lines from a terminal, with editing and history.
type Reader struct {
	keys   *keys
	out    io.Writer
	editor *term.Terminal
	// cleared is set when the last Ctrl-C had text to clear.
	cleared bool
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
		if key == interruptKey {
			r.keys.interrupted, r.cleared = true, line != ""
		}
		return "", 0, key == interruptKey
	}
	return editor
}

// Message reads a line, or several that were pasted at once. It returns io.EOF for Ctrl-D.
func (r *Reader) Message(ctx context.Context, prompt string) (string, error) {
	return r.read(ctx, r.editor, prompt)
}

// Answer reads the answer to a question, which is kept out of the history. What
// was typed before the question was shown is no answer to it, and is dropped.
func (r *Reader) Answer(ctx context.Context, question string) (string, error) {
	r.keys.discard()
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
	r.keys.ctx = ctx

	var lines []string
	for editor.SetPrompt(prompt); ; {
		line, err := editor.ReadLine()
		switch {
		case errors.Is(err, ErrInterrupted) && (r.cleared || len(lines) > 0):
			lines = nil
			editor.SetPrompt(prompt)
		case err != nil && !errors.Is(err, term.ErrPasteIndicator):
			_, _ = io.WriteString(r.out, "\r\n")
			return "", err
		case r.keys.pasting:
			lines = append(lines, line)
			editor.SetPrompt("")
		default:
			return strings.TrimRight(strings.Join(append(lines, line), "\n"), "\n"), nil
		}
	}
}
