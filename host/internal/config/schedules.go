package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"foundry/host/internal/schedule"
)

// When says when a schedule fires, as the config, the API and the follow-up tool take it.
type When struct {
	// At is a time, such as "2030-01-31T09:00:00Z". With no offset it is read in the time zone.
	At string `toml:"at" json:"at,omitempty" maxLength:"64"`
	// After is a wait, such as "90m" or "2d".
	After string `toml:"after" json:"after,omitempty" maxLength:"64"`
	// Every is an interval, which is counted from at or after if one is given.
	Every string `toml:"every" json:"every,omitempty" maxLength:"64"`
	// Cron is minute, hour, day, month and weekday.
	Cron string `toml:"cron" json:"cron,omitempty" maxLength:"256"`
	// Timezone is an IANA name. The default is UTC.
	Timezone string `toml:"timezone" json:"timezone,omitempty" maxLength:"64"`
	// Until is a time after which it no longer fires.
	Until string `toml:"until" json:"until,omitempty" maxLength:"64"`
}

// Timing reads the texts.
func (w When) Timing() (t schedule.Timing, err error) {
	zone, err := schedule.Zone(w.Timezone)
	if err != nil {
		return t, err
	}
	moment := func(key, text string) time.Time {
		if at, ok := parseTime(text, zone); ok && at.Year() >= 2000 && at.Year() < 2200 {
			return at.UTC().Truncate(time.Millisecond)
		}
		if text != "" {
			err = fmt.Errorf(`%s is a time from the years 2000 to 2199, such as "2030-01-31T09:00:00Z" or "2030-01-31 09:00", not %.64q`, key, text)
		}
		return time.Time{}
	}
	span := func(key, text string) schedule.Span {
		d, wrong := ParseDuration(text)
		if wrong != nil && text != "" {
			err = fmt.Errorf("%s cannot be %.64q; %w", key, text, wrong)
		}
		return schedule.Span(d)
	}
	t = schedule.Timing{
		At: moment("at", w.At), After: span("after", w.After), Every: span("every", w.Every),
		Cron: w.Cron, Timezone: w.Timezone, Until: moment("until", w.Until),
	}
	return t, cmp.Or(err, t.Check())
}

func parseTime(text string, zone *time.Location) (time.Time, bool) {
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04"} {
		if at, err := time.Parse(layout+"Z07:00", text); err == nil {
			return at, true
		}
		if reading, err := time.Parse(layout, text); err == nil {
			return schedule.Instant(reading, zone), true
		}
	}
	return time.Time{}, false
}

// quoteTimes turns TOML's own date-times under [schedules] back into text. The library
// reads one that has no offset in this machine's zone, which it marks by the zone's name.
func quoteTimes(root map[string]any) {
	layouts := map[string]string{"datetime-local": "2006-01-02T15:04:05.999", "date-local": time.DateOnly, "time-local": time.TimeOnly}
	tables, _ := root["schedules"].(map[string]any)
	for _, value := range tables {
		table, _ := value.(map[string]any)
		for _, key := range []string{"at", "until"} {
			if at, ok := table[key].(time.Time); ok {
				table[key] = at.Format(cmp.Or(layouts[at.Location().String()], time.RFC3339Nano))
			}
		}
	}
}

// Destination is whom a schedule or a webhook starts runs for.
type Destination struct {
	// Agent is an agent's name. The default is the only one.
	Agent string `toml:"agent"`
	// Owner is the end user whom the runs belong to.
	Owner string `toml:"owner"`
	// Context is given to the plugins of each run.
	Context map[string]any `toml:"context"`
}

// Schedule is a table under [schedules].
type Schedule struct {
	When
	Destination
	// Instance is the id of an instance, in place of agent.
	Instance string `toml:"instance"`
	// Conversation is the id of the one that all its runs share. By default each has its own.
	Conversation string `toml:"conversation"`
	Message      string `toml:"message"`
	// Tool is one of the agent's, to call with no model.
	Tool string `toml:"tool"`
	// Script is a file to run with no model, under the agent's grants.
	Script string `toml:"script"`
	// Input is the tool's arguments, or the script's args.
	Input map[string]any `toml:"input"`
	// Out is a folder for the script's downloads and screenshots.
	Out string `toml:"out"`
	// Missed is once, skip or all.
	Missed string `toml:"missed"`
	// Overlap is wait, skip or allow.
	Overlap string `toml:"overlap"`
}

// FollowUps is the table [follow_ups]: the bounds on what an agent plans in one conversation.
type FollowUps struct {
	// Max is how many may be planned at once.
	Max int `toml:"max"`
	// Horizon is how far ahead they may reach.
	Horizon time.Duration `toml:"horizon"`
	// MinInterval is the least wait before one, and between its repeats.
	MinInterval time.Duration `toml:"min_interval"`
}

// Spec returns what a table asks for, or what is wrong with it.
func (s Schedule) Spec() (spec schedule.Spec, err error) {
	spec = schedule.Spec{Missed: s.Missed, Overlap: s.Overlap, Message: s.Message, Tool: s.Tool, Script: s.Script, ConversationID: s.Conversation}
	var inputErr, contextErr error
	spec.Timing, err = s.Timing()
	spec.Input, inputErr = Object(s.Input)
	spec.Context, contextErr = Object(s.Context)
	switch {
	case s.Agent != "" && s.Instance != "":
		err = errors.New("an instance has its agent; keep agent or instance")
	case s.Out != "" && s.Script == "":
		err = errors.New("out is for a script's files; remove it")
	}
	err = cmp.Or(err, inputErr, contextErr, spec.Settle())
	return spec, err
}

// Object returns a table as JSON, or nil if there is none.
func Object(table map[string]any) (json.RawMessage, error) {
	if table == nil {
		return nil, nil
	}
	return json.Marshal(table)
}

// maxScriptBytes bounds the file of a schedule's script.
const maxScriptBytes = 512 << 10

// Script reads the script of a schedule.
func (f *File) Script(key string) (string, error) {
	path := f.Schedules[key].Script
	code, err := readText(path)
	if err == nil && (len(code) > maxScriptBytes || !utf8.ValidString(code)) {
		err = fmt.Errorf("%s is not UTF-8 text of at most %d KiB; check that it is the right file", path, maxScriptBytes>>10)
	}
	if err != nil {
		return "", f.Errorf([]string{"schedules", key, "script"}, "the script of schedule %q cannot be read: %w", key, err)
	}
	return code, nil
}

func (f *File) checkSchedules() error {
	for key, s := range Sorted(f.Schedules) {
		at := []string{"schedules", key}
		if err := f.checkKey(at); err != nil {
			return err
		}
		if _, err := s.Spec(); err != nil {
			return f.Errorf(at, "schedule %q: %w", key, err)
		}
	}
	return nil
}

func (f *File) resolveSchedulePaths(dir string) {
	for key, s := range f.Schedules {
		for _, path := range []*string{&s.Script, &s.Out} {
			if *path != "" {
				*path = Abs(dir, *path)
			}
		}
		f.Schedules[key] = s
	}
}

// checkKey refuses a table's key that could not be part of an address.
func (f *File) checkKey(at []string) error {
	if !keyPattern.MatchString(at[1]) {
		return f.Errorf(at, "a key under [%s] is 1 to 64 letters, digits, dashes and underscores, which %.80q is not", at[0], at[1])
	}
	return nil
}
