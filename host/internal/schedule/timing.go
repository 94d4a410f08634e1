// Package schedule says when a schedule is due, and what is then to be done. It does
// no I/O and reads no clock: the time is always an argument.
package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // a container, or Windows, may have no zones of its own
)

// Timing says when a schedule's occurrences are. It is a stored format.
type Timing struct {
	// At or After is the only occurrence, or with Every the first.
	At    time.Time `json:"at,omitzero"`
	After Span      `json:"after,omitempty"`
	Every Span      `json:"every,omitempty"`
	Cron  string    `json:"cron,omitempty"`
	// Timezone is that of Cron. Empty means UTC.
	Timezone string `json:"timezone,omitempty"`
	// Until is the latest that an occurrence may be.
	Until time.Time `json:"until,omitzero"`
}

// Span is a duration that is written as text, such as "1h30m".
type Span time.Duration

func (s Span) String() string {
	text := time.Duration(s).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText implements [encoding.TextMarshaler].
func (s Span) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Span) UnmarshalText(text []byte) error {
	d, err := time.ParseDuration(string(text))
	*s = Span(d)
	return err
}

// Zone finds a time zone by its IANA name. Empty means UTC.
func Zone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	// Local would mean another time on another machine.
	if err != nil || name == "Local" {
		return nil, fmt.Errorf(`there is no time zone %.60q; give an IANA name, such as "Europe/Berlin"`, name)
	}
	return zone, nil
}

// Instant returns when a zone's clock shows a reading, which is given as UTC. As with cron, a
// reading that the clock skips means the change, and one that it repeats the first time round.
func Instant(reading time.Time, zone *time.Location) time.Time {
	c := calendar{zone: zone}
	before, after := c.offset(reading.Add(-24*time.Hour)), c.offset(reading.Add(24*time.Hour))
	for _, offset := range []time.Duration{before, after} {
		if at := reading.Add(-offset); c.offset(at) == offset {
			return at
		}
	}
	change, _ := reading.Add(-before).In(zone).ZoneBounds()
	return change.UTC()
}

// Check returns what is wrong with a timing.
func (t Timing) Check() error {
	once := !t.At.IsZero() || t.After != 0
	switch {
	case !once && t.Every == 0 && t.Cron == "":
		return errors.New("say when, with one of at, after, every and cron")
	case !t.At.IsZero() && t.After != 0:
		return errors.New("at and after both say when to begin; keep one")
	case t.Cron != "" && (once || t.Every != 0):
		return errors.New("cron does not go with at, after or every; keep one")
	case t.Every != 0 && (t.Every < Span(time.Second) || t.Every%Span(time.Millisecond) != 0):
		return errors.New("every is at least 1s, in whole milliseconds")
	case !t.Until.IsZero() && t.Until.Before(t.At):
		return errors.New("until is before at, so it would never fire; check both")
	case t.Cron != "":
		_, err := parseCron(t.Cron, t.Timezone)
		return err
	}
	return nil
}

// Repeats reports whether there can be more than one occurrence.
func (t Timing) Repeats() bool { return t.Every != 0 || t.Cron != "" }

// First returns the first occurrence of a schedule that is made now, or zero if it has none.
func (t Timing) First(now time.Time) time.Time {
	now = now.Truncate(time.Millisecond)
	switch {
	case t.After != 0:
		return t.within(now.Add(time.Duration(t.After)))
	case t.At.IsZero():
		return t.series(now)(now)
	case t.At.After(now.Add(-Grace)):
		return t.within(t.At)
	default:
		return t.series(t.At)(now)
	}
}

// series returns the function that gives the first occurrence after a time, or zero if
// there is none. An interval is counted from the anchor, so that it does not drift.
func (t Timing) series(anchor time.Time) func(after time.Time) time.Time {
	if every := time.Duration(t.Every); every != 0 {
		return func(after time.Time) time.Time {
			return t.within(anchor.Add(after.Sub(anchor) / every * every).Add(every))
		}
	}
	c, err := parseCron(t.Cron, t.Timezone)
	if err != nil { // there is no cron, since Check has passed any that there is
		return func(time.Time) time.Time { return time.Time{} }
	}
	return func(after time.Time) time.Time { return t.within(c.next(after)) }
}

func (t Timing) within(occurrence time.Time) time.Time {
	if !t.Until.IsZero() && occurrence.After(t.Until) {
		return time.Time{}
	}
	return occurrence.UTC()
}

// Closer reports whether two of the next thousand occurrences are less than gap apart.
func (t Timing) Closer(gap time.Duration, now time.Time) bool {
	at := t.First(now)
	next := t.series(at)
	for i := 0; i < 1000 && !at.IsZero(); i++ {
		following := next(at)
		if !following.IsZero() && following.Sub(at) < gap {
			return true
		}
		at = following
	}
	return false
}
