package server

import (
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"foundry/host/internal/access"
	"foundry/host/internal/run"
)

// noteAddress keeps plugins from an address at which an embedding program serves this handler.
func (s *Server) noteAddress(r *http.Request) {
	if local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr); ok {
		s.Listening(local.AddrPort())
	}
}

// checkHost refuses a name that is not ours, by which a web page could rebind DNS to this server.
func (s *Server) checkHost(r *http.Request) error {
	name := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	addr, err := netip.ParseAddr(name)
	is := func(allowed string) bool { return strings.EqualFold((&url.URL{Host: allowed}).Hostname(), name) }
	if name == "localhost" || err == nil && (addr.IsLoopback() || s.opts.Remote) ||
		name != "" && (is(s.publicURL().Host) || slices.ContainsFunc(s.Config.Server.AllowedHosts, is)) {
		return nil
	}
	return fail(http.StatusForbidden, "the host %.80q is not allowed; set public_url or allowed_hosts under [server]", name)
}

func (s *Server) publicURL() *url.URL {
	u, _ := url.Parse(s.Config.Server.PublicURL) // the config has checked it
	return u
}

// checkOrigin refuses pages of other origins, and answers the preflights of allowed ones.
func (s *Server) checkOrigin(w http.ResponseWriter, r *http.Request) (preflight bool, err error) {
	w.Header().Add("Vary", "Origin")
	if _, given := r.Header["Origin"]; !given {
		return false, nil
	}
	origin, public := r.Header.Get("Origin"), s.publicURL()
	is := func(allowed string) bool { return strings.EqualFold(allowed, origin) }
	own := "http://" + r.Host
	switch {
	case r.TLS != nil:
		own = "https://" + r.Host
	case strings.EqualFold(r.Host, public.Host):
		own = public.Scheme + "://" + r.Host // a proxy has ended TLS
	}
	switch {
	case is(own) || public.Host != "" && is(public.Scheme+"://"+public.Host):
		return false, nil
	case !slices.ContainsFunc(s.Config.Server.AllowedOrigins, is):
		return false, fail(http.StatusForbidden, "the origin %.80q is not allowed; add it to allowed_origins under [server]", origin)
	}
	header := w.Header()
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Expose-Headers", "Retry-After, X-Conversation-Id, X-Run-Id, X-Request-Id")
	if r.Method != http.MethodOptions {
		return false, nil
	}
	header.Set("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE")
	header.Set("Access-Control-Allow-Headers", "Authorization, *")
	header.Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
	return true, nil
}

// authenticate finds the caller. There is no cookie, since cookies ignore ports.
func (s *Server) authenticate(r *http.Request, rt route) (access.Caller, error) {
	if ticket := r.URL.Query().Get("ticket"); rt.ticket && ticket != "" {
		return s.tokens.Redeem(r.Context(), ticket)
	}
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	err := error(fail(http.StatusUnauthorized, "send a token as Authorization: Bearer TOKEN; the server prints its first when it starts"))
	if secret = strings.TrimSpace(secret); strings.EqualFold(scheme, "Bearer") && secret != "" {
		if s.isRoot(secret) {
			return access.Caller{Name: access.RootName, Roles: []access.Role{access.Admin}}, nil
		}
		var caller access.Caller
		if caller, err = s.tokens.Check(r.Context(), secret); !errors.Is(err, access.ErrUnknownToken) {
			return caller, err
		}
	}
	switch {
	case s.opts.Authorize != nil:
		caller, err := s.opts.Authorize(r)
		if err != nil {
			return caller, fail(http.StatusUnauthorized, "%v", err)
		}
		return caller, nil
	case s.Config.Server.NoAuth && !strings.HasPrefix(secret, access.Prefix):
		return access.Caller{Name: access.AnonymousName, Roles: []access.Role{access.Admin}}, nil
	default:
		return access.Caller{}, err
	}
}

func (s *Server) isRoot(secret string) bool {
	if s.opts.RootHash != "" {
		return run.Hash([]byte(secret)) == s.opts.RootHash
	}
	return subtle.ConstantTimeCompare([]byte(secret), []byte(s.opts.RootToken)) == 1
}
