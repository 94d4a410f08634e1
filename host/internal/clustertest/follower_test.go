//go:build unix

package clustertest

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"foundry/host/internal/rig"
	"foundry/sdk/api"
)

// follower reads the event stream over websockets, and takes its cursor from node to node.
type follower struct {
	cursor atomic.Int64
	stop   func()
	// got holds the sequences as they came. It and heardFrom may be read after stop.
	got       []int64
	heardFrom map[*rig.Server]bool
}

// follow stays with each node for a time. Hear may be nil.
func follow(t testing.TB, next func() *rig.Server, stay time.Duration, category string, hear func(api.Event)) *follower {
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	f := &follower{heardFrom: map[*rig.Server]bool{}, stop: func() { cancel(); <-stopped }}
	t.Cleanup(f.stop)
	go func() {
		defer close(stopped)
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			if err := f.visit(ctx, next(), stay, category, hear); websocket.IsCloseError(err, 4401, 4410, 4422) {
				t.Errorf("the stream after %d was closed with %v", f.cursor.Load(), err)
				return
			}
		}
	}()
	return f
}

func (f *follower) visit(ctx context.Context, node *rig.Server, stay time.Duration, category string, hear func(api.Event)) error {
	url := fmt.Sprintf("ws://%s/api/events?after=%d&category=%s", node.Addr, f.cursor.Load(), category)
	dialer := websocket.Dialer{HandshakeTimeout: 2 * time.Second}
	conn, res, err := dialer.Dial(url, http.Header{"Authorization": {"Bearer " + node.Token}})
	if err != nil {
		return err
	}
	defer res.Body.Close()
	ctx, leave := context.WithTimeout(ctx, stay)
	defer leave()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	for {
		var e api.Event
		if err := conn.ReadJSON(&e); err != nil {
			return err
		}
		f.got, f.heardFrom[node] = append(f.got, e.Sequence), true
		if f.cursor.Store(e.Sequence); hear != nil {
			hear(e)
		}
	}
}
