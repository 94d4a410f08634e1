package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"foundry/host/internal/terminal"
)

// interactive returns a reader of the terminal, or nil if nobody is there to ask.
func (c *cli) interactive() *terminal.Reader {
	if c.reader == nil && terminal.Is(c.stdin) && terminal.Is(c.stderr) {
		c.reader = terminal.NewReader(c.stdin.(*os.File), c.stderr)
	}
	return c.reader
}

// readInput reads all of standard input, unless the context ends first.
func (c *cli) readInput(ctx context.Context, limit int64) (string, error) {
	if terminal.Is(c.stdin) {
		c.note("Reading standard input. End it with Ctrl-D.")
	}
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = io.ReadAll(io.LimitReader(c.stdin, limit+1))
		done <- err
	}()
	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case err := <-done:
		if int64(len(data)) > limit {
			return "", fmt.Errorf("standard input is larger than %d MiB; grant a folder with --allow-read, and let a plugin read it in parts", limit>>20)
		}
		return strings.TrimPrefix(string(data), "\ufeff"), err
	}
}
