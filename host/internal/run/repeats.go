package run

import (
	"fmt"
	"math"
	"slices"

	"foundry/host/internal/event"
	"foundry/host/internal/loop"
	"foundry/sdk/api"
)

const (
	// repeatMemory is how many different calls are remembered.
	repeatMemory = 16
	// repeatsTold is the count from which the model is told.
	repeatsTold = 3
)

// Repeat counts the turns in which a call had one result, since the run last saw
// anything new. So polling is left alone as long as something changes, and a cycle
// of several calls is caught. It is a stored format.
type Repeat struct {
	Digest string `json:"digest"`
	Tool   string `json:"tool"`
	Count  int    `json:"count"`
	Turn   int    `json:"turn"`
}

func (c *Checkpoint) countRepeat(call loop.Call, result loop.Result) {
	digest := Hash(event.Marshal([]any{call.Name, string(canonical(call.Input)), result.Content}))[:16]
	if i := slices.IndexFunc(c.Repeats, func(r Repeat) bool { return r.Digest == digest }); i >= 0 {
		if r := &c.Repeats[i]; r.Turn != c.Turns {
			r.Count, r.Turn = r.Count+1, c.Turns
		}
		return
	}
	for i := range c.Repeats {
		c.Repeats[i].Count = 1
	}
	seen := Repeat{Digest: digest, Tool: call.Name[:runeStart(call.Name, 64)], Count: 1, Turn: c.Turns}
	c.Repeats = append(c.Repeats[max(0, len(c.Repeats)-repeatMemory+1):], seen)
}

// checkRepeats returns what to tell a model that is stuck, or the error that stops it.
func (w *worker) checkRepeats() ([]api.Content, error) {
	if len(w.Checkpoint.Repeats) == 0 {
		return nil, nil
	}
	worst, limit := slices.MaxFunc(w.Checkpoint.Repeats, func(a, b Repeat) int { return a.Count - b.Count }), w.limits.MaxRepeats
	switch {
	case worst.Count == 1:
	case worst.Count >= limit:
		return nil, fmt.Errorf("the model repeated one call of %s %d times with the same result; if it has to poll, raise max_repeats under [limits] in foundry.toml", worst.Tool, worst.Count)
	case worst.Count >= min(repeatsTold, limit-1):
		return labelled("foundry", api.Text(fmt.Sprintf(
			"You have repeated one call of %s %d times, with the same result each time. Try something else, or answer with what you have. At %d times the run is stopped.",
			worst.Tool, worst.Count, limit)), math.MaxInt), nil
	}
	return nil, nil
}
