package schedule

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func at(t *testing.T, text string) time.Time {
	t.Helper()
	parsed, err := time.Parse("2006-01-02 15:04 -0700", text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed.UTC()
}

func TestCronAroundChangesOfOffset(t *testing.T) {
	for _, tc := range []struct{ name, cron, zone, from, want string }{
		{"a skipped time fires at the change", "30 2 * * *", "Europe/Berlin", "2027-03-27 00:00 +0100", "03-27 02:30 +0100, 03-28 03:00 +0200, 03-29 02:30 +0200"},
		{"skipped times fire once together", "0,30 2,3 * * *", "Europe/Berlin", "2027-03-28 00:00 +0100", "03-28 03:00 +0200, 03-28 03:30 +0200, 03-29 02:00 +0200"},
		{"a repeated time fires once", "30 2 * * *", "Europe/Berlin", "2027-10-31 00:00 +0200", "10-31 02:30 +0200, 11-01 02:30 +0100"},
		{"also when asked in the second pass", "30 1 * * *", "America/New_York", "2027-11-07 01:10 -0500", "11-08 01:30 -0500"},
		{"the hour after the repeat", "0 1,2 * * *", "America/New_York", "2027-11-07 00:00 -0400", "11-07 01:00 -0400, 11-07 02:00 -0500"},
		{"every hour, in spring", "30 * * * *", "Europe/Berlin", "2027-03-28 01:00 +0100", "03-28 01:30 +0100, 03-28 03:30 +0200"},
		{"every hour, in autumn", "0 * * * *", "Europe/Berlin", "2027-10-31 01:30 +0200", "10-31 02:00 +0200, 10-31 02:00 +0100, 10-31 03:00 +0100"},
		{"a skipped midnight", "@daily", "America/Sao_Paulo", "2018-11-03 12:00 -0300", "11-04 01:00 -0200, 11-05 00:00 -0200"},
		{"a skipped day", "0 9 * * *", "Pacific/Apia", "2011-12-29 10:00 -1000", "12-31 00:00 +1400, 12-31 09:00 +1400"},
		{"the last day of a leap year", "0 9 * * *", "Europe/Berlin", "2040-12-30 10:00 +0100", "12-31 09:00 +0100, 01-01 09:00 +0100"},
		{"a leap day, years off", "0 0 29 2 *", "Europe/Berlin", "2037-01-01 00:00 +0100", "02-29 00:00 +0100"},
		{"the last day", "0 0 L * *", "Europe/Berlin", "2028-02-01 00:00 +0100", "02-29 00:00 +0100, 03-31 00:00 +0200"},
		{"the last working day", "0 0 LW * *", "", "2027-01-01 00:00 +0000", "01-29 00:00 +0000, 02-26 00:00 +0000"},
		{"the first and the last of a weekday", "0 0 * * mon#1,fri#L", "", "2027-01-01 00:00 +0000", "01-04 00:00 +0000, 01-29 00:00 +0000"},
		{"names with an L or a W", "0 0 * jul wed,thu", "", "2027-01-01 00:00 +0000", "07-01 00:00 +0000, 07-07 00:00 +0000"},
		{"a day or a weekday", "0 0 1 * mon", "", "2027-03-28 00:00 +0000", "03-29 00:00 +0000, 04-01 00:00 +0000"},
	} {
		c, err := parseCron(tc.cron, tc.zone)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for now := at(t, tc.from); len(got) <= strings.Count(tc.want, ","); {
			now = c.next(now)
			got = append(got, now.In(c.zone).Format("01-02 15:04 -0700"))
		}
		if text := strings.Join(got, ", "); text != tc.want {
			t.Errorf("%s: got %s, want %s", tc.name, text, tc.want)
		}
	}
}

// The reference watches a clock minute by minute, and fires when it first reaches or passes a time.
func TestCronAgreesWithWatchingTheClock(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 9))
	for _, name := range []string{"Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "America/Santiago", "Antarctica/Troll"} {
		zone, _ := Zone(name)
		change := at(t, "2027-01-15 00:00 +0000")
		for range 2 {
			_, change = change.In(zone).ZoneBounds()
			for range 20 {
				hour, minute := (change.In(zone).Hour()+22+random.IntN(4))%24, random.IntN(4)*15
				c, _ := parseCron(time.Date(0, 1, 1, hour, minute, 0, 0, time.UTC).Format("4 15 * * *"), name)
				from, to := change.Add(-30*time.Hour), change.Add(30*time.Hour)
				var got, want []int64
				for now, reached := from, from.Add(c.offset(from)).UTC(); now.Before(to); now = now.Add(time.Minute) {
					for reached.Before(now.Add(c.offset(now))) {
						if reached = reached.Add(time.Minute); reached.Hour() == hour && reached.Minute() == minute {
							want = append(want, now.Unix())
						}
					}
				}
				for now := c.next(from); now.Before(to); now = c.next(now) {
					got = append(got, now.Unix())
				}
				if !slices.Equal(got, want) || len(got) < 2 {
					t.Errorf("%02d:%02d in %s around %s: got %v, want %v", hour, minute, name, change, got, want)
				}
			}
		}
	}
}

