package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// templateSum is the expression in the Go template that each save changes.
const templateSum = "in.A + in.B"

// reload times foundry dev from a save until the new build has answered a call.
func reload(ctx context.Context, l *lab, r *report) error {
	dir := filepath.Join(l.scratch, "reloaded")
	if err := execute(l.foundry(ctx, l.scratch, "new", dir, "--lang", "go")); err != nil {
		return err
	}
	path := filepath.Join(dir, "main.go")
	source, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if !bytes.Contains(source, []byte(templateSum)) {
		return fmt.Errorf("the Go template no longer has %q; change templateSum", templateSum)
	}
	s, err := listen(l.foundry(ctx, dir, "dev"))
	if err != nil {
		return err
	}
	defer s.stop()
	var took sample
	for range l.rounds {
		if err := pause(ctx, time.Second); err != nil {
			return err
		}
		// A number that no cache has seen.
		offset := rand.IntN(1e9)
		s.stderr.clear()
		began := time.Now()
		if err := os.WriteFile(path, bytes.Replace(source, []byte(templateSum), fmt.Appendf(nil, "%s + %d", templateSum, offset), 1), 0o600); err != nil {
			return err
		}
		if err := awaitReload(ctx, s, offset); err != nil {
			return fmt.Errorf("%w; the server's log ends: %s", err, s.stderr)
		}
		took = append(took, time.Since(began).Seconds())
	}
	r.table("Saves", "To the new build's first answer")
	r.row(count(len(took)), took.spread(" s"))
	r.verdict("Save to reloaded, for the Go template", "Under 3 s", figure(took.median())+" s", took.median() < 3)
	return nil
}

func awaitReload(ctx context.Context, s *server, offset int) error {
	if err := until(ctx, func() (bool, error) { return strings.Contains(s.stderr.String(), "Reloaded"), nil }); err != nil {
		return err
	}
	call, err := request[storedRun](ctx, s, "/api/calls", map[string]any{"plugin": "reloaded", "tool": "add", "input": map[string]int{"a": 1, "b": 2}})
	if err != nil {
		return err
	}
	sum, err := s.output(ctx, call.ID)
	if err == nil && sum != strconv.Itoa(3+offset) {
		err = fmt.Errorf("the new build answered %q, not %d", sum, 3+offset)
	}
	return err
}
