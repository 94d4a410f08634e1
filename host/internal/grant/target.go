package grant

import (
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// target is where a request goes, in the form that rules match. The request is
// sent from these same fields, so no second parser can read it another way.
type target struct {
	method string
	secure bool
	host   host
	port   uint16
	path   string // escaped
	query  string // escaped

	segments []string // of path, decoded
	// plainPath is false if a server might read path as leading upwards.
	plainPath bool
}

func parseURL(text string) (*url.URL, error) {
	if len(text) > maxURLBytes {
		return nil, tooLarge("the URL", maxURLBytes)
	}
	u, err := url.Parse(text)
	if err != nil {
		// The outer error quotes the whole URL, with its query and password.
		return nil, fmt.Errorf("the URL is not valid: %w", errors.Unwrap(err))
	}
	return u, nil
}

func newTarget(method string, u *url.URL) (t target, err error) {
	if u.Scheme != "http" && u.Scheme != "https" {
		if u.Scheme == "" {
			return t, errors.New("the URL has no scheme; start it with https://")
		}
		return t, &Refusal{Kind: KindNet, Target: u.Scheme + "://" + u.Host, Reason: "which is not an http or https URL"}
	}
	t = target{method: method, secure: u.Scheme == "https", path: u.EscapedPath(), query: escapeQuery(u.RawQuery)}
	if t.host, err = parseHost(u.Hostname()); err != nil {
		return t, fmt.Errorf("the URL is not valid: %w", err)
	}
	t.port = t.defaultPort()
	if u.Port() != "" {
		if t.port, err = parsePort(u.Port()); err != nil {
			return t, fmt.Errorf("the URL is not valid: %w", err)
		}
	}
	if t.path == "" {
		t.path = "/"
	}
	t.segments, t.plainPath = splitPath(t.path)
	return t, nil
}

// escapeQuery escapes the bytes that net/url would let into a request line.
func escapeQuery(query string) string {
	var b strings.Builder
	for _, c := range []byte(query) {
		if c <= ' ' || c >= utf8.RuneSelf {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}

func (t target) defaultPort() uint16 {
	if t.secure {
		return 443
	}
	return 80
}

func (t target) hostPort() string {
	return t.host.String() + ":" + strconv.Itoa(int(t.port))
}

func (t target) url() *url.URL {
	u := &url.URL{Scheme: "http", Host: t.hostPort(), RawPath: t.path, RawQuery: t.query}
	u.Path = unescapeLoosely(t.path)
	if t.secure {
		u.Scheme = "https"
	}
	if t.port == t.defaultPort() {
		u.Host = t.host.String()
	}
	return u
}

// hostRule returns the rule that a person would write for t's host and port.
func (t target) hostRule() Rule {
	r := Rule{hosts: only(t.host)}
	if !isWebPort(t.port) {
		r.port = t.port
	}
	return r
}

// exactRule returns a rule for t's method and as much of its path as a rule can say.
func (t target) exactRule() Rule {
	r := t.hostRule()
	r.methods = []string{t.method}
	if t.host.addr.IsValid() {
		r.port = t.port // keeps a path such as /8 from being read as a range
	}
	if t.plainPath {
		r.path = t.segments
		if i := slices.IndexFunc(r.path, func(s string) bool { return s == "" || strings.Contains(s, "*") }); i >= 0 {
			r.path = r.path[:i]
		}
	}
	return r
}

// splitPath returns the decoded segments of an escaped path that starts with a
// slash, and whether every server would take it to lead only downwards.
func splitPath(escaped string) (segments []string, plain bool) {
	for text := range strings.SplitSeq(escaped[1:], "/") {
		segment, err := url.PathUnescape(text)
		if err != nil {
			return nil, false
		}
		pieces, ok := readings(segment)
		if !ok || slices.ContainsFunc(pieces, func(p string) bool { return p != "" && strings.Trim(p, ".") == "" }) {
			return nil, false
		}
		segments = append(segments, segment)
	}
	return segments, true
}

// readings returns the segments that the most lenient server could find in one
// decoded segment: one that decodes again, normalises Unicode, takes a backslash
// for a slash, and drops parameters and spaces.
func readings(segment string) (pieces []string, ok bool) {
	for depth := 0; ; depth++ {
		next := norm.NFKC.String(unescapeLoosely(segment))
		if next == segment {
			break
		}
		if depth == 3 {
			return nil, false
		}
		segment = next
	}
	if !utf8.ValidString(segment) || strings.ContainsFunc(segment, unicode.IsControl) ||
		strings.Contains(strings.ToLower(segment), "%u00") {
		return nil, false
	}
	pieces = strings.Split(strings.ReplaceAll(segment, `\`, "/"), "/")
	for i, piece := range pieces {
		if end := strings.IndexAny(piece, ";?#"); end >= 0 {
			piece = piece[:end]
		}
		pieces[i] = strings.TrimSpace(piece)
	}
	return pieces, true
}

// unescapeLoosely decodes the valid percent escapes in s and keeps the rest.
func unescapeLoosely(s string) string {
	out := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		if s[i] == '%' && i+2 < len(s) {
			if b, err := hex.DecodeString(s[i+1 : i+3]); err == nil {
				out = append(out, b[0])
				i += 2
				continue
			}
		}
		out = append(out, s[i])
	}
	return string(out)
}

func hasPathPrefix(segments, prefix []string) bool {
	if len(segments) < len(prefix) {
		return false
	}
	for i, want := range prefix {
		if want != segments[i] && (want != "*" || !isOneSegment(segments[i])) {
			return false
		}
	}
	return true
}

// isOneSegment reports whether no server could find more or fewer than one
// segment in segment, or the end of the path.
func isOneSegment(segment string) bool {
	pieces, ok := readings(segment)
	return ok && len(pieces) == 1 && pieces[0] != "" && !strings.ContainsAny(segment, "?#")
}
