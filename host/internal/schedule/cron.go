package schedule

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

const (
	maxCronBytes = 256
	allHours     = 1<<24 - 1
)

// As in crontab, a day matches if either its date or its weekday does.
var cronParser = cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.Extended | cron.DowOrDom)

// calendar is a cron expression in a zone. The library only matches readings of a wall
// clock, which it is given as UTC. What they mean around a change of offset is decided here.
type calendar struct {
	wall *cron.SpecSchedule
	zone *time.Location
}

func parseCron(text, zoneName string) (calendar, error) {
	const form = `give minute, hour, day, month and weekday, as in "30 9 * * mon-fri"`
	switch {
	case len(text) > maxCronBytes:
		return calendar{}, fmt.Errorf("cron is longer than %d bytes; %s", maxCronBytes, form)
	case strings.Contains(text, "TZ="):
		return calendar{}, errors.New("cron cannot name its zone; give that as timezone")
	}
	parsed, err := cronParser.Parse(strings.TrimSpace(text))
	if word, ok := errors.AsType[*strconv.NumError](err); ok {
		err = fmt.Errorf("%q is neither a number nor the first three letters of a name", word.Num)
	}
	if err != nil {
		return calendar{}, fmt.Errorf("cron %q is not valid (%w); %s", text, err, form)
	}
	wall, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return calendar{}, fmt.Errorf("cron %q names no times; use every for an interval, or %s", text, form)
	}
	wall.Location = time.UTC
	zone, err := Zone(zoneName)
	return calendar{wall, zone}, err
}

// next returns the first occurrence after a time, or zero if there is none in five years.
//
// Times that a change of offset skips fire once, at the change, and those that it repeats
// fire the first time round. An expression for every hour follows real time instead.
func (c calendar) next(after time.Time) time.Time {
	byWall := c.wall.Hour&allHours != allHours
	// Each turn looks at one period in which the zone's offset stays the same.
	for period := after; ; {
		offset := c.offset(period)
		start, end := period.In(c.zone).ZoneBounds()
		if !end.IsZero() && !end.After(period) {
			end = period.Add(24 * time.Hour) // ZoneBounds ends a leap year a day early
		}
		from := after.Add(offset)
		eve := start.Add(-time.Second)
		if reached := eve.Add(c.offset(eve)); byWall && !start.IsZero() && reached.After(from) {
			from = reached // the clock has been put back
		}
		reading := c.wall.Next(from.UTC())
		if reading.IsZero() {
			return reading
		}
		if at := reading.Add(-offset); end.IsZero() || at.Before(end) {
			return at
		}
		if byWall && reading.Before(end.Add(c.offset(end))) {
			return end
		}
		period, after = end, end.Add(-time.Second)
	}
}

func (c calendar) offset(at time.Time) time.Duration {
	_, seconds := at.In(c.zone).Zone()
	return time.Duration(seconds) * time.Second
}
