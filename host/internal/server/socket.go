package server

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/gorilla/websocket"

	"foundry/host/internal/event"
)

// closeCodeBase is added to an HTTP status to make a websocket's close code.
const closeCodeBase = 4000

type socketSink struct{ conn *websocket.Conn }

func (s socketSink) send(entries []*event.Entry) error {
	return s.conn.NetConn().(*batchConn).together(func() error {
		for _, e := range entries {
			_ = s.conn.SetWriteDeadline(time.Now().Add(writeTimeout))
			if err := s.conn.WriteMessage(websocket.TextMessage, e.JSON()); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s socketSink) ping() error {
	return s.conn.WriteControl(websocket.PingMessage, nil, time.Now().Add(writeTimeout))
}

// socket upgrades a request, and closes the connection with a code for how serve ended.
func (s *Server) socket(w http.ResponseWriter, r *http.Request, serve func(context.Context, eventSink) error) {
	if !s.enterStream() {
		s.writeError(w, r, errShuttingDown)
		return
	}
	defer s.streams.Done()
	upgrader := websocket.Upgrader{
		CheckOrigin: func(*http.Request) bool { return true }, // checkOrigin has
		Error: func(w http.ResponseWriter, _ *http.Request, status int, reason error) {
			s.writeError(w, r, fail(status, "%v", reason))
		},
	}
	conn, err := upgrader.Upgrade(batchHijacker{w}, r, nil)
	if err != nil {
		return
	}
	defer conn.Close()
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
	defer cancel()
	// A client has nothing to say, but reading answers its pings and notices it go.
	go func() {
		defer cancel()
		conn.SetReadLimit(1 << 10)
		for {
			if _, _, err := conn.ReadMessage(); err != nil {
				return
			}
		}
	}()
	defer context.AfterFunc(s.closed, func() {
		time.AfterFunc(time.Second, func() { _ = conn.Close() }) // frees a write to a reader that is stuck
	})()

	err = serve(ctx, socketSink{conn})
	code, reason := websocket.CloseGoingAway, ""
	if _, gone := errors.AsType[net.Error](err); !gone && ctx.Err() == nil && !errors.Is(err, errShuttingDown) {
		failure := s.classify(ctx, err)
		code, reason = closeCodeBase+failure.status, failure.Detail.Code
	}
	_ = conn.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(code, reason), time.Now().Add(time.Second))
}
