package workflow

import (
	"testing"
	"time"
)

func TestTheScriptsOfOneCallShareAClockThatAPauseStops(t *testing.T) {
	withManager(t, Limits{Timeout: time.Minute}, func(t *testing.T, m *Manager) {
		s := m.Open(gadgetGrant("a"))
		expires := func(callID string, running, paused time.Duration) bool {
			ctx, stop := s.startClock(t.Context(), callID)
			defer stop()
			resume := s.clock.pause()
			time.Sleep(paused)
			resume()
			time.Sleep(running)
			return ctx.Err() != nil
		}
		if expires("first", 40*time.Second, time.Hour) {
			t.Error("a pause was charged")
		}
		if !expires("first", 40*time.Second, 0) || !expires("first", 0, 0) {
			t.Error("a later script of the call got more time")
		}
		if expires("second", 40*time.Second, 0) {
			t.Error("the next call did not")
		}
	})
}
