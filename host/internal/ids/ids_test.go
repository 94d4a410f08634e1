package ids

import (
	"regexp"
	"testing"
	"time"
)

func TestTimedIDsFollowTheClockAndStillDiffer(t *testing.T) {
	form, at, last := regexp.MustCompile(`^run_[a-z2-7]{20}$`), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), ""
	for step := 200 * time.Millisecond; at.Year() < 2100; step += step / 8 {
		id := timed("run", at)
		if !form.MatchString(id) || id <= last || id == timed("run", at) {
			t.Fatalf("at %s came %s, after %s", at, id, last)
		}
		at, last = at.Add(step), id
	}
}
