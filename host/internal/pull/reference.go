// Package pull downloads plugins from https addresses and OCI registries. What it
// has downloaded is kept by its hash, and is then used without the network.
package pull

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"oras.land/oras-go/v2/registry"
)

const (
	ociScheme = "oci://"
	// pinMark begins the end of an address that pins what is there.
	pinMark         = "#sha256="
	maxSourceLength = 2048
)

var (
	scheme      = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+://`)
	hashPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// Is reports whether a plugin's source is a reference, and not a path.
func Is(source string) bool { return scheme.MatchString(source) }

// Reference is where a plugin is published.
type Reference struct {
	// Of url and image, one is set. The url has no fragment.
	url   *url.URL
	image registry.Reference
	// base is the reference without its pin.
	base string
	// pin is the sha256 of the file at url, or of the image's manifest.
	pin string
}

// Parse reads https://HOST/PATH[#sha256=HEX] or oci://HOST/REPOSITORY[:TAG][@sha256:HEX].
func Parse(source string) (r Reference, err error) {
	if len(source) > maxSourceLength {
		return r, fmt.Errorf("a reference is at most %d bytes", maxSourceLength)
	}
	var pinned bool
	if name, ok := strings.CutPrefix(source, ociScheme); ok {
		if r.image, err = registry.ParseReference(name); err != nil {
			return r, errors.New("a reference to a registry is oci://HOST/REPOSITORY:TAG, in lower case, and may end in @sha256:DIGEST")
		}
		r.base, r.pin, pinned = strings.Cut(source, "@")
		r.pin = strings.TrimPrefix(r.pin, "sha256:")
	} else {
		r.base, r.pin, pinned = strings.Cut(source, "#")
		r.pin = strings.ToLower(strings.TrimPrefix("#"+r.pin, pinMark))
		if r.url, err = url.Parse(r.base); err != nil || r.url.Hostname() == "" && r.url.Scheme != "file" {
			return r, errors.New("it is not a valid address; write one such as https://example.com/plugin.wasm")
		}
		if err := checkAddress(r.url); err != nil {
			return r, err
		}
	}
	if !pinned {
		r.pin = ""
	} else if !hashPattern.MatchString(r.pin) {
		return r, errors.New("a pin is 64 hexadecimal digits, after #sha256= in an address or @sha256: in a reference to a registry")
	}
	return r, nil
}

func checkAddress(u *url.URL) error {
	switch {
	case u.User != nil:
		return errors.New("the address holds a user name or a password, which the journal would keep; download the file yourself, or use a registry")
	case u.Scheme == "https" || u.Scheme == "http" && isLoopback(u.Hostname()):
		return nil
	case u.Scheme == "http":
		return errors.New("plain http is only for this machine; use https")
	default:
		return fmt.Errorf("Foundry cannot download from %.20s://; give a path, an https:// address or an oci:// reference", u.Scheme) //nolint:staticcheck // a name
	}
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && addr.IsLoopback()
}

// IsLocal reports whether the reference is to this machine.
func (r Reference) IsLocal() bool {
	if r.url != nil {
		return isLoopback(r.url.Hostname())
	}
	return isLoopback((&url.URL{Host: r.image.Registry}).Hostname())
}

// Path returns the path of an address, or a registry's repository.
func (r Reference) Path() string {
	if r.url != nil {
		return r.url.Path
	}
	return r.image.Repository
}

// Unpinned returns the reference without its pin.
func (r Reference) Unpinned() string { return r.base }

// IsPinned reports whether the reference can mean only one thing.
func (r Reference) IsPinned() bool { return r.pin != "" }

func (r Reference) String() string { return r.pinnedTo(r.pin) }

func (r Reference) pinnedTo(hash string) string {
	switch {
	case hash == "":
		return r.base
	case r.url != nil:
		return r.base + pinMark + hash
	default:
		return r.base + "@sha256:" + hash
	}
}
