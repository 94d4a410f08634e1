package browser

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	socks "golang.org/x/net/proxy"

	"foundry/scripting/internal/proxy"
)

// parseUpstream does not quote the URL in its error, since it may hold a password.
func parseUpstream(text string) (*url.URL, error) {
	if text == "" {
		return nil, nil
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" && u.Scheme != "socks5" {
		return nil, errors.New("the browser's proxy must be a URL such as http://USER:PASSWORD@HOST:PORT; https and socks5 work too")
	}
	return u, nil
}

// direct reports whether a host is reached without the upstream proxy, to which
// loopback would mean another machine.
func (p *gateway) direct(hostPort string) bool {
	host, _, _ := net.SplitHostPort(hostPort)
	addr, _ := netip.ParseAddr(host)
	return p.upstream == nil || addr.Unmap().IsLoopback() || addr.IsUnspecified() || strings.HasSuffix("."+strings.TrimSuffix(host, "."), ".localhost")
}

// plainUpstream has the transport hand plain HTTP to an upstream proxy as it is,
// since many allow CONNECT to port 443 only. All else goes through dial.
func (p *gateway) plainUpstream(r *http.Request) (*url.URL, error) {
	if p.direct(hostPortOf(r.URL)) || r.URL.Scheme != "http" || p.upstream.Scheme == "socks5" || r.Header.Get("Upgrade") != "" {
		return nil, nil
	}
	return p.upstream, nil
}

func (p *gateway) dialForTransport(ctx context.Context, network, hostPort string) (net.Conn, error) {
	if p.upstream != nil && hostPort == hostPortOf(p.upstream) {
		return (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, network, hostPort)
	}
	return p.dial(ctx, hostPort)
}

// dial connects to a host that has been allowed.
func (p *gateway) dial(ctx context.Context, hostPort string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if p.direct(hostPort) {
		return p.config.Dial(ctx, hostPort)
	}
	through := p.dialConnect
	if p.upstream.Scheme == "socks5" {
		through = p.dialSOCKS
	}
	conn, err := through(ctx, hostPort)
	if err != nil {
		return nil, fmt.Errorf("the proxy at %s: %w", p.upstream.Host, err)
	}
	return conn, nil
}

func (p *gateway) dialSOCKS(ctx context.Context, hostPort string) (net.Conn, error) {
	dialer, err := socks.FromURL(p.upstream, socks.Direct)
	if err != nil {
		return nil, err
	}
	return dialer.(socks.ContextDialer).DialContext(ctx, "tcp", hostPort)
}

func (p *gateway) dialConnect(ctx context.Context, hostPort string) (net.Conn, error) {
	dial := new(net.Dialer).DialContext
	if p.upstream.Scheme == "https" {
		dial = new(tls.Dialer).DialContext
	}
	conn, err := dial(ctx, "tcp", hostPortOf(p.upstream))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: hostPort}, Host: hostPort, Header: http.Header{}}
	if user := p.upstream.User; user != nil {
		password, _ := user.Password()
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	reader := bufio.NewReader(conn)
	var resp *http.Response
	if err = req.Write(conn); err == nil {
		resp, err = http.ReadResponse(reader, req) //nolint:bodyclose // the body is the tunnel
	}
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("it answered %s", resp.Status)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &proxy.Conn{Conn: conn, Ahead: reader}, nil
}
