package longtest

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"foundry/host/internal/model/modeltest"
)

// walker is a model with a small window, which takes numbered steps. It knows how
// far it has come only from the request, so a summary that went missing would show.
type walker struct {
	steps int
	// opening is called along with the first step.
	opening round
	// stall is the step at which it hangs, once.
	stall     int
	stalled   atomic.Bool
	overflows atomic.Int32
	// summary, if set, takes the place of a true summary.
	summary *string
}

const window = 6000

var stepNumber = regexp.MustCompile(`step (\d+)`)

func isSummary(req request) bool { return len(req.Tools) == 0 }

func (w *walker) reply(req request) turn {
	// It counts more tokens than the host estimates, as a real tokenizer does for JSON.
	usage := &modeltest.Usage{Input: len(req.Body) / 3, Output: 5}
	if usage.Input > window {
		w.overflows.Add(1)
		return turn{Status: http.StatusBadRequest, Text: fmt.Sprintf("This model's maximum context length is %d tokens.", window)}
	}
	reached := 0
	for _, match := range stepNumber.FindAllSubmatch(req.Body, -1) {
		n, _ := strconv.Atoi(string(match[1])) // the pattern has only digits
		reached = max(reached, n)
	}
	calls := round{use("echo", fmt.Sprintf("step %d %s", reached+1, strings.Repeat("on and ", 25)))}
	switch {
	case isSummary(req) && w.summary != nil:
		return turn{Text: *w.summary, Usage: usage}
	case isSummary(req):
		return turn{Text: fmt.Sprint("Reached step ", reached), Usage: usage}
	case reached >= w.steps:
		return turn{Text: "Arrived.", Usage: usage}
	case reached == 0:
		calls = append(calls, w.opening...)
	case reached == w.stall && w.stalled.CompareAndSwap(false, true):
		return turn{Text: "Catching my ", Hang: true}
	}
	return turn{Calls: calls, Usage: usage}
}

var knownWindow = fmt.Sprint("context_window = ", window)

// The fake model fails the test on any request that a strict provider would refuse.
func TestFiveHundredTurnsFinishThroughCompactionsAndAKill(t *testing.T) {
	t.Parallel()
	const task = "Walk to the far gate."
	ways := map[string]func(p *project, kill func(*process)) string{
		"resume": func(p *project, kill func(*process)) string {
			kill(p.begin("lead", task))
			p.run("resume", "last").answers("Arrived.")
			return "last"
		},
		"server": func(p *project, kill func(*process)) string {
			s := p.serve()
			id := s.say("lead", task)
			kill(s.process)
			equal(p.t, "the answer", p.serve().expect(id, "completed").Output, "Arrived.")
			return id
		},
	}
	for way, walk := range ways {
		for name, model := range map[string]string{"known window": knownWindow, "unknown window": ""} {
			t.Run(way+", "+name, func(t *testing.T) {
				t.Parallel()
				w := &walker{steps: 500, stall: 260}
				p := newProject(t, w.reply, setup{model: model, rest: "[limits]\nmax_turns = 501"})
				id := walk(p, func(proc *process) {
					await(t, "the model to stall", w.stalled.Load)
					proc.kill()
				})

				steps := p.events(id, "tool.completed")
				equal(t, "the steps", len(steps), 500)
				for i, e := range steps {
					contains(t, e.Data.Output, fmt.Sprintf("step %d ", i+1))
				}
				if n := len(p.events(id, "context.compacted")); n < 5 || n > 100 {
					t.Errorf("%d compactions", n)
				}
				for _, req := range p.requests("lead") {
					contains(t, said(req, "user"), task)
				}
				// An unknown window is learned from one overflow, and the kill does not lose that.
				equal(t, "the overflows", w.overflows.Load(), map[string]int32{knownWindow: 0, "": 1}[model])
			})
		}
	}
}
