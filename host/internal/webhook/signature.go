// Package webhook checks the requests that start runs, and signs and sends those that
// tell of them. It knows nothing of runs, plugins or storage.
package webhook

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The ways in which a sender proves itself.
const (
	// Standard is that of standardwebhooks.com, which signs an id and a time with the body.
	Standard = "standard"
	GitHub   = "github"
	// HMAC is an HMAC-SHA256 of the body in a header, as hex or base64.
	HMAC  = "hmac"
	Token = "token"
)

// Schemes lists them.
var Schemes = []string{Standard, GitHub, HMAC, Token}

const (
	// tolerance is how far the time of a request of the [Standard] scheme may be from ours.
	tolerance = 5 * time.Minute
	// MaxIDBytes bounds an event's id.
	MaxIDBytes     = 256
	minSecretBytes = 16
)

// Key returns the bytes that a secret stands for under a scheme.
func Key(scheme, secret string) ([]byte, error) {
	key := []byte(secret)
	if encoded, ok := strings.CutPrefix(secret, "whsec_"); ok && scheme == Standard {
		var err error
		if key, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=")); err != nil {
			return nil, errors.New("begins with whsec_, but does not go on in base64; copy it again")
		}
	}
	if len(key) < minSecretBytes {
		return nil, fmt.Errorf("is shorter than %d bytes; make one with: openssl rand -hex 24", minSecretBytes)
	}
	return key, nil
}

// Verifier checks the requests of one sender.
type Verifier struct {
	Scheme string
	Key    []byte
	// Header holds the proof, and IDHeader the event's id, where the scheme leaves that open.
	Header, IDHeader string
}

// Refusal says why a request is not taken to be the sender's. The sender may be shown it.
type Refusal struct{ Reason string }

func (r *Refusal) Error() string { return r.Reason }

func refuse(format string, args ...any) error { return &Refusal{fmt.Sprintf(format, args...)} }

func (v Verifier) proofHeader() string {
	return cmp.Or(v.Header, map[string]string{Standard: "Webhook-Signature", GitHub: "X-Hub-Signature-256", Token: "Authorization"}[v.Scheme])
}

// Screen refuses what the headers alone show to be wrong, so that no such body need be read.
func (v Verifier) Screen(header http.Header, now time.Time) error {
	name := v.proofHeader()
	proof := header.Get(name)
	switch {
	case proof == "":
		return refuse("the request has no %s header", name)
	case v.Scheme == Token:
		if scheme, token, _ := strings.Cut(proof, " "); strings.EqualFold(scheme, "Bearer") {
			proof = token
		}
		// Hashes have one length, so the time does not tell the token's.
		if given, want := sha256.Sum256([]byte(proof)), sha256.Sum256(v.Key); !hmac.Equal(given[:], want[:]) {
			return refuse("the token in %s is not this webhook's", name)
		}
	case v.Scheme == Standard:
		seconds, err := strconv.ParseInt(header.Get("Webhook-Timestamp"), 10, 64)
		if err != nil || header.Get("Webhook-Id") == "" {
			return refuse("the request needs the headers Webhook-Id and Webhook-Timestamp, which is in seconds since 1970")
		}
		if seconds < now.Add(-tolerance).Unix() || seconds > now.Add(tolerance).Unix() {
			return refuse("Webhook-Timestamp is more than %.0f minutes from this server's time; sign each attempt afresh, and check both clocks", tolerance.Minutes())
		}
	}
	return nil
}

// Verify returns the id of the event in a request, or a [*Refusal]. The id is empty if the
// request has none and is not signed. Proofs are compared in constant time.
func (v Verifier) Verify(header http.Header, body []byte, now time.Time) (id string, err error) {
	if err := v.Screen(header, now); err != nil {
		return "", err
	}
	name, genuine := v.proofHeader(), false
	switch proof := header.Get(name); v.Scheme {
	case Token:
		return header.Get(cmp.Or(v.IDHeader, "Idempotency-Key")), nil
	case Standard:
		id = header.Get("Webhook-Id")
		want := []byte(signature(v.Key, id, header.Get("Webhook-Timestamp"), body))
		// A sender that is changing its secret signs with both.
		genuine = slices.ContainsFunc(strings.Fields(proof), func(given string) bool { return hmac.Equal([]byte(given), want) })
	default:
		genuine = hmac.Equal(decodeDigest(strings.TrimPrefix(proof, "sha256=")), mac(v.Key, "", body))
		if id = header.Get(v.IDHeader); v.Scheme == GitHub {
			id = header.Get("X-GitHub-Delivery")
		}
		if id == "" {
			id = fmt.Sprintf("sha256:%x", sha256.Sum256(body))
		}
	}
	if !genuine {
		return "", refuse("the signature in %s does not match; check the secret, and that nothing on the way changes the body", name)
	}
	return id, nil
}

// Digest returns a second mark by which to know a repeat, or nothing. GitHub does not sign
// an event's id, so a captured request could come again with another. Its events differ in
// their bodies, which cannot be said of every sender of the [HMAC] scheme.
func (v Verifier) Digest(body []byte) string {
	if v.Scheme != GitHub {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(body))
}

// Visible returns the headers that a plugin may see, by their names in lower case: all
// but those that could hold a credential.
func (v Verifier) Visible(header http.Header) map[string]string {
	visible := map[string]string{}
	for name, values := range header {
		name = strings.ToLower(name)
		holds := func(word string) bool { return strings.Contains(name, word) }
		if !strings.EqualFold(name, v.proofHeader()) && !slices.ContainsFunc([]string{"authorization", "cookie", "signature", "token", "secret", "api-key"}, holds) {
			visible[name] = strings.Join(values, ", ")
		}
	}
	return visible
}

// Sign returns the headers that prove a body under the [Standard] scheme.
func Sign(key []byte, id string, body []byte, now time.Time) http.Header {
	timestamp := strconv.FormatInt(now.Unix(), 10)
	return http.Header{"Webhook-Id": {id}, "Webhook-Timestamp": {timestamp}, "Webhook-Signature": {signature(key, id, timestamp, body)}}
}

func signature(key []byte, id, timestamp string, body []byte) string {
	return "v1," + base64.StdEncoding.EncodeToString(mac(key, id+"."+timestamp+".", body))
}

func mac(key []byte, prefix string, body []byte) []byte {
	h := hmac.New(sha256.New, key)
	h.Write([]byte(prefix))
	h.Write(body)
	return h.Sum(nil)
}

// decodeDigest reads hex or base64, and returns nil for anything else.
func decodeDigest(text string) []byte {
	digest, err := hex.DecodeString(text)
	if err != nil {
		digest, err = base64.StdEncoding.DecodeString(text)
	}
	if err != nil {
		return nil
	}
	return digest
}
