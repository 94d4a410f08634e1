package grant

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

func isRedirect(resp *http.Response) bool {
	switch resp.StatusCode {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther,
		http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return resp.Header.Get("Location") != ""
	}
	return false
}

// redirect returns the request that follows r. Like r it holds placeholders,
// also for a value that the server echoed, and so goes through the same checks.
func (n *Network) redirect(r request, resp *http.Response) (request, error) {
	location, err := parseURL(n.scrubber.String(resp.Header.Get("Location")))
	if err != nil {
		return r, fmt.Errorf("%s redirected, but %w", r.hostPort(), err)
	}
	if n.scrubber.inName(location.Host) || strings.Contains(location.Host, placeholderPrefix) {
		return r, &Refusal{Kind: KindNet, Target: r.hostPort(), Reason: "which redirected to a host with a secret in its name"}
	}
	next := request{header: r.header.Clone(), body: r.body}
	method := r.method
	if code := resp.StatusCode; code == http.StatusSeeOther && method != http.MethodHead ||
		code <= http.StatusFound && method == http.MethodPost {
		method, next.body = http.MethodGet, nil
		for name := range next.header {
			if strings.HasPrefix(name, "Content-") {
				delete(next.header, name)
			}
		}
	}
	if next.target, err = newTarget(method, r.url().ResolveReference(location)); err != nil {
		return r, fmt.Errorf("%s redirected: %w", r.hostPort(), err)
	}
	if sameServer(r.target, next.target) {
		return next, nil
	}
	for name, values := range next.header {
		if name == "Authorization" || name == "Cookie" ||
			slices.ContainsFunc(values, func(v string) bool { return n.secretIn(v) != nil }) {
			delete(next.header, name)
		}
	}
	for _, part := range []string{next.path, next.query, string(next.body)} {
		if secret := n.secretIn(part); secret != nil {
			return r, &Refusal{Kind: KindSecret, Target: secret.Name, Reason: "which cannot follow a redirect to " + next.hostPort()}
		}
	}
	return next, nil
}

// sameServer reports whether credentials may follow a redirect: within one
// origin, or from http to https on the usual ports.
func sameServer(from, to target) bool {
	if from.host != to.host {
		return false
	}
	if from.secure == to.secure {
		return from.port == to.port
	}
	return to.secure && from.port == 80 && to.port == 443
}

// secretIn returns a secret whose placeholder or value is in part, if any is.
func (n *Network) secretIn(part string) *Secret {
	if credentials, ok := basicCredentials(part); ok {
		part += " " + credentials
	}
	_, _, secret := nextPlaceholder(n.scrubber.String(part), n.Secrets)
	return secret
}
