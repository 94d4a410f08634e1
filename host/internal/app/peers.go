package app

import (
	"context"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"
)

const (
	// peersInterval is how long the list of the cluster's addresses is trusted.
	peersInterval = time.Second
	// peerMemory is how long an address stays on it after its node was last seen, since
	// a node that is paused or cut off from the database still listens.
	peerMemory = 10 * time.Minute
	// peersTimeout bounds one renewal of the list, for which a connection waits.
	peersTimeout = 2 * time.Second
)

// peers are the addresses that the nodes of a cluster advertise. It is safe for concurrent use.
type peers struct {
	// advertised lists the URLs of the nodes.
	advertised func(context.Context) ([]string, error)
	resolve    func(ctx context.Context, network, host string) ([]netip.Addr, error)

	mu      sync.Mutex
	renewed time.Time
	// known holds the addresses of each URL.
	known map[string][]netip.AddrPort
}

func (a *App) newPeers() *peers {
	return &peers{resolve: net.DefaultResolver.LookupNetIP, advertised: func(ctx context.Context) (urls []string, _ error) {
		nodes, err := a.Store.RecentNodes(ctx, peerMemory)
		for _, n := range nodes {
			urls = append(urls, n.Address)
		}
		return urls, err
	}}
}

// has reports whether an address is a node's. One on this machine has that port on all its addresses.
func (p *peers) has(target netip.AddrPort) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.renewed) >= peersInterval {
		p.renew()
	}
	isTarget := func(peer netip.AddrPort) bool {
		return peer == target || peer.Port() == target.Port() && isLocal(peer.Addr()) && isLocal(target.Addr())
	}
	for _, addresses := range p.known {
		if slices.ContainsFunc(addresses, isTarget) {
			return true
		}
	}
	return false
}

// renew keeps what it knows while the nodes cannot be read, or a name cannot be resolved.
func (p *peers) renew() {
	ctx, cancel := context.WithTimeout(context.Background(), peersTimeout)
	defer cancel()
	defer func() { p.renewed = time.Now() }()
	urls, err := p.advertised(ctx)
	if err != nil {
		return
	}
	known := map[string][]netip.AddrPort{}
	for _, u := range sortedSet(urls) {
		if known[u] = p.addressesOf(ctx, u); known[u] == nil {
			known[u] = p.known[u]
		}
	}
	p.known = known
}

func (p *peers) addressesOf(ctx context.Context, advertised string) (all []netip.AddrPort) {
	u, err := url.Parse(advertised)
	if err != nil || u.Hostname() == "" {
		return nil
	}
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	if err != nil {
		port = map[string]uint64{"http": 80, "https": 443}[u.Scheme]
	}
	addrs, _ := p.resolve(ctx, "ip", u.Hostname()) // renew keeps what it was before
	for _, addr := range addrs {
		all = append(all, netip.AddrPortFrom(addr.Unmap().WithZone(""), uint16(port)))
	}
	return all
}
