package grant

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"foundry/sdk/api"
)

// request is one hop of a plugin's request.
type request struct {
	target
	header http.Header
	body   []byte
}

// ownHeaders are the host's to set, and are dropped from a plugin's request.
// The Accept headers would let it ask for an echo that the scrubber cannot read.
var ownHeaders = []string{
	"host", "connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "http2-settings",
	"proxy-authorization", "proxy-connection", "content-length", "expect", "accept-encoding", "accept-charset",
}

// reroutingHeaders make some servers act on another method, host or path than
// the one that was checked. Dropping one would change what the request means.
var reroutingHeaders = []string{
	"x-http-method-override", "x-http-method", "x-method-override",
	"x-original-url", "x-original-uri", "x-rewrite-url", "x-forwarded-uri", "x-forwarded-prefix",
	"forwarded", "x-forwarded-host", "x-forwarded-server", "x-original-host", "x-http-host-override", "x-host",
}

// newRequest checks a plugin's request and puts it in canonical form. A plugin
// that holds a secret loses its Range headers, with which it could read an echo
// in pieces too short to be recognised.
func newRequest(in api.HTTPRequest, holdsSecret bool) (r request, err error) {
	method, err := parseMethod(cmp.Or(in.Method, http.MethodGet))
	if err != nil {
		return r, err
	}
	u, err := parseURL(in.URL)
	if err != nil {
		return r, err
	}
	r = request{header: in.Headers, body: in.Body}
	if r.target, err = newTarget(method, u); err != nil {
		return r, err
	}
	if err := r.checkSize(); err != nil {
		return r, err
	}
	r.header = http.Header{}
	for _, name := range slices.Sorted(maps.Keys(in.Headers)) {
		// CGI and its heirs read an underscore as a hyphen.
		key := strings.ReplaceAll(strings.ToLower(name), "_", "-")
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			return r, fmt.Errorf("%q is not a header name", name)
		case slices.Contains(reroutingHeaders, key):
			return r, &Refusal{Kind: KindNet, Target: r.hostPort(), Reason: "with the header " + name + ", which could get round a rule"}
		case slices.Contains(ownHeaders, key), holdsSecret && isRangeHeader(key):
			continue
		}
		for _, value := range in.Headers[name] {
			if !httpguts.ValidHeaderFieldValue(value) {
				return r, fmt.Errorf("the header %s has a line break or a control character", name)
			}
			r.header.Add(name, value)
		}
	}
	if u.User != nil && r.header.Get("Authorization") == "" {
		password, _ := u.User.Password()
		r.header.Set("Authorization", basicHeader(u.User.Username()+":"+password))
	}
	return r, nil
}

// isRangeHeader includes the vendors' spellings, such as x-ms-range, but not
// Content-Range, which describes an upload.
func isRangeHeader(key string) bool {
	return key == "range" || strings.HasSuffix(key, "-range") && key != "content-range"
}

func (r request) checkSize() error {
	headerBytes := 0
	for name, values := range r.header {
		headerBytes += len(name)
		for _, value := range values {
			headerBytes += len(name) + len(value) + len(": \r\n")
		}
	}
	switch {
	case len(r.path)+len(r.query) > maxURLBytes:
		return tooLarge("the URL", maxURLBytes)
	case headerBytes > maxHeaderBytes:
		return tooLarge("the request's header", maxHeaderBytes)
	case len(r.body) > maxRequestBytes:
		return tooLarge("the request's body", maxRequestBytes)
	}
	return nil
}

func tooLarge(what string, limit int) error {
	if limit >= 1<<20 {
		return fmt.Errorf("%s is %w: the limit is %d MiB", what, ErrTooLarge, limit>>20)
	}
	return fmt.Errorf("%s is %w: the limit is %d KiB", what, ErrTooLarge, limit>>10)
}
