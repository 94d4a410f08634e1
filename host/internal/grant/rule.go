package grant

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Rule allows HTTP requests. The zero Rule allows none.
type Rule struct {
	methods []string // sorted; none means any
	hosts   hostSet
	port    uint16   // 0 means 80 and 443
	path    []string // decoded segments, of which "*" stands for any one
}

// hostSet is one name, the names below a name, every public host (a wildcard
// with no name), or a range of addresses.
type hostSet struct {
	name     string
	wildcard bool
	addrs    netip.Prefix
}

var (
	methodName = regexp.MustCompile(`^[A-Z][A-Z-]{0,31}$`)
	ruleParts  = regexp.MustCompile(`^(?:\[([^\]]+)\]|([^:/\[\]]+))(:[^/]*)?(/.*)?$`)
	prefixBits = regexp.MustCompile(`^[0-9]+(:|$)`)
)

// ParseRule parses "[METHOD,METHOD ]HOST[:PORT][/PATH]".
//
// HOST is a name; "*.NAME", for the names below NAME; "*", for any public host;
// an IP address; or a range such as 10.0.0.0/8. An IPv6 address or a range goes
// in brackets when a port or a path follows. "localhost" includes the loopback
// addresses. No port means 80 and 443. PATH is a prefix of whole segments, in
// which "*" stands for any one segment.
func ParseRule(s string) (Rule, error) {
	r, err := parseRule(s)
	if err != nil {
		return Rule{}, fmt.Errorf("net rule %q: %w", s, err)
	}
	return r, nil
}

func parseRule(s string) (r Rule, err error) {
	fields := strings.Fields(s)
	if len(fields) == 0 {
		return r, errors.New("it is empty; write a host, such as api.example.com")
	}
	place := fields[len(fields)-1]
	if _, rest, ok := strings.Cut(place, "://"); ok {
		return r, fmt.Errorf("a rule has no scheme; write %s", strings.TrimSuffix(rest, "/"))
	}
	if strings.ContainsAny(place, "?#") {
		return r, errors.New("a rule cannot match a query or a fragment; end it at the path")
	}
	if len(fields) > 1 {
		if r.methods, err = parseMethods(strings.Join(fields[:len(fields)-1], " ")); err != nil {
			return r, err
		}
	}
	_, notAddr := netip.ParseAddr(place)
	_, notRange := netip.ParsePrefix(place)
	if notAddr == nil || notRange == nil {
		place = "[" + place + "]"
	}
	if authority, _, _ := strings.Cut(place, "/"); strings.Contains(authority, "@") {
		return r, errors.New("a rule has no user name or password; start it at the host")
	}
	parts := ruleParts.FindStringSubmatch(place)
	if parts == nil {
		return r, errors.New("write [METHOD,METHOD ]HOST[:PORT][/PATH], with an IPv6 address in brackets")
	}
	if r.hosts, err = parseHostSet(parts[1] + parts[2]); err != nil {
		return r, err
	}
	if parts[3] != "" {
		if r.port, err = parsePort(parts[3][1:]); err != nil {
			return r, err
		}
	}
	if r.path, err = parseRulePath(parts[4]); err != nil {
		return r, err
	}
	if r.hosts.addrs.IsSingleIP() && r.port == 0 && len(r.path) > 0 && prefixBits.MatchString(r.path[0]) {
		return r, errors.New("it could be a range or a path; put a range in brackets, as in [10.0.0.0/8]:8080, or a port before a path")
	}
	return r, nil
}

func parseMethods(list string) ([]string, error) {
	var methods []string
	for text := range strings.SplitSeq(list, ",") {
		method, err := parseMethod(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("%w; a rule has one host, after methods such as GET,POST", err)
		}
		methods = append(methods, method)
	}
	slices.Sort(methods)
	return slices.Compact(methods), nil
}

func parseMethod(text string) (string, error) {
	method := strings.ToUpper(text)
	switch {
	case !methodName.MatchString(method):
		return "", fmt.Errorf("%q is not an HTTP method", text)
	case method == http.MethodConnect, method == http.MethodTrace, method == "TRACK":
		return "", fmt.Errorf("the method %s is never allowed", method)
	}
	return method, nil
}

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("%q is not a port; write a number from 1 to 65535", text)
	}
	return uint16(port), nil
}

func parseHostSet(text string) (hostSet, error) {
	if text == "*" {
		return hostSet{wildcard: true}, nil
	}
	if strings.Contains(text, "/") {
		return parseRange(text)
	}
	name, wildcard := strings.CutPrefix(text, "*.")
	if strings.Contains(name, "*") {
		return hostSet{}, errors.New("a wildcard is the whole host or its first label; write * or *.example.com")
	}
	h, err := parseHost(name)
	if err != nil {
		return hostSet{}, err
	}
	if wildcard && h.addr.IsValid() {
		return hostSet{}, errors.New("an address takes no wildcard; write a range, such as 10.0.0.0/8")
	}
	set := only(h)
	set.wildcard = wildcard
	return set, nil
}

