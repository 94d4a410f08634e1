package cluster

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/ids"
	"foundry/host/internal/run"
	"foundry/host/internal/schedule"
	"foundry/host/internal/store"
	"foundry/host/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// site is a database, and the runs that its nodes have taken.
type site struct {
	*Queue
	t     *testing.T
	url   string
	taken chan taking
	homes sync.Map
}

// taking is a run that a node holds until it is told how to leave it.
type taking struct {
	node, run string
	leave     chan<- run.Status
}

func connect(t *testing.T, url string) (*Queue, error) {
	s, err := store.OpenPostgres(t.Context(), url)
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { must(t, s.Close()) })
	return Open(t.Context(), s)
}

// newSite gives the leadership to a node that is dead, so that nothing can rest on a leader.
func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{t: t, url: testenv.Postgres(t), taken: make(chan taking, 100)}
	var err error
	s.Queue, err = connect(t, s.url)
	must(t, err)
	s.exec(`INSERT INTO river_leader (elected_at, expires_at, leader_id) VALUES (now(), now() + interval '1 hour', 'dead')`)
	return s
}

func (s *site) exec(statement string, args ...any) {
	s.t.Helper()
	_, err := s.store.Pool().Exec(s.t.Context(), statement, args...)
	must(s.t, err)
}

func (s *site) jobs(condition string) (n int) {
	s.t.Helper()
	must(s.t, s.store.Pool().QueryRow(s.t.Context(), `SELECT COUNT(*) FROM river_job WHERE `+condition).Scan(&n))
	return n
}

// start runs a node, and returns once the others can see it. Drain returns when it has no run left.
func (s *site) start(n *Node) (drain func()) {
	var err error
	n.Queue, err = connect(s.t, s.url)
	must(s.t, err)
	n.ID, n.Works, n.Concurrency, n.Log = ids.New("node"), true, max(n.Concurrency, 1), slog.New(slog.NewTextHandler(s.t.Output(), nil))
	n.Needs = func(c store.Candidate) []string { return []string{c.Agent} }
	n.Home = func(_ context.Context, conversation string) (string, error) {
		home, _ := s.homes.LoadOrStore(conversation, "")
		return home.(string), nil
	}
	ctx, stop := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	running.Go(func() { n.Dispatch(ctx, func(id string) (func(), error) { return s.take(n, id) }) })
	s.t.Cleanup(running.Wait)
	await(s.t, "the node's beat", func() bool {
		nodes, _ := s.store.Nodes(ctx)
		return slices.ContainsFunc(nodes, func(other store.Node) bool { return other.ID == n.ID })
	})
	return func() { stop(); running.Wait() }
}

func (s *site) take(n *Node, id string) (func(), error) {
	claim, err := n.Queue.store.Claim(context.Background(), id)
	return func() {
		// Only a test lets a lease lapse.
		_, _ = s.store.Pool().Exec(context.Background(), `UPDATE runs SET lease_until = 1::bigint << 62 WHERE id = $1`, id)
		leave := make(chan run.Status, 1)
		s.taken <- taking{n.ID, id, leave}
		select {
		case status := <-leave:
			_, err := n.Queue.store.Commit(context.Background(), claim.Lease, &run.Change{Settle: &run.Settlement{Status: status}})
			if err != nil {
				s.t.Error(err)
			}
		case <-s.t.Context().Done():
		}
	}, err
}

func submission(agent, conversation string) run.Submission {
	return run.Submission{
		Run:   run.Run{ID: ids.Timed("run"), ConversationID: conversation, InstanceID: agent, Agent: agent, CreatedAt: time.Now()},
		Event: event.New(event.RunQueued, event.Run{}),
	}
}

func (s *site) submit(agent, conversation string) string {
	s.t.Helper()
	r, err := s.store.Submit(s.t.Context(), submission(agent, conversation))
	must(s.t, err)
	return r.ID
}

