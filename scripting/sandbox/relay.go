package sandbox

import (
	"io"
	"net"
	"time"

	"foundry/scripting/sandbox/internal/guest"
)

// relayIn joins each connection that a listener accepts to a port of the sandbox.
func (s *Sandbox) relayIn(listener net.Listener, port int) {
	for s.take(s.inbound) {
		conn, err := listener.Accept()
		if err != nil {
			<-s.inbound
			return
		}
		go func() {
			defer func() { <-s.inbound }()
			defer conn.Close()
			if answer, err := s.open(s.life, guest.RouteDial, port, sender{conn}); err == nil {
				defer answer.Close()
				_, _ = io.Copy(conn, answer)
			}
		}()
	}
}

// relayOut hands serve each connection that is made to a port inside the sandbox.
func (s *Sandbox) relayOut(port int, serve func(net.Conn)) {
	for s.take(s.outbound) {
		near, far := net.Pipe()
		answer, err := s.open(s.life, guest.RouteAccept, port, sender{near})
		if err != nil {
			return
		}
		go serve(far)
		go func() {
			defer func() { <-s.outbound }()
			defer near.Close()
			defer answer.Close()
			_, _ = io.Copy(near, answer)
		}()
	}
}

// take waits for room for another connection, and reports whether the sandbox still runs.
func (s *Sandbox) take(tokens chan struct{}) bool {
	select {
	case tokens <- struct{}{}:
		return true
	case <-s.life.Done():
		return false
	}
}

// sender is a connection as a request's body. Closing it stops the reading alone,
// since the response may still have to be written.
type sender struct{ net.Conn }

func (c sender) Close() error { return c.SetReadDeadline(time.Now()) }
