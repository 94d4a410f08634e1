package cluster

import (
	"sync"
	"testing"

	"foundry/host/internal/ids"
	"foundry/host/internal/store"
	"foundry/host/internal/testenv"
)

// BenchmarkSweep is what each node pays twice a second when the queue is at its default limit.
func BenchmarkSweep(b *testing.B) {
	s, err := store.OpenPostgres(b.Context(), testenv.Postgres(b))
	if err != nil {
		b.Fatal(err)
	}
	defer s.Close()
	if _, err := Open(b.Context(), s); err != nil {
		b.Fatal(err)
	}
	var submitting sync.WaitGroup
	for range 1000 {
		submitting.Go(func() {
			if _, err := s.Submit(b.Context(), submission("a", ids.Timed("conv"))); err != nil {
				b.Error(err)
			}
		})
	}
	submitting.Wait()
	for b.Loop() {
		if stranded, err := s.Stranded(b.Context()); err != nil || len(stranded) > 0 {
			b.Fatalf("%d runs are stranded (error: %v)", len(stranded), err)
		}
	}
}
