package grant

import (
	"context"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"

	"foundry/sdk/api"
)

// The limits of a request hold before and after its secrets are put in, and
// that of a response before and after it is decompressed.
const (
	maxURLBytes            = 16 << 10
	maxHeaderBytes         = 64 << 10
	maxRequestBytes        = 16 << 20
	maxResponseHeaderBytes = 256 << 10
	maxResponseBytes       = 16 << 20
	maxRedirects           = 10
	maxAddresses           = 16 // tried for one name
)

// Network makes one plugin's HTTP requests. It is safe for concurrent use, and
// must not be changed or copied after its first use.
type Network struct {
	Rules []Rule
	// Ask marks the requests, among those that Rules allow, that a person must approve.
	Ask     []Rule
	Secrets []Secret
	// Scrubber holds every secret and model key of the process. It and Secrets
	// are scrubbed from a response's body, headers and URL, and from errors.
	Scrubber *Scrubber
	// Forbidden reports Foundry's own listeners, which no rule can grant. It is
	// asked on every request, about addresses with no IPv4 mapping. It may be nil.
	Forbidden func(netip.AddrPort) bool
	// Resolve looks up a granted name. If it is nil, the system does.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	// Dial connects to a checked address. If it is nil, the system does.
	Dial func(ctx context.Context, addr netip.AddrPort) (net.Conn, error)
	// StandIn, if set, answers each hop that is granted. Nothing is then looked up or dialled.
	StandIn StandIn

	roots *x509.CertPool // nil for the system's

	once      sync.Once
	scrubber  *Scrubber
	transport *http.Transport
}

func (n *Network) prepare() {
	n.scrubber = n.Scrubber.with(withBasicForms(n.Secrets), 1)
	n.transport = n.newTransport()
}

// Gate lets the caller of [Network.Do] see each hop, and stop it with an error.
// Neither function is shown a secret's value.
type Gate struct {
	// Approve is called for a hop that matches Ask, before anything is sent or
	// looked up. If it is nil, such a hop is refused.
	Approve func(api.HTTPRequest) error
	// Sending, if set, is called once a hop has passed every check.
	Sending func(method, target string) error
}

// Do makes a request and follows its redirects, checking each hop. The error
// for anything that is not granted is a [*Refusal]. Only ctx limits the time
// that a server may take to answer. Do leaves req as it is.
func (n *Network) Do(ctx context.Context, req api.HTTPRequest, gate Gate) (api.HTTPResponse, error) {
	n.once.Do(n.prepare)
	resp, err := n.follow(ctx, req, gate)
	if err != nil {
		return api.HTTPResponse{}, n.scrubError(err)
	}
	return resp, nil
}

// Close closes the idle connections. Requests in flight end with their contexts.
func (n *Network) Close() {
	n.once.Do(n.prepare)
	n.transport.CloseIdleConnections()
}

func (n *Network) follow(ctx context.Context, req api.HTTPRequest, gate Gate) (api.HTTPResponse, error) {
	r, err := newRequest(req, len(n.Secrets) > 0)
	if err != nil {
		return api.HTTPResponse{}, err
	}
	for range maxRedirects + 1 {
		resp, err := n.send(ctx, r, gate)
		if err != nil {
			return api.HTTPResponse{}, err
		}
		if req.ManualRedirects || !isRedirect(resp) {
			defer resp.Body.Close()
			return n.readResponse(r, resp)
		}
		resp.Body.Close()
		if r, err = n.redirect(r, resp); err != nil {
			return api.HTTPResponse{}, err
		}
	}
	return api.HTTPResponse{}, fmt.Errorf("gave up after %d redirects, the last to %s", maxRedirects, r.hostPort())
}

// send checks one hop and makes it. What can be refused without a DNS lookup is
// refused first, since a lookup is itself a message to the outside.
func (n *Network) send(ctx context.Context, r request, gate Gate) (*http.Response, error) {
	if err := n.checkRules(r.target); err != nil {
		return nil, err
	}
	filled, secrets, err := fillSecrets(r, n.Secrets)
	if err != nil {
		return nil, err
	}
	for _, secret := range secrets {
		if err := secret.checkHost(r.target); err != nil {
			return nil, err
		}
	}
	if err := n.approve(r, gate); err != nil {
		return nil, err
	}
	if n.StandIn != nil {
		return n.StandIn.answer(r)
	}
	addrs, err := n.checkedAddresses(ctx, r.target)
	if err != nil {
		return nil, err
	}
	if !r.secure && slices.ContainsFunc(addrs, func(a netip.Addr) bool { return !isNearby(a) }) {
		for _, secret := range secrets {
			if err := secret.checkCleartext(r.target); err != nil {
				return nil, err
			}
		}
	}
	if gate.Sending != nil {
		if err := gate.Sending(r.method, n.scrubber.String(r.hostPort()+r.path)); err != nil {
			return nil, err
		}
	}
	resp, err := n.roundTrip(ctx, filled, addrs)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", r.method, r.hostPort(), err)
	}
	return resp, nil
}

