// These tests turn a fake clock for real services on one journal. No worker runs, so runs stay queued.
package schedule_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"foundry/host/internal/app"
	"foundry/host/internal/event"
	"foundry/host/internal/schedule"
	"foundry/host/internal/store"
	"foundry/host/internal/testenv"
)

type server struct {
	*app.Service
	t *testing.T
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir, config string) server {
	t.Helper()
	testenv.WriteFile(t, dir, "foundry.toml", "[models.default]\nprovider = \"offline\"\n[agents.default]\n"+config)
	project, err := app.OpenProject(app.Launch{Dir: dir}, app.System{Getenv: func(string) string { return "" }})
	check(t, err)
	service, err := app.OpenService(t.Context(), project)
	check(t, err)
	t.Cleanup(func() { _ = service.Close() })
	return server{service, t}
}

func (s server) add(spec schedule.Spec, now time.Time) {
	s.t.Helper()
	spec.Message = "Hi."
	check(s.t, spec.Settle())
	_, err := s.Store.AddSchedule(s.t.Context(), schedule.Schedule{ID: "s", Source: schedule.FromAPI, InstanceID: "default", Spec: spec, NextAt: spec.First(now)}, store.Quota{})
	check(s.t, err)
}

func (s server) tick(now time.Time) {
	if err := s.FireSchedules(s.t.Context(), now, slog.New(slog.DiscardHandler)); err != nil {
		s.t.Error(err)
	}
}

func (s server) schedule() schedule.Schedule {
	s.t.Helper()
	sc, err := s.Store.Schedule(s.t.Context(), "s")
	check(s.t, err)
	return sc
}

// expectFired compares the occurrences that have runs, as a zone's clock showed them.
func (s server) expectFired(zone *time.Location, want ...string) {
	s.t.Helper()
	page, err := s.Store.Events(s.t.Context(), event.Query{Categories: []string{"schedule"}})
	check(s.t, err)
	runs, err := s.Store.Runs(s.t.Context(), store.RunQuery{Limit: 1000})
	check(s.t, err)
	var got []string
	for _, e := range page.Events {
		var firing event.Firing
		check(s.t, json.Unmarshal(e.Data, &firing))
		got = append(got, firing.Due.In(zone).Format("Jan 2 15:04 MST"))
	}
	if strings.Join(got, ", ") != strings.Join(want, ", ") || len(runs) != len(want) {
		s.t.Errorf("%d runs, for %q; want %q", len(runs), got, want)
	}
}

func TestThreeServersFireEachOccurrenceOnceAcrossBothChanges(t *testing.T) {
	berlin, _ := schedule.Zone("Europe/Berlin")
	for from, want := range map[time.Time][]string{
		time.Date(2027, 3, 27, 0, 0, 0, 0, berlin):  {"Mar 27 02:30 CET", "Mar 28 03:00 CEST", "Mar 29 02:30 CEST"},
		time.Date(2027, 10, 30, 0, 0, 0, 0, berlin): {"Oct 30 02:30 CEST", "Oct 31 02:30 CEST", "Nov 1 02:30 CET"},
	} {
		dir := t.TempDir()
		servers := []server{open(t, dir, ""), open(t, dir, ""), open(t, dir, "")}
		servers[0].add(schedule.Spec{Timing: schedule.Timing{Cron: "30 2 * * *", Timezone: "Europe/Berlin"}, Overlap: schedule.OverlapAllow}, from)
		for now := from; now.Before(from.Add(72 * time.Hour)); now = now.Add(10 * time.Minute) {
			// They all restart within the hour of the change.
			if now.Sub(from) == 26*time.Hour+50*time.Minute {
				for i, s := range servers {
					check(t, s.Close())
					servers[i] = open(t, dir, "")
				}
			}
			var ticking sync.WaitGroup
			for _, s := range servers {
				ticking.Go(func() { s.tick(now) })
			}
			ticking.Wait()
		}
		servers[0].expectFired(berlin, want...)
		if sc := servers[0].schedule(); sc.Fired != 3 || sc.Skipped != 0 || sc.Error != "" {
			t.Errorf("the schedule is %+v", sc)
		}
	}
}

