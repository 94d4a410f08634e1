package guest

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"
)

// relay holds the ports at which the sandbox reaches the host.
type relay map[int]chan *net.TCPConn

func newRelay(ports []int) (relay, error) {
	r := relay{}
	for _, port := range ports {
		listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
		if err != nil {
			return nil, fmt.Errorf("relaying port %d: %w", port, err)
		}
		accepted := make(chan *net.TCPConn)
		r[port] = accepted
		go func() {
			for {
				if conn, err := listener.AcceptTCP(); err == nil {
					accepted <- conn
				} else {
					time.Sleep(pollInterval)
				}
			}
		}()
	}
	return r, nil
}

func (rl relay) accept(w http.ResponseWriter, r *http.Request) {
	select {
	case conn := <-rl[number(r)]:
		tunnel(w, r, conn)
	case <-r.Context().Done():
	}
}

func listening(w http.ResponseWriter, r *http.Request) {
	if conn := connect(w, r); conn != nil {
		conn.Close()
	}
}

func dial(w http.ResponseWriter, r *http.Request) {
	if conn := connect(w, r); conn != nil {
		tunnel(w, r, conn)
	}
}

// connect tries both loopback addresses, since a server on "localhost" may have
// chosen either. It answers the request if it fails.
func connect(w http.ResponseWriter, r *http.Request) *net.TCPConn {
	for _, host := range []string{"127.0.0.1", "::1"} {
		if conn, err := new(net.Dialer).DialContext(r.Context(), "tcp", net.JoinHostPort(host, strconv.Itoa(number(r)))); err == nil {
			return conn.(*net.TCPConn)
		}
	}
	http.Error(w, fmt.Sprintf("nothing listens on port %d", number(r)), http.StatusBadGateway)
	return nil
}

// tunnel sends the request's body to conn, and what conn sends as the response.
func tunnel(w http.ResponseWriter, r *http.Request, conn *net.TCPConn) {
	defer conn.Close()
	go func() {
		_, _ = io.Copy(conn, r.Body)
		_ = conn.CloseWrite()
	}()
	go func() {
		<-r.Context().Done()
		conn.Close()
	}()
	w.(http.Flusher).Flush()
	_, _ = io.Copy(flushWriter{w}, conn)
}

type flushWriter struct{ http.ResponseWriter }

func (w flushWriter) Write(b []byte) (int, error) {
	defer w.ResponseWriter.(http.Flusher).Flush()
	return w.ResponseWriter.Write(b)
}
