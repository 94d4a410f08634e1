//go:build unix

package clustertest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"foundry/host/internal/rig"
)

const clients = 18

// load is the trial's clients. Each request goes to any node, and to another if that fails,
// as behind a load balancer.
type load struct {
	working   sync.WaitGroup
	stopping  atomic.Bool
	followers []*follower

	mu     sync.Mutex
	orders []*workOrder
}

// workOrder is a message that a client sends, under its name as the key, until a node accepts it.
type workOrder struct {
	name, conversation, script string
	// run is how the client last saw it.
	run  rig.Run
	over atomic.Bool
}

func (tr *trial) startLoad() {
	ctx := tr.T.Context()
	tr.T.Cleanup(tr.working.Wait)
	random := func(stream int) *rand.Rand { return rand.New(rand.NewPCG(tr.seed, uint64(stream))) }
	for i := range clients {
		tr.working.Go(func() { tr.client(ctx, fmt.Sprint("client", i), random(i)) })
	}
	for i, stay := range []time.Duration{pace, 3 * time.Second} {
		rng := random(clients + i)
		tr.followers = append(tr.followers, follow(tr.T, func() *rig.Server { return tr.anyNode(rng) }, stay, "", nil))
	}
}

func (tr *trial) client(ctx context.Context, conversation string, rng *rand.Rand) {
	for n := 0; !tr.stopping.Load() && ctx.Err() == nil; n++ {
		o := &workOrder{name: fmt.Sprint(conversation, "-", n), conversation: conversation}
		o.script = drawScript(rng, o.name)
		tr.mu.Lock()
		tr.orders = append(tr.orders, o)
		tr.mu.Unlock()
		for ; !o.over.Load() && ctx.Err() == nil; time.Sleep(pace) {
			err := o.tend(tr.anyNode(rng).Impatient(2 * time.Second))
			// A decision whose answer was lost is refused when it comes again.
			if status := rig.StatusOf(err); !slices.Contains([]int{0, http.StatusOK, http.StatusServiceUnavailable}, status) &&
				(status != http.StatusConflict || o.run.Status != "waiting") {
				tr.T.Errorf("the order %s, last seen as %+v, got %v", o.name, o.run, err)
				o.over.Store(true)
			}
		}
	}
}

// drawScript makes two turns of calls, each with a key of its own, and the last a payment.
func drawScript(rng *rand.Rand, name string) string {
	tools := []string{"pay", "pay", "pay", "pay", "look", "look", "put", "put", "refund"}
	var steps []string
	for i := range 3 {
		steps = append(steps, fmt.Sprintf("%s:%s-%d", tools[rng.IntN(len(tools))], name, i))
	}
	return strings.Join(append(slices.Insert(steps, 2, "|"), "pay:"+name+"-last"), " ")
}

// tend takes the order's next step.
func (o *workOrder) tend(node *rig.Server) (err error) {
	if o.run.ID == "" {
		o.run, err = node.TrySay("clerk", o.conversation, o.script, o.name)
		return err
	}
	if err := node.Try("/api/runs/"+o.run.ID, "", nil, &o.run); err != nil {
		return err
	}
	if o.run.Status != "waiting" {
		o.over.Store(o.run.Status != "queued" && o.run.Status != "running")
		return nil
	}
	pending, err := node.TryPending()
	if i := slices.IndexFunc(pending, func(a rig.Approval) bool { return a.RunID == o.run.ID }); i >= 0 {
		return node.TryAllow(pending[i])
	}
	return err
}

// awaitProgress waits until every order that has been made by now is over.
func (tr *trial) awaitProgress() {
	tr.T.Helper()
	var orders []*workOrder
	rig.Await(tr.T, "every client to have begun", func() bool {
		tr.mu.Lock()
		defer tr.mu.Unlock()
		orders = slices.Clone(tr.orders)
		return len(orders) >= clients
	})
	for _, o := range orders {
		rig.Await(tr.T, "the end of the order "+o.name, o.over.Load)
	}
}

func (tr *trial) stopClients() []*workOrder {
	tr.stopping.Store(true)
	tr.awaitProgress()
	tr.working.Wait()
	return tr.orders
}

// stopFollowers returns what each follower got, once it has come as far as an event.
func (tr *trial) stopFollowers(last int64) (followed [][]int64) {
	for _, f := range tr.followers {
		rig.Await(tr.T, "a follower to get the last event", func() bool { return f.cursor.Load() >= last })
		f.stop()
		if followed = append(followed, f.got); len(f.heardFrom) < len(tr.nodes) {
			tr.T.Errorf("a follower got events from only %d nodes", len(f.heardFrom))
		}
	}
	return followed
}