var newYear = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func hour(n time.Duration) time.Time { return newYear.Add(n * time.Hour) }

func TestOverlapAndCatchingUp(t *testing.T) {
	for _, tc := range []struct{ overlap, missed, want string }{
		{schedule.OverlapWait, schedule.MissedOnce, "Jan 1 01:00 UTC,Jan 1 03:00 UTC"},
		{schedule.OverlapWait, schedule.MissedAll, "Jan 1 01:00 UTC,Jan 1 02:00 UTC"},
		{schedule.OverlapSkip, schedule.MissedOnce, "Jan 1 01:00 UTC"},
		{schedule.OverlapAllow, schedule.MissedOnce, "Jan 1 01:00 UTC,Jan 1 02:00 UTC,Jan 1 03:00 UTC"},
	} {
		s := open(t, t.TempDir(), "")
		s.add(schedule.Spec{Timing: schedule.Timing{Every: schedule.Span(time.Hour)}, Overlap: tc.overlap, Missed: tc.missed}, newYear)
		for n := range time.Duration(4) {
			s.tick(hour(n))
		}
		check(t, s.Engine.Execute(t.Context(), s.schedule().LastRunID, nil))
		s.tick(hour(3))
		s.tick(hour(3))
		s.expectFired(time.UTC, strings.Split(tc.want, ",")...)
	}
}

func TestAnOccurrenceWhoseRunIsRefusedStaysDue(t *testing.T) {
	s := open(t, t.TempDir(), "[server]\nmax_queued = 1")
	s.add(schedule.Spec{Timing: schedule.Timing{Every: schedule.Span(time.Hour)}, Overlap: schedule.OverlapAllow}, newYear)
	s.tick(hour(1))
	s.tick(hour(2))
	sc := s.schedule()
	if !strings.Contains(sc.Error, "too many runs") || !sc.NextAt.Equal(hour(2)) {
		t.Fatalf("the schedule is %+v", sc)
	}
	check(t, s.Engine.Execute(t.Context(), sc.LastRunID, nil))
	s.tick(hour(2).Add(time.Minute))
	if s.expectFired(time.UTC, "Jan 1 01:00 UTC", "Jan 1 02:00 UTC"); s.schedule().Error != "" {
		t.Error("the error has stayed")
	}
}

func TestSchedulesFollowTheConfigAcrossRestarts(t *testing.T) {
	dir := t.TempDir()
	restart := func(table string) server { return open(t, dir, "[schedules.s]\n"+table) }
	s := restart("after = '1h'\nmessage = 'One.'")
	first := s.schedule()
	_, err := s.Store.ChangeSchedule(t.Context(), "s", func(sc *schedule.Schedule) { sc.Paused = true })
	check(t, err)
	s.tick(first.NextAt)
	s.expectFired(time.UTC)

	s = restart("after = '1h'\nmessage = 'Two.'")
	if sc := s.schedule(); !sc.NextAt.Equal(first.NextAt) || !sc.Paused || sc.Message != "Two." {
		t.Errorf("after a new message it is %+v", sc)
	}
	_, err = s.Store.ChangeSchedule(t.Context(), "s", func(sc *schedule.Schedule) { sc.Paused = false })
	check(t, err)
	s.tick(first.NextAt)
	if sc := restart("after = '1h'\nmessage = 'Two.'").schedule(); !sc.NextAt.IsZero() || sc.Fired != 1 {
		t.Errorf("after its only firing it is %+v", sc)
	}
	if sc := restart("at = '2150-01-01 01:00'\ntimezone = 'Europe/Berlin'\nmessage = 'Two.'").schedule(); sc.NextAt.Format(time.RFC3339) != "2150-01-01T00:00:00Z" {
		t.Errorf("after a new time it is %+v", sc)
	}
	if _, err := open(t, dir, "").Store.Schedule(t.Context(), "s"); err == nil {
		t.Error("it has outlived its table")
	}
}

