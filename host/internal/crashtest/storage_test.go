package crashtest

import (
	"fmt"
	"strings"
	"testing"

	"foundry/host/internal/rig"
)

func TestStorageGrowsInStepWithTurns(t *testing.T) {
	t.Parallel()
	p := onFile(rig.NewProject(t))
	p.Configure("net", "[limits]\nmax_turns = 1000")
	s := p.Serve()
	used := func() float64 {
		var report struct{ Store struct{ Bytes float64 } }
		s.Get("/api/inspect", &report)
		return report.Store.Bytes
	}
	// No two turns are alike, so storing records by their hash hides no growth.
	growth := func(turns int) float64 {
		steps := make([]string, turns-1)
		for i := range steps {
			steps[i] = fmt.Sprintf("look:%04d-%04d", turns, i)
		}
		before := used()
		id := s.Say(fmt.Sprint(turns), strings.Join(steps, "|"))
		for _, step := range steps {
			p.AwaitContact(strings.TrimPrefix(step, "look:"))
		}
		s.ExpectRun(id, "completed")
		return used() - before
	}
	growth(10) // stores the module
	short, long := growth(100), growth(1000)
	t.Logf("100 turns take %.0f KiB and 1,000 take %.0f KiB, which is %.1f times as much", short/1024, long/1024, long/short)
	if long < 8*short || long > 12*short {
		t.Error("want about ten times as much")
	}
}
