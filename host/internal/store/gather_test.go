package store

import (
	"testing"
	"time"
)

func TestAGroupYieldsOnlyWhileThatIsQuickAndBringsWrites(t *testing.T) {
	var (
		writes         = make(chan *write, 2*maxGroup)
		now            = time.Unix(0, 0)
		takes          time.Duration
		brings, yields int
	)
	g := gatherer{writes: writes, now: func() time.Time { return now }, yield: func() {
		yields, now = yields+1, now.Add(takes)
		for range brings {
			writes <- &write{}
		}
	}}
	for _, step := range []struct {
		name                 string
		after, takes         time.Duration
		brings, yields, size int
	}{
		{"idle", 0, 0, 0, 1, 1},
		{"busy", 0, time.Millisecond, 2, 3, 7},
		{"full", 0, 0, maxGroup - 1, 1, maxGroup},
		{"behind guests that spin", 0, time.Second, 2, 1, 3},
		{"soon after that", time.Minute, time.Second, 2, 0, 1},
		{"long after", time.Minute, 0, 0, 1, 1},
	} {
		now, takes, brings, yields = now.Add(step.after), step.takes, step.brings, 0
		size := len(g.gather(&write{}))
		expect(t, step.name, [2]int{yields, size}, [2]int{step.yields, step.size})
	}
}