// expect waits for the next run that is taken, and checks which it is and, unless n is nil, by whom.
func (s *site) expect(id string, n *Node) chan<- run.Status {
	s.t.Helper()
	await(s.t, "a node to take a run", func() bool { return len(s.taken) > 0 })
	got := <-s.taken
	if got.run != id || n != nil && got.node != n.ID {
		s.t.Fatalf("%s took %s; want %s, by %+v", got.node, got.run, id, n)
	}
	return got.leave
}

func TestNodesMigrateTogether(t *testing.T) {
	t.Parallel()
	url := testenv.Postgres(t)
	var starting sync.WaitGroup
	for range 4 {
		starting.Go(func() {
			q, err := connect(t, url)
			if err == nil {
				_, err = q.store.Submit(t.Context(), submission("a", ids.Timed("conv")))
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	starting.Wait()
}

func TestAJobCommitsWithItsRunOrNeitherDoes(t *testing.T) {
	s := newSite(t)
	s.submit("a", "c")
	stale := submission("a", "d")
	stale.Trigger = schedule.Step{ID: "gone"}
	if _, err := s.store.Submit(t.Context(), stale); !errors.Is(err, schedule.ErrStale) {
		t.Fatalf("a run of no schedule gave %v", err)
	}
	s.exec(`ALTER TABLE river_job ADD CHECK (false) NOT VALID`)
	jobless := submission("a", "e")
	_, err := s.store.Submit(t.Context(), jobless)
	if _, missing := s.store.Run(t.Context(), jobless.Run.ID); err == nil || !errors.Is(missing, run.ErrNotFound) {
		t.Errorf("a run whose job was refused gave %v, and then %v", err, missing)
	}
	if n := s.jobs(`true`); n != 1 {
		t.Errorf("there are %d jobs for one run", n)
	}
}

func TestARunBehindAnotherGetsItsJobInTurn(t *testing.T) {
	s := newSite(t)
	first, second := s.submit("a", "c"), s.submit("a", "c")
	_, err := s.inserts.InsertMany(t.Context(), jobsFor([]store.Ready{{Kind: store.ReadyRun, ID: second}, {Kind: store.ReadyRun, ID: "deleted"}}))
	must(t, err)
	s.start(&Node{Concurrency: 4})
	leave := s.expect(first, nil)
	await(t, "the jobs that are too early to end", func() bool { return s.jobs(`state <> 'completed' AND args->>'id' <> '`+first+`'`) == 0 })
	leave <- run.Completed
	s.expect(second, nil)
}

func TestTheSweepNeedsNoLeader(t *testing.T) {
	s := newSite(t)
	fetched, sent, orphan, migrated := s.submit("a", "fetched"), s.submit("a", "sent"), s.submit("a", "orphan"), s.submit("a", "migrated")
	s.submit("a", "waits")
	_, err := s.store.Claim(t.Context(), orphan)
	must(t, err)
	s.exec(`UPDATE river_job SET state = 'running', attempted_at = now() - interval '1 minute' WHERE args->>'id' IN ($1, $2)`, fetched, orphan)
	s.exec(`UPDATE river_job SET queue = 'node_dead' WHERE args->>'id' = $1`, sent)
	s.exec(`DELETE FROM river_job WHERE args->>'id' = $1`, migrated)
	s.exec(`UPDATE runs SET lease_until = 1 WHERE id = $1`, orphan)
	if stranded, err := s.store.Stranded(t.Context()); err != nil || len(stranded) != 4 {
		t.Fatalf("want all stranded but the run that has its job, got %v (error: %v)", stranded, err)
	}
	s.start(&Node{Concurrency: 5})
	await(t, "every run to be taken", func() bool { return len(s.taken) == 5 })
}

func TestAResumptionGoesAheadOfNewRuns(t *testing.T) {
	s := newSite(t)
	s.start(&Node{})
	id := s.submit("a", "old")
	leave := s.expect(id, nil)
	next := s.submit("a", "new")
	leave <- run.Queued
	s.expect(id, nil) <- run.Completed
	s.expect(next, nil)
}

func TestARunGoesHomeUntilThatNodeDrains(t *testing.T) {
	s := newSite(t)
	home, other := &Node{}, &Node{Concurrency: 4}
	drain := s.start(home)
	busy := s.expect(s.submit("a", "busy"), home)
	s.start(other)
	s.homes.Store("c", home.ID)

	// The other node sends it on, and at home it waits for the one slot that the queues share.
	id := s.submit("a", "c")
	await(t, "the job to be passed over", func() bool { return s.jobs(`queue = '`+home.ID+`' AND metadata ? 'snoozes'`) > 0 })
	if len(s.taken) > 0 {
		t.Fatalf("%+v was taken while its home was full", <-s.taken)
	}
	busy <- run.Completed
	leave := s.expect(id, home)

	var draining sync.WaitGroup
	draining.Go(drain)
	s.homes.Store("d", home.ID)
	s.expect(s.submit("a", "d"), other)
	leave <- run.Queued
	s.expect(id, other)
	draining.Wait()
}

func TestARunWaitsForAWorkerThatHasItsAgent(t *testing.T) {
	s := newSite(t)
	old, upgraded := &Node{Concurrency: 4}, &Node{Node: store.Node{Offers: []string{"new"}}}
	s.start(old)
	api := store.Node{ID: "node_api", Offers: []string{"new"}}
	must(t, s.store.Beat(t.Context(), api))
	s.exec(`UPDATE nodes SET alive_until = 1::bigint << 62 WHERE id = $1`, api.ID)
	id := s.submit("new", "c")
	await(t, "the job to be passed over", func() bool { return s.jobs(`metadata ? 'snoozes'`) > 0 })
	s.expect(s.submit("unheard of", "d"), old)
	s.start(upgraded)
	s.expect(id, upgraded)
}

func TestChoose(t *testing.T) {
	worker := func(id string, offers ...string) store.Node { return store.Node{ID: id, Works: true, Offers: offers} }
	self, both := worker("self", "a"), []string{"a", "b"}
	for name, c := range map[string]struct {
		others     []store.Node
		home, want string
	}{
		"what no node has is no reason to wait":      {[]store.Node{worker("x", "a")}, "", "self"},
		"a home that is dead":                        {nil, "x", "self"},
		"a home that is draining":                    {[]store.Node{{ID: "x", Offers: []string{"a"}}}, "x", "self"},
		"a home that lacks the agent":                {[]store.Node{worker("x"), worker("y", both...)}, "x", "y"},
		"a home among several that can":              {[]store.Node{worker("x", both...), worker("y", both...)}, "y", "y"},
		"only the API has it":                        {[]store.Node{{ID: "x", Offers: both}}, "", ""},
		"no one node has all of it":                  {[]store.Node{worker("x", "b")}, "", "self"},
		"this node's own row is older than it knows": {[]store.Node{{ID: "self"}}, "self", "self"},
	} {
		if got := choose(self, c.others, c.home, both, nil); got != c.want {
			t.Errorf("%s: chose %q, want %q", name, got, c.want)
		}
	}
}

func (s *site) plan(id string, at time.Time) {
	s.t.Helper()
	sc := schedule.Schedule{ID: id, Source: schedule.FromAPI, InstanceID: "a", NextAt: at}
	sc.Message, sc.Overlap = "Go.", schedule.OverlapAllow
	_, err := s.store.AddSchedule(s.t.Context(), sc, store.Quota{})
	must(s.t, err)
}

func TestAJobForLaterIsTakenAtItsTimeWithNoLeader(t *testing.T) {
	s := newSite(t)
	var early, fired atomic.Bool
	due := time.Now().Add(time.Second)
	s.plan("soon", due)
	s.start(&Node{Fire: func(ctx context.Context, id string) error {
		early.CompareAndSwap(false, time.Now().Before(due.Truncate(time.Microsecond)))
		defer fired.Store(true)
		return s.store.DeleteSchedule(ctx, id)
	}})
	await(t, "the schedule's own job to be done", func() bool { return fired.Load() && s.jobs(`id = 1 AND state = 'completed'`) == 1 })
	if early.Load() {
		t.Error("it was taken before its time")
	}
}

func TestTidyingLeavesOnlyTheJobsThatHaveAUse(t *testing.T) {
	s := newSite(t)
	long, over := s.submit("a", "long"), s.submit("a", "over")
	_, err := s.store.Claim(t.Context(), long)
	must(t, err)
	s.exec(`UPDATE river_job SET state = 'running', attempted_at = now() - interval '9 hours'`)
	s.exec(`UPDATE runs SET status = 'completed', finished_at = 1 WHERE id = $1`, over)
	s.exec(`UPDATE river_job SET queue = 'node_dead' WHERE args->>'id' = $1`, s.submit("a", "sent"))
	waits := s.submit("a", "waits")
	s.plan("deleted", time.Now().Add(time.Hour))
	must(t, s.store.DeleteSchedule(t.Context(), "deleted"))
	s.plan("moved", time.Now().Add(time.Hour))
	_, err = s.store.ChangeSchedule(t.Context(), "moved", func(sc *schedule.Schedule) { sc.NextAt = sc.NextAt.Add(time.Hour) })
	must(t, err)

	must(t, s.store.TidyJobs(t.Context()))
	useful := s.jobs(`args->>'id' IN ('` + long + `', '` + waits + `') OR args->>'id' = 'moved' AND scheduled_at > now() + interval '90 minutes'`)
	if all := s.jobs(`true`); useful != 3 || all != 3 {
		t.Errorf("%d of the 3 jobs that have a use are left, among %d", useful, all)
	}
}

func TestARunWaitsForWhatIsVitalThoughNoNodeHasIt(t *testing.T) {
	s := newSite(t)
	vital := []string{"embedded"}
	s.start(&Node{Vital: vital})
	id := s.submit("embedded", "c")
	await(t, "the job to be passed over", func() bool { return len(s.taken) > 0 || s.jobs(`metadata ? 'snoozes'`) > 0 })
	restarted := &Node{Node: store.Node{Offers: vital}, Vital: vital}
	s.start(restarted)
	s.expect(id, restarted)
}

func TestANodeThatWasOutOfTouchLetsTheOthersBeatBeforeItTakesARun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c contact
		expect := func(when string, want bool) {
			t.Helper()
			if c.steady() != want {
				t.Errorf("%s: want it steady: %t", when, want)
			}
		}
		c.note()
		expect("as it starts", true)
		time.Sleep(beatInterval)
		c.note()
		expect("after a beat in time", true)
		time.Sleep(store.NodeTime)
		expect("in an outage", false)
		c.note()
		expect("just after it", false)
		time.Sleep(recess)
		expect("after the recess", true)
	})
}

func TestARunStaysHomeThoughAnOutageHasMadeItsNodeLookDead(t *testing.T) {
	s := newSite(t)
	other := &Node{}
	other.contact.resumed = time.Now().Add(time.Hour) // a recess that outlasts the test
	s.start(other)
	s.homes.Store("c", "node_home")
	s.submit("a", "c")
	await(t, "the job to be passed over", func() bool { return len(s.taken) > 0 || s.jobs(`metadata ? 'snoozes'`) > 0 })
	if len(s.taken) > 0 {
		t.Errorf("%+v was taken from its home", <-s.taken)
	}
}

func TestTidyingForgetsOldNodesAndReceipts(t *testing.T) {
	s := newSite(t)
	must(t, s.store.Beat(t.Context(), store.Node{ID: "gone"}))
	s.exec(`UPDATE nodes SET alive_until = 1`)
	s.exec(`INSERT INTO commit_receipts (writer, serial, written_at) VALUES ('gone', 1, 1)`)
	must(t, s.store.TidyJobs(t.Context()))
	var nodes, old, recent int
	must(t, s.store.Pool().QueryRow(t.Context(), `
		SELECT (SELECT COUNT(*) FROM nodes), COUNT(*) FILTER (WHERE writer = 'gone'), COUNT(*) FILTER (WHERE writer <> 'gone')
		FROM commit_receipts`).Scan(&nodes, &old, &recent))
	if nodes != 0 || old != 0 || recent == 0 {
		t.Errorf("%d nodes, %d old receipts and %d recent ones are left", nodes, old, recent)
	}
}
