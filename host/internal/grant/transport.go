package grant

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"time"
)

const (
	connectTimeout = 30 * time.Second // for all addresses and the TLS handshake
	attemptTimeout = 3 * time.Second  // for an address that is not the last
)

// route is what one request was checked to connect to.
type route struct {
	host  host
	port  uint16
	addrs []netip.Addr
}

type routeKey struct{}

// poolName stands for the route in the URL that the transport sees. The
// transport pools connections by that URL's host, so a request can reuse only
// a connection made for the same name to an address that it was checked for.
func (r route) poolName() string {
	sorted := slices.SortedFunc(slices.Values(r.addrs), netip.Addr.Compare)
	sum := sha256.Sum256(fmt.Append(nil, r.host, sorted))
	return fmt.Sprintf("%x.invalid:%d", sum[:24], r.port)
}

// newTransport returns a transport that has no proxy and never resolves a name.
func (n *Network) newTransport() *http.Transport {
	return &http.Transport{
		DialContext:            func(ctx context.Context, _, _ string) (net.Conn, error) { return n.connect(ctx, false) },
		DialTLSContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return n.connect(ctx, true) },
		ForceAttemptHTTP2:      true,
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxResponseHeaderBytes,
		MaxIdleConns:           64,
		MaxIdleConnsPerHost:    16,
		IdleConnTimeout:        time.Minute,
	}
}

func (n *Network) roundTrip(ctx context.Context, r request, addrs []netip.Addr) (*http.Response, error) {
	via := route{host: r.host, port: r.port, addrs: addrs}
	req := &http.Request{Method: r.method, URL: r.url(), Header: r.header.Clone()}
	req.Host, req.URL.Host = req.URL.Host, via.poolName()
	if req.Header.Get("Range") == "" {
		req.Header.Set("Accept-Encoding", "gzip")
	}
	if len(req.Header["User-Agent"]) == 0 {
		req.Header.Set("User-Agent", "Foundry")
	}
	if len(r.body) > 0 {
		open := func() io.ReadCloser { return io.NopCloser(bytes.NewReader(r.body)) }
		req.Body, req.ContentLength = open(), int64(len(r.body))
		req.GetBody = func() (io.ReadCloser, error) { return open(), nil }
	}
	return n.transport.RoundTrip(req.WithContext(context.WithValue(ctx, routeKey{}, via)))
}

func (n *Network) connect(ctx context.Context, secure bool) (net.Conn, error) {
	via, ok := ctx.Value(routeKey{}).(route)
	if !ok {
		return nil, errors.New("no address was checked for this connection")
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := n.dialAny(ctx, via)
	if err != nil || !secure {
		return conn, err
	}
	config := &tls.Config{ServerName: via.host.name, RootCAs: n.roots, NextProtos: []string{"h2", "http/1.1"}}
	if via.host.addr.IsValid() {
		config.ServerName = via.host.addr.String()
	}
	secured := tls.Client(conn, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return secured, nil
}

// dialAny tries the route's addresses in order, and reports the first failure.
func (n *Network) dialAny(ctx context.Context, via route) (net.Conn, error) {
	var first error
	for i, addr := range via.addrs {
		timeout := attemptTimeout
		if i == len(via.addrs)-1 {
			timeout = connectTimeout
		}
		conn, err := n.dial(ctx, netip.AddrPortFrom(addr, via.port), timeout)
		if err == nil {
			return conn, nil
		}
		if first == nil {
			first = err
		}
	}
	return nil, first
}

func (n *Network) dial(ctx context.Context, addr netip.AddrPort, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if n.Dial != nil {
		return n.Dial(ctx, addr)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", addr.String())
}