func parseRange(text string) (hostSet, error) {
	p, err := netip.ParsePrefix(text)
	switch {
	case err != nil:
		return hostSet{}, fmt.Errorf("%q is not a range; write one such as 10.0.0.0/8", text)
	case p.IsSingleIP():
		return only(host{addr: p.Addr().Unmap()}), nil
	case p != p.Masked():
		return hostSet{}, fmt.Errorf("the range does not start at its first address; write %s, or a port before a path", p.Masked())
	case !allPublic(p) && !allSpecial(p):
		// Otherwise 0.0.0.0/0 would open the private networks without naming them.
		return hostSet{}, errors.New("a range must be all public or inside one private block; write * for every public host, and each private range on its own")
	}
	return hostSet{addrs: p}, nil
}

func parseRulePath(text string) ([]string, error) {
	if text = strings.TrimSuffix(text, "/"); text == "" {
		return nil, nil
	}
	segments, plain := splitPath(text)
	if !plain || slices.Contains(segments, "") {
		return nil, errors.New("the path has an empty segment, a dot segment or a bad escape; write it plainly, as in /v1/items")
	}
	for _, segment := range segments {
		if segment != "*" && strings.Contains(segment, "*") {
			return nil, errors.New("* stands for one whole segment, and a path is a prefix already; write /v1/*/items or /v1")
		}
	}
	return segments, nil
}

// String returns the rule in the canonical form of what [ParseRule] reads.
func (r Rule) String() string {
	var b strings.Builder
	if len(r.methods) > 0 {
		b.WriteString(strings.Join(r.methods, ",") + " ")
	}
	switch s := r.hosts; {
	case s.wildcard:
		b.WriteString(strings.TrimSuffix("*."+s.name, "."))
	case !s.addrs.IsValid() || s.addrs.IsSingleIP():
		b.WriteString(host{s.name, s.addrs.Addr()}.String())
	case r.port == 0 && len(r.path) == 0:
		b.WriteString(s.addrs.String())
	default:
		b.WriteString("[" + s.addrs.String() + "]")
	}
	if r.port != 0 {
		b.WriteString(":" + strconv.Itoa(int(r.port)))
	}
	for _, segment := range r.path {
		b.WriteString("/" + strings.ReplaceAll(url.PathEscape(segment), "%2A", "*"))
	}
	return b.String()
}

// Covers reports whether r allows every request that other allows.
func (r Rule) Covers(other Rule) bool {
	if len(r.methods) > 0 {
		if len(other.methods) == 0 {
			return false
		}
		for _, method := range other.methods {
			if !slices.Contains(r.methods, method) {
				return false
			}
		}
	}
	return r.hosts.covers(other.hosts) && r.coversPort(other.port) && hasPathPrefix(other.path, r.path)
}

func (r Rule) coversPort(port uint16) bool {
	return r.port == port || r.port == 0 && isWebPort(port)
}

func isWebPort(port uint16) bool { return port == 80 || port == 443 }

// reaches reports whether r allows some request to t's host and port.
func (r Rule) reaches(t target) bool {
	return r.hosts.covers(only(t.host)) && r.coversPort(t.port)
}

func (r Rule) allows(t target) bool {
	return r.reaches(t) &&
		(len(r.methods) == 0 || slices.Contains(r.methods, t.method)) &&
		(len(r.path) == 0 || t.plainPath && hasPathPrefix(t.segments, r.path))
}

func anyAllows(rules []Rule, t target) bool {
	return slices.ContainsFunc(rules, func(r Rule) bool { return r.allows(t) })
}

func only(h host) hostSet {
	if h.addr.IsValid() {
		return hostSet{addrs: netip.PrefixFrom(h.addr, h.addr.BitLen())}
	}
	return hostSet{name: h.name}
}

func (s hostSet) covers(other hostSet) bool {
	everyPublicHost := s.wildcard && s.name == ""
	switch {
	case other.addrs.IsValid():
		return everyPublicHost && allPublic(other.addrs) ||
			s.addrs.IsValid() && within(other.addrs, s.addrs) ||
			s == hostSet{name: "localhost"} && other.addrs.Addr().IsLoopback()
	case everyPublicHost:
		return !isLocalhost(other.name)
	case s.wildcard:
		return s == other || strings.HasSuffix(other.name, "."+s.name)
	}
	return s == other
}
