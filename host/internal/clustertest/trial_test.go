//go:build unix

package clustertest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"foundry/host/internal/rig"
	"foundry/host/internal/testenv"
)

const (
	// pace is how long the model and each tool take, so that runs are mostly under way.
	pace = 200 * time.Millisecond
	// lease is a run's on PostgreSQL.
	lease = 10 * time.Second
)

// trialConfig has fewer slots on two nodes than there are clients, so that all three have work.
const trialConfig = `
[server]
concurrency = 8

[schedules.tick]
every = "1s"
missed = "all"
overlap = "allow"
agent = "clerk"
message = "pay:tick"
`

// TestTrial keeps three nodes under load while it kills one, pauses one past its lease,
// and crashes PostgreSQL. It then audits all that happened.
//
// In odd rounds the victims are River's leaders, and the database is away briefly. In even
// ones they are not, and it is away for longer than a lease.
func TestTrial(t *testing.T) {
	t.Parallel()
	seed := rig.Setting(t, "FOUNDRY_TEST_SEED", 1)
	for round := 1; round <= rig.Setting(t, "FOUNDRY_TEST_ROUNDS", 1); round++ {
		t.Run(fmt.Sprint("round", round), func(t *testing.T) {
			odd := round%2 == 1
			tr := newTrial(t, uint64(seed+round))
			tr.startLoad()
			tr.awaitProgress()
			tr.kill(tr.choose(odd))
			tr.pause(tr.choose(odd))
			if odd {
				tr.crashDatabase(0)
			} else {
				tr.crashDatabase(lease + 2*time.Second)
			}
			e := tr.finish()
			t.Log(e)
			e.audit(t)
		})
	}
}

// trial is three nodes, their database and their clients.
type trial struct {
	*rig.Project
	postgres *testenv.PostgresServer
	seed     uint64
	nodes    [3]atomic.Pointer[rig.Server]
	// trap, while it is set, holds up the next payment that it matches.
	trap   atomic.Pointer[trap]
	faults []fault
	load
}

type trap struct {
	via     string
	sprung  chan rig.Contact
	release chan struct{}
}

// fault is the loss of a node, or the database's time away.
type fault struct {
	name string
	// at is when runs could go on again. For the loss of a node it is when that began.
	began, at time.Time
	// orphaned is the id of a call that the lost node was in.
	orphaned string
}

func newTrial(t *testing.T, seed uint64) *trial {
	tr := &trial{postgres: testenv.StartPostgres(t), Project: rig.NewProject(t), seed: seed}
	tr.Database = tr.postgres.Database(t)
	tr.Configure("net", trialConfig)
	tr.Watch(func(c rig.Contact) {
		if trap := tr.trap.Load(); trap != nil && c.Kind == "pay" && c.Via == trap.via && tr.trap.CompareAndSwap(trap, nil) {
			trap.sprung <- c
			<-trap.release
		}
		time.Sleep(pace)
	})
	var nodes []*rig.Server
	for i := range tr.nodes {
		nodes = append(nodes, tr.launch(i))
	}
	for i, node := range nodes {
		tr.enter(i, node)
	}
	return tr
}

// launch starts a node, whose tools tell the world its place.
func (tr *trial) launch(place int) *rig.Server {
	return tr.Launch("--data", tr.T.TempDir(), "--set", fmt.Sprintf("world=http://%s/via/%d", tr.Addr, place))
}

// enter gives a node to the clients.
func (tr *trial) enter(place int, node *rig.Server) {
	if !node.Listening() {
		tr.T.Fatal("a node did not start")
	}
	tr.nodes[place].Store(node)
}

// anyNode returns a node, which may be dead or paused.
func (tr *trial) anyNode(rng *rand.Rand) *rig.Server { return tr.nodes[rng.IntN(len(tr.nodes))].Load() }

// choose returns the place of River's leader, or of a node that is not.
func (tr *trial) choose(leader bool) (place int) {
	rig.Await(tr.T, "a live node to lead", func() bool {
		leaders := column[string](tr.Project, `SELECT leader_id FROM river_leader WHERE expires_at > now()`)
		for place = range tr.nodes {
			if slices.Contains(leaders, tr.nodes[place].Load().Node) {
				return true
			}
		}
		time.Sleep(pace)
		return false
	})
	if leader {
		return place
	}
	return (place + 1) % len(tr.nodes)
}

