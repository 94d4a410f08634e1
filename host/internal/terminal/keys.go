package terminal

import (
	"bytes"
	"context"
	"os"
	"strings"
)

// interruptKey stands for Ctrl-C, which the line editor would take for the end of input.
const interruptKey = '\ue003'

// A terminal sends these around what is pasted.
const pasteStart, pasteEnd = "\x1b[200~", "\x1b[201~"

// keys is the terminal's input, with Ctrl-C translated, and a read that a context
// can end. It gives one byte at a time, so that the editor holds nothing unread.
type keys struct {
	in  *os.File
	ctx context.Context
	// interrupted makes the next read fail with ErrInterrupted.
	interrupted bool
	// pasting is set inside a paste. The editor reports only one that begins a line.
	pasting bool
	recent  string
	unread  []byte
	// pending is a read that is under way, which outlives a cancelled Read.
	pending chan keystrokes
}

type keystrokes struct {
	data []byte
	err  error
}

func (k *keys) Read(p []byte) (int, error) {
	if k.interrupted {
		k.interrupted = false
		return 0, ErrInterrupted
	}
	for len(k.unread) == 0 {
		if err := k.fill(); err != nil {
			return 0, err
		}
	}
	key := k.unread[:1]
	k.unread = k.unread[1:]
	k.recent = k.recent[max(0, len(k.recent)+1-len(pasteStart)):] + string(key)
	switch {
	case k.recent == pasteStart || k.recent == pasteEnd:
		k.pasting = k.recent == pasteStart
	case strings.HasSuffix(k.recent, "\r\n"):
		return k.Read(p)
	}
	return copy(p, key), nil
}

func (k *keys) fill() error {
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
		k.pending, k.unread = nil, bytes.ReplaceAll(got.data, []byte{3}, []byte(string(interruptKey)))
		return got.err
	case <-k.ctx.Done():
		return context.Cause(k.ctx)
	}
}

// discard drops all that has been typed and not read.
func (k *keys) discard() {
	flushInput(k.in)
	select {
	case <-k.pending:
		k.pending = nil
	default:
	}
	k.unread, k.pasting = nil, false
}