func TestStepsFollowThePolicies(t *testing.T) {
	start := at(t, "2027-01-01 00:00 +0000")
	hours := func(n float64) time.Time { return start.Add(time.Duration(n * float64(time.Hour))) }
	for _, timing := range []Timing{{Every: Span(time.Hour)}, {Cron: "@hourly"}} {
		for _, tc := range []struct {
			missed, overlap string
			busy            bool
			now, due, next  float64
			skipped         int64
		}{
			{MissedOnce, OverlapWait, false, 0, 0, 1, 0},
			{MissedOnce, OverlapWait, false, 3.5, 3, 4, 3},
			{MissedOnce, OverlapWait, false, 5000.5, 5000, 5001, 5000},
			{MissedSkip, OverlapWait, false, 3.5, -1, 4, 4},
			{MissedSkip, OverlapWait, false, 3.01, 3, 4, 3},
			{MissedAll, OverlapWait, false, 3.5, 0, 1, 0},
			{MissedAll, OverlapWait, false, 500.5, 401, 402, 401},
			{MissedOnce, OverlapSkip, true, 1, -1, 2, 2},
			{MissedOnce, OverlapAllow, true, 0, 0, 1, 0},
		} {
			step := Schedule{Spec: Spec{Timing: timing, Missed: tc.missed, Overlap: tc.overlap}, NextAt: start, Busy: tc.busy}.Step(hours(tc.now))
			if tc.due < 0 != step.Due.IsZero() || tc.due >= 0 && !step.Due.Equal(hours(tc.due)) || !step.Next.Equal(hours(tc.next)) || step.Skipped != tc.skipped {
				t.Errorf("%+v, %+v: got %+v", timing, tc, step)
			}
		}
		timing.Until = hours(2)
		if step := (Schedule{Spec: Spec{Timing: timing}, NextAt: start}).Step(hours(900)); !step.Due.Equal(hours(2)) || !step.Next.IsZero() || step.Skipped != 2 {
			t.Errorf("%+v: got %+v", timing, step)
		}
	}
}

func TestAPauseDropsRepeatsAndKeepsAnOnlyOccurrence(t *testing.T) {
	start := at(t, "2027-01-01 00:00 +0000")
	for want, timing := range map[time.Duration]Timing{3 * time.Hour: {Every: Span(time.Hour)}, 0: {At: start}} {
		s := Schedule{Spec: Spec{Timing: timing}, NextAt: start, Paused: true}
		if s.SetPaused(false, start.Add(150*time.Minute)); s.Paused || s.NextAt.Sub(start) != want {
			t.Errorf("%+v goes on at %s", timing, s.NextAt)
		}
	}
}
