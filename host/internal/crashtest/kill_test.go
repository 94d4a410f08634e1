package crashtest

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"foundry/host/internal/rig"
)

const (
	maxLanes    = 8
	runsPerLife = 3
)

// TestKill kills servers at seeded points, and then audits all that happened. The
// seed fixes the work and the points, though not how the processes are scheduled.
//
// Lanes, each with its own data folder, run side by side. A server is started again
// at once and given fresh runs, so the runs that a kill orphans are taken up some
// lives later, and are killed again there.
func TestKill(t *testing.T) {
	t.Parallel()
	kills, seed := rig.Setting(t, "FOUNDRY_TEST_KILLS", 15), rig.Setting(t, "FOUNDRY_TEST_SEED", 1)
	lanes := min(maxLanes, (kills+4)/5)
	var total score
	t.Cleanup(func() {
		t.Logf("FOUNDRY_TEST_SEED=%d: %s", seed, &total)
		if kills >= 100 && total.kills.Load() == int64(kills) && (total.open.Load() < int64(kills/4) || total.recovering.Load() == 0) {
			t.Error("too few kills hit an open call or a recovery for this test to show much")
		}
	})
	for i := range lanes {
		t.Run(fmt.Sprint("lane", i), func(t *testing.T) {
			t.Parallel()
			l := &lane{Project: rig.NewProject(t), rng: rand.New(rand.NewPCG(uint64(seed), uint64(i)))}
			for n := i; n < kills; n += lanes {
				l.live()
			}
			l.Watch(nil)
			s := l.Serve()
			rig.Await(t, "every run to end", func() bool {
				idle, err := l.tend(s)
				s.Must(err)
				return idle
			})
			l.audit(s, &total)
			s.Kill()
			checkIntegrity(l.Project)
		})
	}
}

// lane is one data folder through the lives of its servers.
type lane struct {
	*rig.Project
	rng    *rand.Rand
	orders []*order
	lives  []life
}

// order is a message that the client sends until a server accepts it.
type order struct {
	name, conversation, script string
	runID                      string
}

type life struct{ born, killed time.Time }

// addOrders adds a life's runs, and returns how many contacts they make at least.
// Every key is unique and begins with the tag.
func (l *lane) addOrders(tag string) (contacts int) {
	tools := []string{"pay", "pay", "pay", "pay", "look", "look", "put", "put", "refund"}
	for i := range runsPerLife {
		o := &order{name: fmt.Sprint(tag, i)}
		o.conversation = o.name
		// Some queue behind a recent run, which may well be an orphan.
		if i > 0 && l.rng.IntN(2) == 0 {
			o.conversation = l.orders[len(l.orders)-1-l.rng.IntN(min(len(l.orders), 2*runsPerLife))].conversation
		}
		turns := make([]string, 1+l.rng.IntN(3))
		for turn := range turns {
			for call := range 1 + l.rng.IntN(3) {
				turns[turn] += fmt.Sprintf(" %s:%s-%d-%d", tools[l.rng.IntN(len(tools))], o.name, turn, call)
				contacts++
			}
		}
		o.script = strings.TrimSpace(strings.Join(turns, " |"))
		contacts += len(turns) + 1
		l.orders = append(l.orders, o)
	}
	return contacts
}

// fuse says when a life ends: a lag after the nth contact that counts, or after
// the start if none does.
type fuse struct {
	counts func(rig.Contact) bool
	nth    int64
	lag    time.Duration
	// inside leaves that contact unanswered.
	inside bool
}

func (l *lane) drawFuse(tag string, contacts int) fuse {
	upTo := func(d time.Duration) time.Duration { return time.Duration(l.rng.Int64N(int64(d))) }
	f := fuse{counts: func(c rig.Contact) bool { return c.Kind != "event" }, nth: 1 + l.rng.Int64N(int64(contacts)*2/3)}
	switch kind := l.rng.IntN(10); {
	case kind < 1: // perhaps while the journal is opened, or a run submitted
		return fuse{lag: upTo(500 * time.Millisecond)}
	case kind < 3 && len(l.lives) > 0: // in a run of an earlier life
		f.counts = func(c rig.Contact) bool { return c.Kind != "event" && !strings.Contains(c.Key, tag) }
		f.nth, f.inside = 1+l.rng.Int64N(2), l.rng.IntN(2) == 0
	case kind < 6:
		f.inside = true
	default:
		f.lag = upTo(15 * time.Millisecond)
	}
	return f
}

// live starts a server, gives it work, and kills it.
func (l *lane) live() {
	tag := fmt.Sprintf("life%d-", len(l.lives))
	f := l.drawFuse(tag, l.addOrders(tag))
	lit, dead := make(chan struct{}), make(chan struct{})
	light := sync.OnceFunc(func() { close(lit) })
	var count atomic.Int64
	l.Watch(func(c rig.Contact) {
		if f.counts != nil && f.counts(c) && count.Add(1) == f.nth {
			if light(); f.inside {
				<-dead
			}
		}
	})
	if f.counts == nil {
		light()
	}
	born := time.Now()
	s := l.Launch()
	var killing atomic.Bool
	go func() {
		defer close(dead)
		<-lit
		time.Sleep(f.lag)
		killing.Store(true)
		s.Kill()
	}()
	defer func() {
		light()
		<-dead
		l.lives = append(l.lives, life{born, time.Now()})
	}()
	if !s.Listening() {
		if !killing.Load() {
			l.T.Fatal("the server did not start again")
		}
		return
	}
	rig.Await(l.T, "the point of the kill", func() bool {
		idle, err := l.tend(s)
		if err != nil && !killing.Load() {
			l.T.Fatalf("a live server failed: %v", err)
		}
		return idle || killing.Load()
	})
}

// tend does what a client would: it sends the orders that no server has accepted,
// under their idempotency keys, and approves what waits.
func (l *lane) tend(s *rig.Server) (idle bool, err error) {
	for _, o := range l.orders {
		if o.runID == "" {
			r, err := s.TrySay("audited", o.conversation, o.script, o.name)
			if err != nil {
				return false, err
			}
			o.runID = r.ID
		}
	}
	pending, err := s.TryPending()
	for i := 0; i < len(pending) && err == nil; i++ {
		err = s.TryAllow(pending[i])
	}
	if err != nil {
		return false, err
	}
	return s.TryIdle()
}
