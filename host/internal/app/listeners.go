package app

import (
	"cmp"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"foundry/host/internal/config"
)

// addressFile, in the data folder, tells other processes where a server listens.
const addressFile = "address"

// usualAddresses are where a server of this project is, or would be. No plugin may
// reach them, whichever process it runs in.
func (p *Project) usualAddresses() []netip.AddrPort {
	announced, _ := os.ReadFile(filepath.Join(p.DataDir, addressFile))
	var addrs []netip.AddrPort
	for _, text := range []string{cmp.Or(p.Config.Server.Addr, config.DefaultAddr), string(announced)} {
		_, port, _ := net.SplitHostPort(text)
		if n, err := strconv.ParseUint(port, 10, 16); err == nil {
			addrs = append(addrs, netip.AddrPortFrom(netip.IPv4Unspecified(), uint16(n)))
		}
	}
	return addrs
}

// Listening tells the app of an address at which it is served, which no plugin may then reach.
func (a *App) Listening(addr netip.AddrPort) {
	addr = netip.AddrPortFrom(addr.Addr().Unmap().WithZone(""), addr.Port())
	a.mu.Lock()
	defer a.mu.Unlock()
	if !slices.Contains(a.listeners, addr) {
		a.listeners = append(a.listeners, addr)
	}
}

// Announce is Listening for the other processes on this data folder too, until the app is closed.
func (a *App) Announce(addr netip.AddrPort) error {
	a.Listening(addr)
	path := filepath.Join(a.DataDir, addressFile)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.release = append(a.release, func() { _ = os.Remove(path) })
	return os.WriteFile(path, []byte(addr.String()), 0o600)
}

func (a *App) isOwnAddress(target netip.AddrPort) bool {
	if a.peers != nil && a.peers.has(target) {
		return true
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.ContainsFunc(a.listeners, func(own netip.AddrPort) bool {
		return own.Port() == target.Port() && (own.Addr() == target.Addr() || own.Addr().IsUnspecified() && isLocal(target.Addr()))
	})
}

// isLocal reports whether an address is one of this machine's, and says yes when in doubt.
func isLocal(addr netip.Addr) bool {
	own, err := net.InterfaceAddrs()
	return err != nil || addr.IsLoopback() || slices.ContainsFunc(own, func(a net.Addr) bool {
		prefix, err := netip.ParsePrefix(a.String())
		return err == nil && prefix.Addr().Unmap() == addr
	})
}