// catch returns once a node is in a payment, which is answered after release.
func (tr *trial) catch(place int) (callID string, release func()) {
	trap := &trap{via: strconv.Itoa(place), sprung: make(chan rig.Contact, 1), release: make(chan struct{})}
	release = sync.OnceFunc(func() { close(trap.release) })
	tr.T.Cleanup(release)
	tr.trap.Store(trap)
	rig.Await(tr.T, "a payment by node "+trap.via, func() bool { return len(trap.sprung) > 0 })
	return (<-trap.sprung).CallID, release
}

// awaitWork waits until a node works on runs.
func (tr *trial) awaitWork(place int) {
	_, release := tr.catch(place)
	release()
}

// kill leaves a node's runs to the two others, and only then replaces it.
func (tr *trial) kill(place int) {
	callID, release := tr.catch(place)
	tr.faults = append(tr.faults, fault{"kill", time.Now(), time.Now(), callID})
	tr.nodes[place].Load().Kill()
	release()
	tr.awaitProgress()
	tr.enter(place, tr.launch(place))
	tr.awaitWork(place)
}

// pause stops a node at the worst moment: inside a commit that is about to be given the
// counter of events, and with the answer to a payment on its way, after which it has more to pay.
func (tr *trial) pause(place int) {
	node := tr.nodes[place].Load()
	callID, release := tr.catch(place)
	conn := connect(tr.Project)
	_, err := conn.Exec(context.Background(), `BEGIN; SELECT head FROM event_counter FOR UPDATE`)
	node.Must(err)
	for limit := time.Now().Add(time.Second); time.Now().Before(limit); time.Sleep(pace / 4) {
		if len(column[int](tr.Project, `SELECT DISTINCT pid FROM pg_locks WHERE NOT granted`)) >= len(tr.nodes) {
			break
		}
	}
	tr.faults = append(tr.faults, fault{"pause", time.Now(), time.Now(), callID})
	node.Pause()
	node.Must(conn.Close(context.Background()))
	release()

	// It wakes while the runs that it had are still under way, so that only the epoch shuts it out.
	heir := tr.nodes[(place+1)%len(tr.nodes)].Load()
	runID := column[string](tr.Project, `SELECT run_id FROM events WHERE type = 'tool.started' AND data LIKE '%`+callID+`%'`)[0]
	rig.Await(tr.T, "another node to take over", func() bool {
		return slices.ContainsFunc(heir.Events(runID), func(e rig.Event) bool { return e.Type == "tool.failed" && e.Fields.CallID == callID })
	})
	node.Signal(syscall.SIGCONT)
	tr.awaitProgress()
	tr.awaitWork(place)
}

// crashDatabase keeps PostgreSQL away until every node has noticed, and then for a while more.
func (tr *trial) crashDatabase(while time.Duration) {
	_, release := tr.catch(0)
	began := time.Now()
	tr.postgres.Stop(tr.T)
	release()
	tr.awaitHealth(http.StatusServiceUnavailable)
	time.Sleep(while)
	tr.postgres.Start(tr.T)
	tr.faults = append(tr.faults, fault{name: "restart", began: began, at: time.Now()})
	tr.awaitHealth(http.StatusOK)
	tr.awaitProgress()
	for place := range tr.nodes {
		tr.awaitWork(place)
	}
}

func (tr *trial) awaitHealth(status int) {
	for place := range tr.nodes {
		node := tr.nodes[place].Load()
		rig.Await(tr.T, fmt.Sprintf("/health of node %d to be %d", place, status), func() bool {
			return rig.StatusOf(node.Try("/health", "", nil, nil)) == status
		})
		node.Must(node.Try("/health/live", "", nil, nil))
	}
}

// finish ends the load, and gathers what there is to audit.
func (tr *trial) finish() *evidence {
	node := tr.nodes[0].Load()
	orders := tr.stopClients()
	var schedules struct{ Schedules []struct{ ID string } }
	node.Get("/api/schedules", &schedules)
	ticking := time.Now()
	node.Must(node.TryMethod(http.MethodPatch, "/api/schedules/"+schedules.Schedules[0].ID, "", map[string]bool{"paused": true}, nil))
	rig.Await(tr.T, "every run to end", func() bool {
		idle, err := node.TryIdle()
		node.Must(err)
		return idle
	})
	e := &evidence{orders: orders, faults: tr.faults, ticking: ticking, journal: node.Events("")}
	var conversations []string
	for _, o := range orders {
		conversations = append(conversations, o.conversation)
	}
	e.contacts = tr.Matching(func(rig.Contact) bool { return true })
	e.written = node.Tally("clerk", conversations...)
	e.stored = column[int64](tr.Project, `SELECT sequence FROM events ORDER BY sequence`)
	e.followed = tr.stopFollowers(e.stored[len(e.stored)-1])
	return e
}
