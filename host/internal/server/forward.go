package server

import (
	"context"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	"foundry/host/internal/store"
)

// forwardedHeader marks a request that a node has passed on. No node passes it on again.
const forwardedHeader = "Foundry-Forwarded"

// forwardTimeout bounds a request to another node, which may wait for a frame.
const forwardTimeout = framePatience + 5*time.Second

// peerTransport goes straight to a node, and never through a proxy of the environment.
var peerTransport = &http.Transport{
	DialContext: (&net.Dialer{Timeout: 3 * time.Second}).DialContext, TLSHandshakeTimeout: 3 * time.Second,
	MaxIdleConnsPerHost: 8, IdleConnTimeout: 30 * time.Second, ForceAttemptHTTP2: true,
}

// forward lets another node answer a request. It has the caller's own credentials, which
// that node checks again, so nodes need no secret of their own.
func (s *Server) forward(w http.ResponseWriter, r *http.Request, to store.Node) (err error) {
	unreachable := func(cause error) error {
		s.log(r.Context()).Warn("cannot pass a request on", "to", to.ID, "address", to.Address, "error", cause)
		return fail(http.StatusBadGateway, "the browser is on node %s, which does not answer at the address that it advertises; try again, or check that node's --advertise", to.ID)
	}
	address, err := url.Parse(to.Address)
	if err != nil {
		return unreachable(err)
	}
	ctx, cancel := context.WithTimeout(r.Context(), forwardTimeout)
	defer cancel()
	defer context.AfterFunc(s.closed, cancel)()
	proxy := httputil.ReverseProxy{
		Transport: peerTransport,
		Rewrite: func(p *httputil.ProxyRequest) {
			// Host stays, since it is a name that the config allows. Origin has been checked here.
			out := p.Out
			out.URL.Scheme, out.URL.Host = address.Scheme, address.Host
			out.URL.Path, out.URL.RawPath = s.Config.Server.BasePath+r.URL.Path, ""
			out.Header.Del("Origin")
			out.Header.Set(forwardedHeader, s.Node)
			out.Header.Set(requestIDHeader, w.Header().Get(requestIDHeader))
		},
		ModifyResponse: func(res *http.Response) error {
			for name := range w.Header() {
				res.Header.Del(name) // or it would be sent twice
			}
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, cause error) {
			if s.closed.Err() != nil {
				err = errShuttingDown
			} else if r.Context().Err() == nil {
				err = unreachable(cause)
			}
		},
	}
	proxy.ServeHTTP(w, r.WithContext(ctx))
	return err
}
