package app

import (
	"context"
	"sync"
	"sync/atomic"

	"foundry/host/internal/telemetry"
)

// tracing is the export of traces, which only a process that works on live runs starts.
type tracing struct {
	once    sync.Once
	started atomic.Pointer[telemetry.Traces]
}

// ExportTraces starts, once, to send traces if the OTEL_* variables ask for it. Those may be
// meant for other programs, so what is wrong with them is a warning, and stops no run.
func (a *App) ExportTraces(ctx context.Context, warn func(message string)) {
	a.tracing.once.Do(func() {
		traces, err := telemetry.StartTraces(ctx, a.Lenses(), a.Getenv, Version(), warn)
		if err != nil {
			warn("no traces are sent: " + err.Error())
		}
		a.tracing.started.Store(traces)
	})
}

func (t *tracing) flush(ctx context.Context) {
	if traces := t.started.Load(); traces != nil {
		traces.Flush(ctx)
	}
}

func (t *tracing) close() {
	if traces := t.started.Load(); traces != nil {
		traces.Close()
	}
}
