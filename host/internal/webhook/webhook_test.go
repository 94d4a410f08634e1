package webhook

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// The signatures are the test vectors that GitHub and Standard Webhooks publish.
func TestEachSchemeTakesItsProofAndNoOther(t *testing.T) {
	const (
		githubSecret, githubBody     = "It's a Secret to Everybody", "Hello, World!"
		githubDigest                 = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
		standardSecret, standardBody = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", `{"test": 2432232314}`
	)
	digest, _ := hex.DecodeString(githubDigest)
	now := time.Unix(1614265330, 0)
	for _, tc := range []struct {
		Verifier
		secret, body, id string
		header           http.Header
	}{
		{Verifier{Scheme: GitHub}, githubSecret, githubBody, "7", http.Header{"X-Hub-Signature-256": {"sha256=" + githubDigest}, "X-Github-Delivery": {"7"}}},
		{Verifier{Scheme: HMAC, Header: "x-mac"}, githubSecret, githubBody, "sha256:dffd6021", http.Header{"X-Mac": {base64.StdEncoding.EncodeToString(digest)}}},
		{Verifier{Scheme: Token}, githubSecret, "", "7", http.Header{"Authorization": {"Bearer " + githubSecret}, "Idempotency-Key": {"7"}}},
		{Verifier{Scheme: Token, Header: "X-Pass", IDHeader: "X-Id"}, githubSecret, "", "7", http.Header{"X-Pass": {githubSecret}, "X-Id": {"7"}}},
		{Verifier{Scheme: Standard}, standardSecret, standardBody, "msg_p5jXN8AQM9LWM0D4loKWxJek", http.Header{
			"Webhook-Id": {"msg_p5jXN8AQM9LWM0D4loKWxJek"}, "Webhook-Timestamp": {"1614265330"},
			"Webhook-Signature": {"v1,b2xk v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="},
		}},
	} {
		tc.Key, _ = Key(tc.Scheme, tc.secret)
		if id, err := tc.Verify(tc.header, []byte(tc.body), now); err != nil || !strings.HasPrefix(id, tc.id) {
			t.Errorf("%s: got %q, %v", tc.Scheme, id, err)
		}
		refused := func(what string, v Verifier, header http.Header, body string, now time.Time) {
			_, err := v.Verify(header, []byte(body), now)
			if _, ok := errors.AsType[*Refusal](err); !ok {
				t.Errorf("%s with %s: got %v", tc.Scheme, what, err)
			}
		}
		with := func(name, value string) http.Header {
			header := tc.header.Clone()
			header.Set(name, value)
			return header
		}
		other, proof := tc.Verifier, tc.header.Get(tc.proofHeader())
		other.Key = []byte("another secret altogether")
		refused("another secret", other, tc.header, tc.body, now)
		for _, wrong := range []string{"", "sha256=", "v1,", "Bearer ", proof[:len(proof)-2], proof + "00"} {
			refused("the proof "+wrong, tc.Verifier, with(tc.proofHeader(), wrong), tc.body, now)
		}
		if tc.Scheme != Token {
			refused("another body", tc.Verifier, tc.header, tc.body+" ", now)
		}
		if tc.Scheme == Standard {
			refused("another id", tc.Verifier, with("Webhook-Id", "msg_2"), tc.body, now)
			refused("another time", tc.Verifier, with("Webhook-Timestamp", "1614265331"), tc.body, now)
			refused("a late clock", tc.Verifier, tc.header, tc.body, now.Add(tolerance+time.Second))
			refused("an early clock", tc.Verifier, tc.header, tc.body, now.Add(-tolerance-time.Second))
		}
		if slices.Contains(slices.Collect(maps.Values(tc.Visible(with("Cookie", proof)))), proof) {
			t.Errorf("%s: a plugin would see the proof", tc.Scheme)
		}
	}
}

func TestWhatAnAnswerMeans(t *testing.T) {
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.Path[1:])
		w.Header().Set("Location", "/200")
		w.Header().Set("Retry-After", r.URL.RawQuery)
		w.WriteHeader(status)
	}))
	defer receiver.Close()
	const second, none = time.Second, 0
	for path, want := range map[string]time.Duration{"/204": none, "/410": none, "/307": second, "/500": second, "/429?90": 90 * second, "/503?999999": time.Hour} {
		outcome := Sender{URL: receiver.URL + path, Forbidden: func(netip.AddrPort) bool { return false }}.Send(t.Context(), "id", nil)
		pause, again := outcome.Pause([]time.Duration{second}, 1)
		if _, afterLast := outcome.Pause([]time.Duration{second}, 2); afterLast || again != (want != none) || pause < want || pause > want*11/10 || outcome.Err == nil != (path == "/204") {
			t.Errorf("%s: %+v, and then a pause of %s", path, outcome, pause)
		}
	}
}

// Nothing is dialled: this is the check that the dialler makes first.
func TestAddressesThatGetNothing(t *testing.T) {
	s := Sender{Forbidden: func(a netip.AddrPort) bool { return a == netip.MustParseAddrPort("192.0.2.1:4141") }}
	for address, allowed := range map[string]bool{
		"192.0.2.1:443": true, "192.0.2.1:4141": false, "[::ffff:192.0.2.1]:4141": false, "0.0.0.0:4141": false, "[::]:80": false, "169.254.0.7:80": false, "[fe80::7%eth0]:80": false,
	} {
		if err := s.checkAddress("tcp", address, nil); err == nil != allowed {
			t.Errorf("%s: %v", address, err)
		}
	}
}
