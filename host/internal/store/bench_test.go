package store

import (
	"errors"
	"testing"

	"foundry/host/internal/event"
	"foundry/host/internal/ids"
	"foundry/host/internal/loop"
	"foundry/host/internal/run"
	"foundry/host/internal/testenv"
	"foundry/sdk/api"
)

// live makes the writes of a run with one tool call.
func live(b *testing.B, s *Store) error {
	sub := submission(ids.New("cnv"))
	sub.MaxQueued = 1000
	_, err := s.Submit(b.Context(), sub)
	if err != nil {
		return err
	}
	c, err := s.Claim(b.Context(), sub.Run.ID)
	for _, last := range []string{event.ToolStarted, event.ToolCompleted, event.RunCompleted} {
		change := run.Change{
			Events:     []event.Draft{event.New(event.ModelDelta, event.Model{Text: "Hello"}), event.New(last, struct{}{})},
			Messages:   []loop.Message{{Role: loop.RoleUser, Content: api.Text("Hello")}},
			Records:    []run.Record{{Kind: run.RecordReply, Hash: ids.New("hash"), Body: make([]byte, 300)}},
			Checkpoint: &run.Checkpoint{},
		}
		if last == event.RunCompleted {
			change.Settle = &run.Settlement{Status: run.Completed}
		}
		_, failure := s.Commit(b.Context(), c.Lease, &change)
		err = errors.Join(err, failure)
	}
	return err
}

// BenchmarkRuns has 16 runs under way for each core, and every commit is synced.
func BenchmarkRuns(b *testing.B) {
	measure := func(b *testing.B, s *Store) {
		b.SetParallelism(16)
		b.ReportAllocs()
		b.ResetTimer()
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				if err := live(b, s); err != nil {
					b.Error(err)
				}
			}
		})
		b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "runs/s")
	}
	b.Run("sqlite", func(b *testing.B) { measure(b, openStore(b, b.TempDir())) })
	b.Run("postgres", func(b *testing.B) { measure(b, openPostgres(b, testenv.StartPostgres(b).Database(b))) })
}
