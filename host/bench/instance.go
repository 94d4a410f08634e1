package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"foundry/host/internal/cache"
	"foundry/host/internal/event"
	"foundry/host/internal/plugin"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

var (
	echoText = strings.Repeat("kilobyte", 128)
	echoCall = api.Call{Kind: api.KindTool, Name: "echo", Input: event.Marshal(map[string]string{"text": echoText}), Run: api.Run{CallID: "call_1"}}
)

// An engine makes so many instances in turn, has each answer echoCall, and closes it.
type engine interface {
	echo(ctx context.Context, calls int) (took time.Duration, outputs []json.RawMessage, err error)
	stop()
}

func freshInstance(ctx context.Context, l *lab, r *report) error {
	type entry struct {
		title, module string
		open          func(context.Context, *lab, string) (engine, error)
		engine
		took sample
	}
	ours := &entry{title: "**Foundry**", module: "plain.wasm", open: openGuarded}
	stock := &entry{title: "Stock Extism, with a time-out", module: "plain.wasm", open: openStock("30s")}
	entries := []*entry{ours, {title: "Foundry, a plugin on its own SDK", module: "echo.wasm", open: openGuarded}}
	if l.wanted("extism") {
		entries = append(entries, stock, &entry{title: "Stock Extism, which cannot stop a guest", module: "plain.wasm", open: openStock("0")})
	}
	for _, e := range entries {
		var err error
		if e.engine, err = e.open(ctx, l, l.program(e.module)); err != nil {
			return fmt.Errorf("%s: %w", e.title, err)
		}
		defer e.stop()
	}
	for round := range 1 + l.rounds {
		for _, e := range rotated(entries, round) {
			took, outputs, err := e.echo(ctx, l.instances)
			if err == nil {
				err = checkEchoes(outputs, l.instances)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", e.title, err)
			}
			if round > 0 {
				e.took = append(e.took, milliseconds(took)/float64(l.instances))
			}
		}
	}
	r.table("", "An instance and a call", "Foundry's lead")
	for _, e := range entries {
		r.row(e.title, e.took.spread(" ms"), ratio(e.took.median(), ours.took.median()))
	}
	r.lead("A fresh instance and a 1 KB call", 5, "stock Extism with a time-out", stock.took.median(), ours.took.median())
	return nil
}

func checkEchoes(outputs []json.RawMessage, want int) error {
	if len(outputs) != want {
		return fmt.Errorf("%d of %d calls were answered", len(outputs), want)
	}
	for _, output := range outputs {
		var result api.Result
		if err := json.Unmarshal(output, &result); err != nil || api.PlainText(result.Content) != echoText {
			return fmt.Errorf("the echo is %.200s", output)
		}
	}
	return nil
}

// guarded is Foundry's sandbox, with its default limits.
type guarded struct{ *plugin.Module }

func openGuarded(ctx context.Context, l *lab, path string) (engine, error) {
	wasm, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	compiled, err := cache.Open(l.program("cache"))
	if err != nil {
		return nil, err
	}
	module, err := plugin.Load(ctx, wasm, plugin.Options{Name: "echo", Cache: compiled})
	return guarded{module}, err
}

func (g guarded) stop() { g.Close() }

func (g guarded) echo(ctx context.Context, calls int) (time.Duration, []json.RawMessage, error) {
	var outputs []json.RawMessage
	began := time.Now()
	for range calls {
		session := g.Open(&plugin.Grants{})
		output, err := session.Call(ctx, echoCall, recorder{})
		session.Close()
		if err != nil {
			return 0, nil, err
		}
		outputs = append(outputs, output)
	}
	return time.Since(began), outputs, nil
}

// recorder is the host of a call that makes no host calls. Its record is made and hashed, but not stored.
type recorder struct{ run.Host }

func (recorder) ReadOnly() bool                      { return false }
func (recorder) Note(event.Draft)                    {}
func (recorder) Record(_ string, body []byte) string { return run.Hash(body) }

// stock is the program in peers/outside/extism.
type stock struct{ *process }

func openStock(timeout string) func(context.Context, *lab, string) (engine, error) {
	return func(ctx context.Context, l *lab, path string) (engine, error) {
		if err := l.need(ctx, "extism"); err != nil {
			return nil, err
		}
		p, err := start(l.command(ctx, l.scratch, l.program("extism"), "-timeout", timeout, path))
		return stock{p}, err
	}
}

func (s stock) echo(_ context.Context, calls int) (time.Duration, []json.RawMessage, error) {
	sent := json.NewEncoder(s.stdin).Encode(map[string]any{"Calls": calls, "Request": echoCall})
	line, err := s.line()
	if err := errors.Join(err, sent); err != nil {
		return 0, nil, err
	}
	var answer struct {
		Took    time.Duration
		Replies []api.Reply
	}
	err = json.Unmarshal([]byte(line), &answer)
	var outputs []json.RawMessage
	for _, reply := range answer.Replies {
		outputs = append(outputs, reply.Output)
	}
	return answer.Took, outputs, err
}
