package grant

import (
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

// specialRange is a range of addresses that are not on the public internet.
type specialRange struct {
	prefix netip.Prefix
	class  string
	// nearby ranges are on this machine or on a network of its owner's.
	nearby bool
}

var (
	specialRanges = []specialRange{
		{netip.MustParsePrefix("0.0.0.0/8"), "unspecified", false},
		{netip.MustParsePrefix("10.0.0.0/8"), "private", true},
		{netip.MustParsePrefix("100.64.0.0/10"), "carrier-grade NAT", true},
		{netip.MustParsePrefix("127.0.0.0/8"), "loopback", true},
		{netip.MustParsePrefix("168.63.129.16/32"), "cloud platform", false},
		{netip.MustParsePrefix("169.254.0.0/16"), "link-local", true},
		{netip.MustParsePrefix("172.16.0.0/12"), "private", true},
		{netip.MustParsePrefix("192.0.0.0/24"), "reserved", false},
		{netip.MustParsePrefix("192.168.0.0/16"), "private", true},
		{netip.MustParsePrefix("198.18.0.0/15"), "reserved", false},
		{netip.MustParsePrefix("224.0.0.0/4"), "multicast", false},
		{netip.MustParsePrefix("240.0.0.0/4"), "reserved", false},
		{netip.MustParsePrefix("::/128"), "unspecified", false},
		{netip.MustParsePrefix("::1/128"), "loopback", true},
		{netip.MustParsePrefix("2001::/32"), "Teredo", false},
		{netip.MustParsePrefix("fc00::/7"), "private", true},
		{netip.MustParsePrefix("fe80::/10"), "link-local", true},
		{netip.MustParsePrefix("ff00::/8"), "multicast", false},
	}
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour  = netip.MustParsePrefix("2002::/16")

	loopbacks = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
)

// embedded returns the IPv4 address that a NAT64 or 6to4 address stands for,
// and any other address as it is.
func embedded(addr netip.Addr) netip.Addr {
	b := addr.As16()
	switch {
	case nat64.Contains(addr):
		return netip.AddrFrom4([4]byte(b[12:]))
	case sixToFour.Contains(addr):
		return netip.AddrFrom4([4]byte(b[2:6]))
	}
	return addr
}

// addressClass names the kind of an unmapped address, and is "" for a public one.
func addressClass(addr netip.Addr) string {
	addr = embedded(addr)
	for _, r := range specialRanges {
		if r.prefix.Contains(addr) {
			return r.class
		}
	}
	if addr.Is4() || globalIPv6.Contains(addr) {
		return ""
	}
	return "reserved"
}

func isNearby(addr netip.Addr) bool {
	for _, r := range specialRanges {
		if r.prefix.Contains(addr) {
			return r.nearby
		}
	}
	return false
}

func within(inner, outer netip.Prefix) bool {
	return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
}

func allPublic(p netip.Prefix) bool {
	if p.IsSingleIP() {
		return addressClass(p.Addr()) == ""
	}
	for _, r := range specialRanges {
		if r.prefix.Overlaps(p) {
			return false
		}
	}
	return p.Addr().Is4() || within(p, globalIPv6) && !p.Overlaps(sixToFour)
}

func allSpecial(p netip.Prefix) bool {
	for _, r := range specialRanges {
		if within(p, r.prefix) {
			return true
		}
	}
	return false
}

// host is a canonical host: a lower-case ASCII name without its final dot, or
// an unmapped address without a zone.
type host struct {
	name string
	addr netip.Addr
}

var (
	hostName = regexp.MustCompile(`^[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*$`)
	// Some resolvers read a name that ends in a number as an address, as in
	// 2130706433, 0x7f.1 and 0177.0.0.1.
	endsInNumber = regexp.MustCompile(`(^|\.)([0-9]+|0x[0-9a-f]*)$`)
)

func parseHost(text string) (host, error) {
	name := text
	if !isASCII(name) {
		var err error
		if name, err = idna.Lookup.ToASCII(name); err != nil {
			return host{}, fmt.Errorf("%q is not a host name", text)
		}
	}
	name = strings.TrimSuffix(strings.ToLower(name), ".")
	if addr, err := netip.ParseAddr(name); err == nil {
		if addr.Zone() != "" {
			return host{}, fmt.Errorf("the address %q has a zone; leave out the part from %%", text)
		}
		return host{addr: addr.Unmap()}, nil
	}
	if len(name) > 253 || !hostName.MatchString(name) {
		return host{}, fmt.Errorf("%q is not a host name or an IP address", text)
	}
	if endsInNumber.MatchString(name) {
		return host{}, fmt.Errorf("%q is not a plain IP address; write four decimal numbers without leading zeros", text)
	}
	return host{name: name}, nil
}

// String returns the host as it is written in a URL or a rule.
func (h host) String() string {
	switch {
	case h.addr.Is6():
		return "[" + h.addr.String() + "]"
	case h.addr.Is4():
		return h.addr.String()
	}
	return h.name
}

// isLocalhost reports whether a name stands for loopback by definition (RFC 6761).
func isLocalhost(name string) bool {
	return name == "localhost" || strings.HasSuffix(name, ".localhost")
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf })
}
