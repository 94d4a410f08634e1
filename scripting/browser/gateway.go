package browser

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"foundry/scripting/internal/proxy"
)

const (
	connectTimeout = 30 * time.Second
	keptFailures   = 64
	// nowhere is where the browser is told that its maker's account service is.
	nowhere = "foundry.invalid"
)

// gateway is the proxy that is the browser's only way out. It sits below the pages, so redirects,
// scripts, workers and websockets all come through it.
type gateway struct {
	config      Config
	upstream    *url.URL // nil for none
	listener    net.Listener
	tunnels     *proxy.Listener
	server      *http.Server
	transport   *http.Transport
	forwarder   *proxy.Proxy
	certificate certificate
	cancel      context.CancelFunc

	mu       sync.Mutex
	failures []failure // the latest
}

// failure is why a request or a tunnel got no answer. The browser is told
// nothing, so that a page cannot learn the grants.
type failure struct {
	at       time.Time
	hostPort string
	path     string // "" for a tunnel
	err      error
}

func startGateway(config Config) (_ *gateway, err error) {
	p := &gateway{config: config}
	if p.upstream, err = parseUpstream(config.Proxy); err != nil {
		return nil, err
	}
	if p.certificate, err = newCertificate(); err != nil {
		return nil, err
	}
	if p.listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return nil, fmt.Errorf("starting the browser's proxy: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	p.cancel = cancel
	p.tunnels = proxy.NewListener(ctx)
	p.transport = &http.Transport{
		Proxy: p.plainUpstream, DialContext: p.dialForTransport, TLSClientConfig: new(tls.Config), TLSHandshakeTimeout: connectTimeout,
		ForceAttemptHTTP2: true, DisableCompression: true, MaxIdleConnsPerHost: 8, IdleConnTimeout: time.Minute,
	}
	p.forwarder = &proxy.Proxy{
		Check: config.Check, Tunnel: config.Tunnel, Transport: p.transport, Dial: p.dial, Intercept: p.intercept, Fail: p.fail,
	}
	p.server = &http.Server{
		Handler: p, ErrorLog: proxy.Quiet, ReadHeaderTimeout: time.Minute, ConnContext: withTunnel,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	go func() { _ = p.server.Serve(p.listener) }()
	go func() { _ = p.server.Serve(p.tunnels) }()
	return p, nil
}

// flags leave the browser no other way to the network.
func (p *gateway) flags() []string {
	return []string{
		"--proxy-server=http://" + p.listener.Addr().String(),
		"--proxy-bypass-list=<-loopback>",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--disable-quic", "--gaia-url=https://" + nowhere,
		"--webrtc-ip-handling-policy=disable_non_proxied_udp", "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
		"--ignore-certificate-errors-spki-list=" + p.certificate.pin,
	}
}

func (p *gateway) close() {
	p.cancel()
	_ = p.server.Close()
	_ = p.listener.Close()
	p.transport.CloseIdleConnections()
}

func (p *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if via, ok := r.Context().Value(tunnelKey{}).(*tunnel); ok {
		// The request goes where the tunnel was to go, whatever it says itself.
		r.URL.Scheme, r.URL.Host = via.scheme, via.hostPort
	}
	if isHousekeeping(r) {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	p.forwarder.ServeHTTP(w, r)
}

// isHousekeeping reports whether the browser makes a request for itself, and
// not for a page. No flag stops them all, and nobody should be asked to grant them.
func isHousekeeping(r *http.Request) bool {
	return r.URL.Hostname() == nowhere ||
		r.Header.Get("Sec-Fetch-Site") == "none" && r.Header.Get("Sec-Fetch-Mode") == "no-cors" && r.Header.Get("Sec-Fetch-Dest") == "empty"
}

// fail answers with no body, which the browser takes for a failure to load.
func (p *gateway) fail(w http.ResponseWriter, r *http.Request, status int, err error) {
	if !errors.Is(err, context.Canceled) {
		p.mu.Lock()
		p.failures = append(p.failures[max(0, len(p.failures)+1-keptFailures):], failure{time.Now(), hostPortOf(r.URL), r.URL.Path, err})
		p.mu.Unlock()
	}
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
}

// explain returns why a URL failed to load, if the proxy has failed it since a time.
func (p *gateway) explain(address string, since time.Time) error {
	u, err := url.Parse(address)
	if p == nil || err != nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, f := range slices.Backward(p.failures) {
		if !f.at.Before(since) && f.hostPort == hostPortOf(u) && (f.path == "" || f.path == u.Path) {
			return f.err
		}
	}
	return nil
}

func hostPortOf(u *url.URL) string {
	port := u.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443", "socks5": "1080"}[u.Scheme]
	}
	return net.JoinHostPort(strings.ToLower(u.Hostname()), port)
}