func TestAPluginFromTheCommandLineGetsNeitherSchedulesNorWebhooks(t *testing.T) {
	dir := t.TempDir()
	const tables = "[schedules.s]\nevery = '1h'\nmessage = 'Hi.'\n"
	own := open(t, dir, tables)
	testenv.WriteFile(t, dir, "foundry.toml", "[models.default]\nprovider = 'offline'\n"+tables+"[webhooks.w]\nscheme = 'token'\nsecret = 'UNSET'")
	testenv.WriteFile(t, dir, "desk.wasm", testenv.GoPlugin(t, "foundry/host/internal/server/testdata/desk"))
	env := map[string]string{"FOUNDRY_CACHE": testenv.CacheDir()}
	project, err := app.OpenProject(app.Launch{Dir: dir, Plugins: []string{"desk.wasm"}}, app.System{Getenv: func(name string) string { return env[name] }})
	check(t, err)
	service, err := app.OpenService(t.Context(), project)
	check(t, err)
	defer service.Close()

	due := own.schedule().NextAt
	server{service, t}.tick(due)
	if own.expectFired(time.UTC); len(service.Webhooks()) > 0 {
		t.Error("it has the webhook")
	}
	own.tick(due)
	own.expectFired(time.UTC, due.Format("Jan 2 15:04 MST"))
}

func TestAServerDoesNotStartOnAutomationThatCannotWork(t *testing.T) {
	const hook, out = "[webhooks.w]\nsecret = 'GOOD'\n", "[deliveries.d]\nsecret = 'GOOD'\nurl = 'https://desk.invalid'\n"
	for table, want := range map[string]string{
		"[schedules.s]\nmessage = 'Hi.'":                                       "foundry.toml:4: schedule \"s\": say when",
		"[schedules.s]\nevery = '1h'":                                          "say what to do",
		"[schedules.s]\nmessage = 'Hi.'\nevery = '10ms'":                       "at least 1s",
		"[schedules.s]\nmessage = 'Hi.'\ncron = '61 * * * *'":                  "minute, hour, day",
		"[schedules.s]\nmessage = 'Hi.'\ncron = '@every 1h'":                   "use every",
		"[schedules.s]\nmessage = 'Hi.'\ncron = '0 0 30 2 *'":                  "foundry.toml:6: cron \"0 0 30 2 *\" names no day",
		"[schedules.s]\nmessage = 'Hi.'\ncron = '@daily'\ntimezone = 'Berlin'": "IANA",
		"[schedules.s]\nmessage = 'Hi.'\nat = 'tomorrow'":                      "such as",
		"[schedules.s]\nmessage = 'Hi.'\nevery = '1h'\nagent = 'defualt'":      `did you mean "default"`,
		"[schedules.s]\nmessage = 'Hi.'\nevery = '1h'\nconversation = 'a b'":   "a conversation's id",
		"[schedules.s]\ntool = 'nope'\nevery = '1h'":                           `no tool "nope"`,
		"[schedules.s]\nscript = 'none.js'\nevery = '1h'":                      "cannot be read",
		hook:                                    "needs a scheme",
		hook + "scheme = 'hmac'":                "needs the header",
		hook + "scheme = 'token'\nowners=['*']": "add plugin",
		"[webhooks.w]\nscheme = 'token'\nsecret = 'UNSET'":                                    "UNSET is not set",
		"[webhooks.w]\nscheme = 'token'\nsecret = 'SHORT'":                                    "shorter than 16",
		"[deliveries.d]\nsecret = 'GOOD'":                                                     "needs a url",
		out + "events = ['run.complete']":                                                     `did you mean "run.completed"`,
		out + "events = []":                                                                   "nothing would be sent",
		out + "schedules = []":                                                                "nothing would be sent",
		"[schedules.s]\nmessage = 'Hi.'\nat = 2030-01-31":                                     `not "2030-01-31"`,
		"[schedules.s]\nmessage = 'Hi.'\nat = '2031-01-01 00:00'\nuntil = '2030-01-01 00:00'": "until is before at",
		"[schedules.s]\nmessage = 'Hi.'\ncron = '0 9 * * Monday'":                             "first three letters",
		out + "retry = ['5']":                                                                 "with its unit",
	} {
		dir := t.TempDir()
		testenv.WriteFile(t, dir, "foundry.toml", "[models.default]\nprovider = \"offline\"\n[agents.default]\n"+table)
		env := map[string]string{"GOOD": "a secret that is long enough", "SHORT": "abc"}
		project, err := app.OpenProject(app.Launch{Dir: dir}, app.System{Getenv: func(name string) string { return env[name] }})
		if err == nil {
			_, err = app.OpenService(t.Context(), project)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v, not %q", table, err, want)
		}
	}
}

