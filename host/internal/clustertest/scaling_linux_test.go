package clustertest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"foundry/host/internal/rig"
	"foundry/host/internal/testenv"
	"foundry/sdk/api"
)

const (
	modelTime = 200 * time.Millisecond
	warmUp    = 2 * time.Second
	window    = 6 * time.Second
)

// BenchmarkScaling counts the runs that nodes finish while their queue is never empty. A run is
// two replies of a model that takes 200 ms, around a call of a wasm tool, so one slot can finish
// 2.5 a second. The first two cases show what nodes add, and the rest what binds with more slots.
// Unless cores and idle-cores add up to the machine's, other work has spoiled the figures.
func BenchmarkScaling(b *testing.B) {
	postgres := testenv.StartPostgres(b)
	rates := map[string]float64{}
	for _, c := range []struct {
		database     string
		nodes, slots int
	}{
		{"postgres", 1, 8}, {"postgres", 3, 8}, {"postgres", 3, 32}, {"postgres", 3, 128}, {"postgres", 1, 384}, {"sqlite", 1, 384},
	} {
		name := fmt.Sprintf("%s/nodes=%d/slots=%d", c.database, c.nodes, c.slots)
		b.Run(name, func(b *testing.B) {
			p := rig.NewProject(b)
			if c.database == "postgres" {
				p.Database = postgres.Database(b)
			}
			rates[name] = measure(b, p, c.nodes, c.slots)
			if one := rates["postgres/nodes=1/slots=8"]; one > 0 && c.nodes == 3 && c.slots == 8 {
				if b.ReportMetric(rates[name]/one, "times-one-node"); rates[name] < 2.5*one {
					b.Errorf("three nodes finish %.2f times the runs of one, want at least 2.5", rates[name]/one)
				}
			}
		})
	}
}

func measure(b *testing.B, p *rig.Project, count, slots int) (runsPerSecond float64) {
	p.Configure("net", fmt.Sprintf("[server]\nconcurrency = %d", slots))
	p.Watch(func(rig.Contact) { time.Sleep(modelTime) })
	nodes, pids := make([]*rig.Server, count), make([]int, count)
	for i := range nodes {
		nodes[i] = p.Node()
		pids[i] = nodes[i].Cmd.Process.Pid
	}
	finished := keepBusy(b, nodes, count*slots*3/2)
	time.Sleep(warmUp)

	backends := func() []int {
		if p.Database == "" {
			return nil
		}
		return column[int](p, `SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND (datname = current_database() OR datname IS NULL)`)
	}
	groups := map[string][]int{"node": pids, "postgres": backends(), "harness": {os.Getpid()}}
	before := map[int]time.Duration{}
	for _, group := range groups {
		for _, pid := range group {
			before[pid] = cpuTime(pid)
		}
	}
	began, done, idled := time.Now(), finished.Load(), idleTime()
	for b.Loop() {
		if p.Database == "" {
			time.Sleep(window)
		} else {
			b.Log("the sessions that were busy, on average:", sampleSessions(p, window))
		}
	}
	runs, took := float64(finished.Load()-done), time.Since(began)
	b.ReportMetric((idleTime()-idled).Seconds()/took.Seconds(), "idle-cores")
	groups["postgres"] = backends()
	var total time.Duration
	for name, group := range groups {
		var used time.Duration
		for _, pid := range group {
			used += max(0, cpuTime(pid)-before[pid])
		}
		total += used
		b.ReportMetric(used.Seconds()*1000/runs, name+"-cpu-ms/run")
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(total.Seconds()/took.Seconds(), "cores")
	b.ReportMetric(runs/took.Seconds(), "runs/s")
	b.ReportMetric(peakMemory(pids[0]), "MiB/node")
	if p.Database != "" {
		connections := column[int](p, `SELECT COUNT(*) - 1 FROM pg_stat_activity WHERE datname = current_database()`)[0]
		b.ReportMetric(float64(connections)/float64(count), "connections/node")
	}
	return runs / took.Seconds()
}

// keepBusy keeps so many runs unfinished until the benchmark ends, and counts those that complete.
func keepBusy(b *testing.B, nodes []*rig.Server, unfinished int) *atomic.Int64 {
	var finished atomic.Int64
	room := make(chan struct{}, unfinished)
	follow(b, func() *rig.Server { return nodes[0] }, time.Hour, "run", func(e api.Event) {
		if !(rig.Event{Event: e}).Ends() {
			return
		}
		if <-room; e.Type != "run.completed" {
			b.Errorf("a run ended as %s %s", e.Type, e.Data)
		}
		finished.Add(1)
	})
	ctx := b.Context()
	var senders sync.WaitGroup
	b.Cleanup(senders.Wait)
	for i := range 48 {
		senders.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case room <- struct{}{}:
				}
				if _, err := nodes[i%len(nodes)].TrySay("clerk", "", "edition:", ""); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	return &finished
}

// sampleSessions watches for a time what the nodes' sessions do, or what they wait for.
func sampleSessions(p *rig.Project, while time.Duration) string {
	conn := connect(p)
	defer conn.Close(context.Background())
	counts, samples := map[string]float64{}, 0.0
	for end := time.Now().Add(while); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		rows, _ := conn.Query(context.Background(), `
			SELECT CASE WHEN wait_event_type = 'Lock' AND query LIKE '%event_counter%' THEN 'the counter of events'
				ELSE COALESCE(wait_event_type || ':' || wait_event, 'CPU') END
			FROM pg_stat_activity WHERE application_name = 'foundry' AND state <> 'idle'`) // CollectRows reports it
		states, err := pgx.CollectRows(rows, pgx.RowTo[string])
		if err != nil {
			p.T.Fatal(err)
		}
		for _, state := range states {
			counts[state]++
		}
		samples++
	}
	var parts []string
	for _, state := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Compare(counts[b], counts[a]) }) {
		parts = append(parts, fmt.Sprintf("%.2f %s", counts[state]/samples, state))
	}
	return strings.Join(parts, ", ")
}

// cpuTime is what a process has used, and 0 if it is gone.
func cpuTime(pid int) time.Duration {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) < 13 {
		return 0
	}
	user, _ := strconv.Atoi(fields[11])
	system, _ := strconv.Atoi(fields[12])
	return time.Duration(user+system) * 10 * time.Millisecond
}

// idleTime is how long the machine's cores have had nothing to do, or waited for the disk.
func idleTime() time.Duration {
	stat, _ := os.ReadFile("/proc/stat")
	var busy, idle, disk time.Duration
	_, _ = fmt.Sscanf(string(stat), "cpu %d %d %d %d %d", &busy, &busy, &busy, &idle, &disk) // 0 shows that it failed
	return (idle + disk) * 10 * time.Millisecond
}

// peakMemory is a process's largest resident size so far, in MiB.
func peakMemory(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, _ = fmt.Sscan(rest, &kib) // 0 shows that it failed
	return kib / 1024
}