// approve asks about a hop that matches Ask. A path that no rule could match
// might lead to one that does, so it is asked about too.
func (n *Network) approve(r request, gate Gate) error {
	doubtful := func(rule Rule) bool { return !r.plainPath && rule.reaches(r.target) }
	if !anyAllows(n.Ask, r.target) && !slices.ContainsFunc(n.Ask, doubtful) {
		return nil
	}
	if gate.Approve == nil {
		return &Refusal{Kind: KindNet, Target: r.hostPort(), Reason: "which needs approval"}
	}
	address := "http://" + r.hostPort() + r.path
	if r.secure {
		address = "https://" + r.hostPort() + r.path
	}
	if r.query != "" {
		address += "?" + r.query
	}
	return gate.Approve(api.HTTPRequest{Method: r.method, URL: n.scrubber.String(address), Headers: r.header, Body: r.body})
}

func (n *Network) checkRules(t target) error {
	// Foundry's own port is named first, so that no grant is suggested for it.
	if err := n.checkForbidden(t, fixedAddresses(t.host)); err != nil {
		return err
	}
	if anyAllows(n.Rules, t) {
		return nil
	}
	refusal := &Refusal{Kind: KindNet, Target: t.hostPort(), Reason: "which is not granted", Allow: t.hostRule().String()}
	if slices.ContainsFunc(n.Rules, func(r Rule) bool { return r.reaches(t) }) {
		refusal.Target = t.method + " " + t.hostPort() + t.path
		refusal.Allow = t.exactRule().String()
		if !t.plainPath {
			refusal.Reason = "which is not granted, and whose path has a dot segment or an escape that no path rule matches"
		}
	}
	return refusal
}

func (n *Network) checkForbidden(t target, addrs []netip.Addr) error {
	if n.Forbidden == nil {
		return nil
	}
	for _, addr := range addrs {
		aliases := []netip.Addr{addr, embedded(addr)}
		if addr.IsUnspecified() {
			aliases = append(aliases, loopbacks...) // where dialling it leads
		}
		if slices.ContainsFunc(aliases, func(a netip.Addr) bool { return n.Forbidden(netip.AddrPortFrom(a, t.port)) }) {
			return &Refusal{Kind: KindNet, Target: t.hostPort(), Reason: "which is Foundry's own address"}
		}
	}
	return nil
}

// fixedAddresses returns the addresses of a host that needs no lookup.
func fixedAddresses(h host) []netip.Addr {
	switch {
	case h.addr.IsValid():
		return []netip.Addr{h.addr}
	case isLocalhost(h.name):
		return loopbacks
	}
	return nil
}

// checkedAddresses returns the addresses that may be dialled for a target that
// passed checkRules. One that is not public needs a rule that would allow the
// same request to the address itself.
func (n *Network) checkedAddresses(ctx context.Context, t target) ([]netip.Addr, error) {
	if addrs := fixedAddresses(t.host); addrs != nil {
		return addrs, nil
	}
	found, err := n.lookUp(ctx, t.host.name)
	if err != nil {
		return nil, err
	}
	if err := n.checkForbidden(t, found); err != nil {
		return nil, err
	}
	direct := func(addr netip.Addr) target {
		d := t
		d.host = host{addr: addr}
		return d
	}
	var allowed []netip.Addr
	for _, addr := range found {
		if addressClass(addr) == "" || anyAllows(n.Rules, direct(addr)) {
			allowed = append(allowed, addr)
		}
	}
	if len(allowed) == 0 {
		return nil, &Refusal{
			Kind: KindNet, Target: t.hostPort(),
			Reason: fmt.Sprintf("which resolves to the %s address %s", addressClass(found[0]), found[0]),
			Allow:  direct(found[0]).hostRule().String(),
		}
	}
	return allowed[:min(len(allowed), maxAddresses)], nil
}

// lookUp returns at least one address, each in canonical form.
func (n *Network) lookUp(ctx context.Context, name string) (addrs []netip.Addr, err error) {
	var found []netip.Addr
	if n.Resolve != nil {
		found, err = n.Resolve(ctx, name)
	} else {
		found, err = net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	}
	if err != nil {
		return nil, fmt.Errorf("resolving %s: %w", name, err)
	}
	for _, addr := range found {
		if addr.IsValid() {
			addrs = append(addrs, addr.WithZone("").Unmap())
		}
	}
	if len(addrs) == 0 {
		return nil, fmt.Errorf("resolving %s: it has no address", name)
	}
	return addrs, nil
}
