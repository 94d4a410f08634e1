package cluster

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/riverqueue/river"

	"foundry/host/internal/run"
	"foundry/host/internal/store"
)

var errNoWorker = errors.New("no worker has what the run needs")

// route reports whether this node is to claim a run. If another is, the job has been sent on.
// A job whose run cannot be claimed ends here: the commit that changes that makes a new one.
func (n *Node) route(ctx context.Context, job *river.Job[runJob]) (here bool, err error) {
	c, err := n.Queue.store.Candidate(ctx, job.Args.ID)
	if errors.Is(err, run.ErrNotFound) {
		return false, nil
	}
	if err != nil || c.Stop {
		return err == nil, err
	}
	home, err := n.Home(ctx, c.ConversationID)
	if err != nil {
		return false, err
	}
	needs := n.Needs(c)
	if (home == "" || home == n.ID) && offersAll(n.Node, needs) {
		return true, nil
	}
	nodes, err := n.Queue.store.Nodes(ctx)
	if err != nil {
		return false, err
	}
	switch to := choose(n.Node, nodes, home, needs, n.Vital); to {
	case n.ID:
		return true, nil
	case "":
		lacking := slices.DeleteFunc(awaited(nodes, needs, n.Vital), func(need string) bool { return slices.Contains(n.Offers, need) })
		if _, told := n.lacked.LoadOrStore(strings.Join(lacking, " "), true); !told {
			n.Log.Warn("runs wait for a worker that has these tables, as the node that accepted them did", "tables", lacking, "run", job.Args.ID)
		}
		return false, errNoWorker
	default:
		_, err = n.Queue.inserts.Insert(ctx, job.Args, &river.InsertOpts{Queue: to, Priority: job.Priority})
		return false, err
	}
}

// choose returns the node for a run: its home, or else this one, or else any, among the
// workers that have what it needs. It returns "" if only a node that takes no runs has that,
// as when the API is upgraded first. What no node has is no reason to wait, unless it is vital.
func choose(self store.Node, nodes []store.Node, home string, needs, vital []string) string {
	nodes = append(slices.DeleteFunc(slices.Clone(nodes), func(n store.Node) bool { return n.ID == self.ID }), self)
	needs = awaited(nodes, needs, vital)
	var able []string
	for _, n := range nodes {
		if n.Works && offersAll(n, needs) {
			able = append(able, n.ID)
		}
	}
	switch {
	case slices.Contains(able, home):
		return home
	case slices.Contains(able, self.ID):
		return self.ID
	case len(able) > 0:
		return able[rand.IntN(len(able))]
	case slices.ContainsFunc(nodes, func(n store.Node) bool { return offersAll(n, needs) }),
		slices.ContainsFunc(needs, func(need string) bool { return slices.Contains(vital, need) && !slices.Contains(self.Offers, need) }):
		return ""
	}
	return self.ID
}

// awaited returns those of the needs that are worth a wait.
func awaited(nodes []store.Node, needs, vital []string) []string {
	return Offered(append(slices.Clip(nodes), store.Node{Offers: vital}), needs)
}

// Offered returns those of the needs that some node offers.
func Offered(nodes []store.Node, needs []string) []string {
	return slices.DeleteFunc(slices.Clone(needs), func(need string) bool {
		return !slices.ContainsFunc(nodes, func(n store.Node) bool { return slices.Contains(n.Offers, need) })
	})
}

func offersAll(n store.Node, needs []string) bool {
	return !slices.ContainsFunc(needs, func(need string) bool { return !slices.Contains(n.Offers, need) })
}
