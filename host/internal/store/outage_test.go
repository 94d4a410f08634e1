package store

import (
	"bytes"
	"context"
	"net"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/host/internal/testenv"
)

// cutter stands between a store and its database, and breaks the connection that next carries a text.
type cutter struct{ at atomic.Pointer[string] }

// before returns the URL of the database by way of the cutter.
func (c *cutter) before(t *testing.T, database string) string {
	u, listener := got(url.Parse(database)), got(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	address := u.Host
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if server, err := net.Dial("tcp", address); err == nil {
				go c.carry(client, server)
				go c.carry(server, client)
			}
		}
	}()
	u.Host = listener.Addr().String()
	return u.String()
}

func (c *cutter) carry(from, to net.Conn) {
	defer from.Close()
	defer to.Close()
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if text := c.at.Load(); err != nil || text != nil && bytes.Contains(buffer[:n], []byte(*text)) && c.at.CompareAndSwap(text, nil) {
			return
		}
		_, _ = to.Write(buffer[:n])
	}
}

func TestCommitIsAppliedOnceWhereverItsConnectionBreaks(t *testing.T) {
	t.Parallel()
	var c cutter
	s := openPostgres(t, c.before(t, testenv.Postgres(t)))
	lease := claim(t, s, submit(t, s, "c")).Lease
	for i, at := range []string{"BEGIN\x00", "UPDATE 1\x00", "the last round trip", "C\x00\x00\x00\x0bCOMMIT\x00"} {
		c.at.Store(&at)
		commit(t, s, lease, run.Change{Events: []event.Draft{event.New("x", "the last round trip")}})
		if c.at.Load() != nil {
			t.Errorf("no connection carried %q", at)
		}
		expect(t, "events after a break at "+strconv.Quote(at), rowsOf(s, "events"), 2+i)
	}
}

func TestCallsWaitOutARestart(t *testing.T) {
	t.Parallel()
	server := testenv.StartPostgres(t)
	database := server.Database(t)
	r := rivals{openPostgres(t, database), openPostgres(t, database)}
	var (
		committed atomic.Int64
		over      atomic.Bool
		working   sync.WaitGroup
	)
	for i, conversation := range []string{"a", "b", "c", "d"} {
		lease := claim(t, r[0], submit(t, r[0], conversation)).Lease
		working.Go(func() {
			for !over.Load() {
				if _, err := r[i%2].Commit(t.Context(), lease, &run.Change{Events: []event.Draft{event.New("x", i)}}); err != nil {
					t.Error(err)
					return
				}
				committed.Add(1)
			}
		})
	}
	until := func(condition func() bool) {
		for !condition() && !t.Failed() {
			time.Sleep(5 * time.Millisecond)
		}
	}
	until(func() bool { return committed.Load() > 20 })
	server.Stop(t)
	until(func() bool { return r[0].Failing() != nil })
	expectError(t, r[0].Failing(), run.ErrUnavailable)
	expectError(t, r[0].send(t.Context(), &write{apply: logged("no run", "never", nil), patience: time.Millisecond}), run.ErrUnavailable)
	server.Start(t)
	over.Store(true)
	working.Wait()
	expect(t, "events", rowsOf(r[1], `events WHERE type = 'x'`), int(committed.Load()))
	expect(t, "head", got(r[0].Head(t.Context())), 4+committed.Load())

	var heard atomic.Bool
	defer r[1].Listen("topic", func(payload string) { heard.Store(payload == "a \x00") })()
	until(func() bool {
		must(t, r[0].Broadcast(t.Context(), "topic", "a \x00"))
		return heard.Load() && r[0].Failing() == nil
	})
}

func TestStoppedNodeHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	database := testenv.Postgres(t)
	r := rivals{openPostgres(t, database), openPostgres(t, database)}
	idle, active := claim(t, r[0], submit(t, r[0], "idle")), claim(t, r[0], submit(t, r[0], "active"))

	// One stops between two round trips.
	stopped, resume := make(chan struct{}), make(chan struct{})
	stop := sync.OnceFunc(func() {
		close(stopped)
		<-resume
	})
	resumed := make(chan error)
	go func() {
		resumed <- r[0].send(t.Context(), &write{locks: []lock{ofRun(idle.Run.ID)}, patience: time.Minute, apply: logged(idle.Run.ID, "late", func(*tx) error {
			stop()
			return nil
		})})
	}()
	<-stopped
	// One stops inside a round trip, with the counter locked.
	conn := got(pgconn.Connect(t.Context(), database))
	defer conn.Close(context.Background())
	half := conn.StartPipeline(t.Context())
	for _, statement := range []string{`BEGIN`, shareAll, `UPDATE event_counter SET head = head + 1`} {
		half.SendQueryParams(statement, nil, nil, nil, nil)
	}
	half.SendFlushRequest()
	must(t, half.Flush())
	for range 3 {
		must(t, errOf(got(half.GetResults()).(*pgconn.ResultReader).Close()))
	}

	r.race(t, 2, nil, func(i int, _ *Store) error {
		return errOf(r[1].Commit(t.Context(), []run.Claim{idle, active}[i].Lease, &run.Change{Events: []event.Draft{event.New("x", i)}}))
	})
	close(resume)
	must(t, <-resumed)
	expectTypes(t, r[1], event.RunQueued, event.RunQueued, "x", "x", "late")
}
