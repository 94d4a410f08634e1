package guest

import (
	"errors"
	"net"
	"net/http"
	"os"
	"time"
)

// Pipe is a connection made of two pipes.
type Pipe struct{ In, Out *os.File }

func (p Pipe) Read(b []byte) (int, error)  { return p.In.Read(b) }
func (p Pipe) Write(b []byte) (int, error) { return p.Out.Write(b) }

// Close closes both pipes.
func (p Pipe) Close() error { return errors.Join(p.Out.Close(), p.In.Close()) }

// LocalAddr returns a stand-in.
func (Pipe) LocalAddr() net.Addr { return &net.UnixAddr{Net: "pipe"} }

// RemoteAddr returns a stand-in.
func (Pipe) RemoteAddr() net.Addr { return &net.UnixAddr{Net: "pipe"} }

// SetDeadline does nothing: neither end sets a time-out on the connection.
func (Pipe) SetDeadline(time.Time) error { return nil }

// SetReadDeadline does nothing.
func (Pipe) SetReadDeadline(time.Time) error { return nil }

// SetWriteDeadline does nothing.
func (Pipe) SetWriteDeadline(time.Time) error { return nil }

// Protocol returns the settings that both ends speak with. A stream's window is far
// smaller than the connection's, so that stalled tunnels do not hold up the rest.
func Protocol() (*http.Protocols, *http.HTTP2Config) {
	protocols := new(http.Protocols)
	protocols.SetUnencryptedHTTP2(true)
	return protocols, &http.HTTP2Config{
		MaxConcurrentStreams:          4 * MaxTunnels,
		MaxReceiveBufferPerStream:     64 << 10,
		MaxReceiveBufferPerConnection: 4<<20 - 1,
	}
}
