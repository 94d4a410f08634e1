package store

import "time"

const (
	// maxGroup bounds the writes in one commit.
	maxGroup = 256
	// maxGathering is how long a group goes on yielding.
	maxGathering = 3 * time.Millisecond
	// A gathering that takes slowGathering has waited behind guests that spin, which holds up the
	// renewal of leases. No other yields for restFactor times as long.
	slowGathering = 25 * time.Millisecond
	restFactor    = 100
)

// gatherer makes the groups of one writer. It lets the goroutines run that are ready to, for as
// long as that brings more writes. Busy cores thus get fewer and larger commits, and idle ones no delay.
type gatherer struct {
	writes    <-chan *write
	yield     func()
	now       func() time.Time
	restUntil time.Time
}

func (g *gatherer) gather(first *write) []*write {
	group, began := g.drain([]*write{first}), g.now()
	if began.Before(g.restUntil) {
		return group
	}
	var took time.Duration
	for had := 0; had < len(group) && len(group) < maxGroup && took < maxGathering; {
		had = len(group)
		g.yield()
		group, took = g.drain(group), g.now().Sub(began)
	}
	if took >= slowGathering {
		g.restUntil = began.Add(restFactor * took)
	}
	return group
}

// drain adds the writes that are waiting.
func (g *gatherer) drain(group []*write) []*write {
	for len(group) < maxGroup {
		select {
		case w := <-g.writes:
			group = append(group, w)
		default:
			return group
		}
	}
	return group
}