func TestAtIsReadInTheSchedulesZoneHoweverItIsWritten(t *testing.T) {
	const newYork, berlin = "\ntimezone = 'America/New_York'", "\ntimezone = 'Europe/Berlin'"
	cases := map[string]string{
		"2130-01-31T09:00:00Z" + berlin: "2130-01-31T09:00:00Z",
		"2130-01-31 09:00:00+05:30":     "2130-01-31T03:30:00Z",
		"'2130-01-31 09:00+05:30'":      "2130-01-31T03:30:00Z",
		"2130-01-31T09:00:00" + berlin:  "2130-01-31T08:00:00Z",
		// The clock skips these,
		"'2027-03-14 02:30'" + newYork: "2027-03-14T07:00:00Z",
		"'2027-03-28 02:30'" + berlin:  "2027-03-28T01:00:00Z",
		// repeats these,
		"'2027-11-07 01:30'" + newYork: "2027-11-07T05:30:00Z",
		"'2027-10-31 02:30'" + berlin:  "2027-10-31T00:30:00Z",
		// and has just changed at these.
		"'2027-03-28 03:30'" + berlin: "2027-03-28T01:30:00Z",
		"'2027-10-31 03:00'" + berlin: "2027-10-31T02:00:00Z",
	}
	dir := t.TempDir()
	for at, want := range cases {
		if got := open(t, dir, "[schedules.s]\nmessage = 'Hi.'\nat = "+at).schedule().At.Format(time.RFC3339); got != want {
			t.Errorf("at = %s\nis %s, not %s", at, got, want)
		}
	}
}

func TestABlankMessageDoesNotHideThatAScheduleCallsATool(t *testing.T) {
	spec := schedule.Spec{Timing: schedule.Timing{At: newYear}, Message: " ", Tool: "pay"}
	if check(t, spec.Settle()); spec.Message != "" {
		t.Errorf("the message is %q", spec.Message)
	}
}

// onWrite calls a function with each line of a log.
type onWrite func(line string)

func (f onWrite) Write(p []byte) (int, error) {
	f(string(p))
	return len(p), nil
}

func TestDevStartsWithoutSecretsAndSaysWhatWillDoNothing(t *testing.T) {
	dir := t.TempDir()
	testenv.WriteFile(t, dir, "foundry.toml", `
models.default.provider = "offline"
agents.default = {}
webhooks.w = { scheme = "token", secret = "HOOK" }
deliveries.d = { url = "${ADDRESS}", secret = "SIGNING" }
schedules.coming = { at = "2150-01-01 09:00", message = "Hi." }
schedules.past = { at = "2020-01-01 09:00", message = "Hi." }
`)
	project, err := app.OpenProject(app.Launch{Dir: dir}, app.System{Getenv: func(string) string { return "" }})
	check(t, err)
	project.Dev = true
	service, err := app.OpenService(t.Context(), project)
	check(t, err)
	defer service.Close()
	if _, err := service.Webhook("w"); err == nil {
		t.Error("the webhook takes requests with no secret")
	}

	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	var logged string
	service.Work(ctx, slog.New(slog.NewTextHandler(onWrite(func(line string) {
		if logged += line; strings.Contains(line, "schedule=") {
			stop()
		}
	}), nil)))
	for _, want := range []string{"webhook=w secrets=[HOOK]", `delivery=d secrets="[ADDRESS SIGNING]"`, "schedule=past"} {
		if !strings.Contains(logged, want) {
			t.Errorf("the log lacks %s:\n%s", want, logged)
		}
	}
}
