package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// A contender is Foundry or a peer, as a way to run the agent.
type contender struct {
	name, title string
	// keeps says what it stores of a run.
	keeps string
	// needs are the programs that it is built as.
	needs []string
}

var contenders = []contender{
	{"foundry", "**Foundry**", "Journal, synced", serving},
	{"library", "Foundry, as a library", "Journal, synced", []string{"library", "adder.wasm"}},
	{"glove", "`glove-core`", "Nothing", []string{"node"}},
	{bundled, "`glove-core`, bundled", "Nothing", []string{"node"}},
	{"ai", "`ai`", "Nothing", []string{"node"}},
	{"langgraph", "LangGraph", "Checkpoints, not synced", []string{"node"}},
	{"fantasy", "`fantasy`", "Nothing", []string{"fantasy"}},
	{"bare", "A bare Go loop", "Nothing", []string{"bare"}},
}

// bundled differs from glove only in how soon it starts.
const bundled = "glove-bundled"

// An agent is a contender's process, which takes many messages at once.
type agent interface {
	ask(ctx context.Context, message string) (string, error)
	stop()
	cpu() (time.Duration, error)
	peak() (float64, error)
}

// perform has an agent do a new job, and checks its answer.
func perform(ctx context.Context, a agent, calls int) error {
	j := newJob(calls)
	answer, err := a.ask(ctx, j.message())
	if err != nil {
		return err
	}
	return j.check(answer)
}

// entrant is a contender in one measure. Its first error puts it out.
type entrant struct {
	contender
	dir string
	err error
}

func (l *lab) wanted(name string) bool { return len(l.only) == 0 || slices.Contains(l.only, name) }

// entrants returns the contenders that were asked for, each with a folder of its own.
func (l *lab) entrants(ctx context.Context, except ...string) []*entrant {
	var all []*entrant
	for _, c := range contenders {
		if !l.wanted(c.name) || slices.Contains(except, c.name) {
			continue
		}
		e := &entrant{contender: c}
		if e.err = l.need(ctx, c.needs...); e.err == nil {
			e.dir, e.err = l.project("")
		}
		all = append(all, e)
	}
	return all
}

func (l *lab) launch(ctx context.Context, e *entrant) (agent, error) {
	if e.name == "foundry" {
		return listen(l.foundry(ctx, e.dir, "serve"))
	}
	cmd := l.command(ctx, e.dir, l.program(e.name))
	if slices.Contains(e.needs, "node") {
		cmd = l.command(ctx, e.dir, "node", l.source("peers/node/dist/"+e.name+".js"))
	}
	p, err := start(cmd)
	if err != nil {
		return nil, err
	}
	return newPeer(p), nil
}

// peer is a program that reads messages, one to a line, and runs each as it comes. For
// each it prints a line of JSON: the message, with its answer or an error.
type peer struct {
	*process
	waiting sync.Map // of chan outcome, by message
	ended   chan struct{}
	err     error
}

type outcome struct{ Message, Answer, Error string }

func newPeer(p *process) *peer {
	w := &peer{process: p, ended: make(chan struct{})}
	go func() {
		defer close(w.ended)
		for w.err == nil {
			w.err = w.deliver()
		}
	}()
	return w
}

func (p *peer) deliver() error {
	line, err := p.line()
	if err != nil {
		return err
	}
	var o outcome
	if err := json.Unmarshal([]byte(line), &o); err != nil {
		return fmt.Errorf("it printed %.200q", line)
	}
	asker, ok := p.waiting.LoadAndDelete(o.Message)
	if !ok {
		return fmt.Errorf("it answered %q, which was not asked", o.Message)
	}
	asker.(chan outcome) <- o
	return nil
}

func (p *peer) ask(ctx context.Context, message string) (string, error) {
	answered := make(chan outcome, 1)
	p.waiting.Store(message, answered)
	fmt.Fprintln(p.stdin, message) // if this fails it has ended, and that error says more
	select {
	case o := <-answered:
		if o.Error != "" {
			return "", errors.New(o.Error)
		}
		return o.Answer, nil
	case <-p.ended:
		return "", p.err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

func (p *peer) stop() { p.wait() }
