package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"

	"foundry/scripting/internal/proxy"
	"foundry/scripting/sandbox/internal/guest"
)

const maxHostPorts = 32

// Network decides what a sandbox reaches. Its commands have only a loopback of their
// own, and an HTTP proxy on it that their environment names. A request that is refused
// gets status 403 and the error's text. The zero Network refuses all.
type Network struct {
	// Check decides a request that the proxy can read, as one for an http URL is.
	Check func(ctx context.Context, method, url string) error
	// Tunnel decides a connection that it cannot read, as one for an https URL is.
	Tunnel func(ctx context.Context, hostPort string) error
	// Dial connects to what either has allowed. If it is nil, the system does.
	Dial func(ctx context.Context, hostPort string) (net.Conn, error)
	// HostPorts are up to 32 ports of the host's loopback that answer on the sandbox's
	// too, since programs send nothing for localhost to a proxy. Tunnel decides each
	// connection, as one to 127.0.0.1. A port below 1024 is left out.
	HostPorts []int
}

// relayed returns the ports inside the sandbox that lead out of it.
func (n Network) relayed() []int {
	ports := slices.DeleteFunc(append([]int{guest.ProxyPort}, n.HostPorts...), func(port int) bool { return port < 1024 || port > 65535 })
	slices.Sort(ports)
	return slices.Compact(ports)
}

func (n Network) complete() (Network, error) {
	errNothing := errors.New("the sandbox may reach no host")
	if n.Check == nil {
		n.Check = func(context.Context, string, string) error { return errNothing }
	}
	if n.Tunnel == nil {
		n.Tunnel = func(context.Context, string) error { return errNothing }
	}
	if n.Dial == nil {
		n.Dial = func(ctx context.Context, hostPort string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", hostPort)
		}
	}
	if len(n.HostPorts) > maxHostPorts {
		return n, fmt.Errorf("a sandbox can be granted %d ports of this machine, not %d", maxHostPorts, len(n.HostPorts))
	}
	return n, nil
}

func proxyEnv() map[string]string {
	address, local := fmt.Sprintf("http://127.0.0.1:%d", guest.ProxyPort), "localhost,127.0.0.1,::1,0.0.0.0"
	return map[string]string{
		"HTTP_PROXY": address, "HTTPS_PROXY": address, "NO_PROXY": local,
		"http_proxy": address, "https_proxy": address, "no_proxy": local,
		"NODE_USE_ENV_PROXY": "1",
	}
}

// serveNetwork serves the connections that leave the sandbox, for as long as it runs.
func (s *Sandbox) serveNetwork() {
	n := s.opts.Network
	transport := &http.Transport{
		DialContext:        func(ctx context.Context, _, hostPort string) (net.Conn, error) { return n.Dial(ctx, hostPort) },
		DisableCompression: true, MaxIdleConns: 32, IdleConnTimeout: time.Minute,
	}
	server := &http.Server{
		Handler: &proxy.Proxy{
			Check: n.Check, Transport: transport, Tunnel: n.Tunnel, Dial: n.Dial,
			Fail: func(w http.ResponseWriter, _ *http.Request, status int, err error) {
				http.Error(w, err.Error(), status)
			},
		},
		ErrorLog: proxy.Quiet, MaxHeaderBytes: 64 << 10, ReadHeaderTimeout: time.Minute, IdleTimeout: time.Minute,
		BaseContext: func(net.Listener) context.Context { return s.life },
	}
	listener := proxy.NewListener(s.life)
	go func() {
		_ = server.Serve(listener)
		_ = server.Close()
		transport.CloseIdleConnections()
	}()
	for _, port := range n.relayed() {
		if port == guest.ProxyPort {
			go s.relayOut(port, listener.Hand)
			continue
		}
		go s.relayOut(port, func(near net.Conn) {
			defer near.Close()
			hostPort := fmt.Sprintf("127.0.0.1:%d", port)
			if n.Tunnel(s.life, hostPort) != nil {
				return
			}
			if far, err := n.Dial(s.life, hostPort); err == nil {
				proxy.Join(s.life, near, far)
			}
		})
	}
}
