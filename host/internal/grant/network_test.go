package grant

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"foundry/sdk/api"
)

func TestALoopbackServerNeedsAGrantThatNamesIt(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") }))
	defer server.Close()
	addr := server.Listener.Addr().String()
	_, port, _ := net.SplitHostPort(addr)

	_, err := (&Network{Rules: rules("*:" + port)}).Do(t.Context(), api.HTTPRequest{URL: server.URL}, Gate{})
	equal(t, refusal(t, err), Refusal{KindNet, addr, "which is not granted", addr})
	for _, rule := range []string{addr, "localhost:" + port} {
		n := &Network{Rules: rules(rule)}
		resp, err := n.Do(t.Context(), api.HTTPRequest{URL: server.URL}, Gate{})
		n.Close()
		must(t, err)
		equal(t, string(resp.Body), "hello")
	}
}

func TestWhatIsNotGrantedIsNotLookedUp(t *testing.T) {
	in := newInternet(t, nil, "GET api.example.com/v1")
	equal(t, refusal(t, in.get("https://other.example.com/x?q=1")),
		Refusal{KindNet, "other.example.com:443", "which is not granted", "other.example.com"})
	equal(t, refusal(t, in.try(api.HTTPRequest{Method: "post", URL: "https://api.example.com/v1/x?q=1"})),
		Refusal{KindNet, "POST api.example.com:443/v1/x", "which is not granted", "POST api.example.com/v1/x"})
	equal(t, refusal(t, in.get("file:///notes.txt")).Allow, "")
	equal(t, len(in.lookups)+len(in.dials), 0)
}

func TestANameThatResolvesInwardsNeedsAnAddressRule(t *testing.T) {
	for _, addr := range []string{
		"127.0.0.1", "10.0.0.1", "172.31.0.1", "192.168.0.1", "169.254.0.1", "100.64.0.1", "0.0.0.0", "224.0.0.1", "255.255.255.255",
		"::1", "::", "fd00::1", "fe80::1%eth0", "ff02::1", "fec0::1", "::ffff:10.0.0.1", "::a00:1", "64:ff9b::a00:1", "64:ff9b:1::1", "2002:7f00:1::",
	} {
		t.Run(addr, func(t *testing.T) {
			in := newInternet(t, nil, "*")
			in.names["wiki.test"] = []string{addr}
			allow := refusal(t, in.get("http://wiki.test")).Allow
			equal(t, len(in.dials), 0)

			allowed := newInternet(t, nil, "wiki.test", allow)
			allowed.names = in.names
			equal(t, allowed.arrives(api.HTTPRequest{URL: "http://wiki.test"}).Host, "wiki.test")
		})
	}
}

func TestOnlyCheckedAddressesAreDialled(t *testing.T) {
	in := newInternet(t, nil, "a.test")
	in.names["a.test"] = []string{"10.0.0.1", "203.0.113.8", "203.0.113.9"}
	dial := in.Dial
	in.Dial = func(ctx context.Context, addr netip.AddrPort) (net.Conn, error) {
		if addr.String() == "203.0.113.8:80" {
			return nil, errors.New("no route")
		}
		return dial(ctx, addr)
	}
	must(t, in.get("http://a.test"))
	equal(t, strings.Join(in.dials, " "), "203.0.113.9:80")
	equal(t, len(in.lookups), 1)
}

func TestAPooledConnectionServesOnlyRequestsCheckedForIt(t *testing.T) {
	for _, scheme := range []string{"http", "https"} {
		in := newInternet(t, nil, "example.com", "GET 10.0.0.1")
		in.names["example.com"] = []string{"10.0.0.1"}
		post := api.HTTPRequest{Method: "POST", URL: scheme + "://example.com"}
		must(t, in.get(post.URL))
		must(t, in.get(post.URL))
		equal(t, len(in.dials), 1)
		equal(t, refusal(t, in.try(post)).Reason, "which resolves to the private address 10.0.0.1")

		in.names["example.com"] = []string{"10.0.0.1", "203.0.113.1"}
		must(t, in.try(post))
		equal(t, strings.HasPrefix(in.dials[len(in.dials)-1], "203.0.113.1:"), true)
	}
}

func TestFoundrysOwnPortWinsOverEveryGrant(t *testing.T) {
	in := newInternet(t, nil, "*:4141", "localhost:4141", "0.0.0.0:4141", "[::]:4141")
	in.Forbidden = func(a netip.AddrPort) bool { return a.String() == "127.0.0.1:4141" }
	in.names["a.test"] = []string{"::ffff:127.0.0.1"}
	for _, host := range []string{"127.0.0.1", "localhost", "a.test", "0.0.0.0", "[::]", "[::ffff:7f00:1]", "[64:ff9b::7f00:1]"} {
		got := refusal(t, in.get("http://"+host+":4141"))
		equal(t, got.Reason+got.Allow, "which is Foundry's own address")
	}
	equal(t, len(in.dials), 0)
}

func TestTLSChecksTheName(t *testing.T) {
	in := newInternet(t, nil, "*")
	got := in.arrives(api.HTTPRequest{URL: "https://API.example.com./a b?q=c d"})
	equal(t, got.Proto+" "+got.TLS.ServerName+" "+got.Host+got.RequestURI, "HTTP/2.0 api.example.com api.example.com/a%20b?q=c%20d")
	if err := in.get("https://other.test"); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("got %v, want a certificate error", err)
	}
}

func TestHeadersCannotRerouteARequest(t *testing.T) {
	t.Setenv("HTTP_PROXY", "http://proxy.test")
	in := newInternet(t, nil, "a.test")
	got := in.arrives(api.HTTPRequest{Method: "POST", URL: "http://a.test/x", Body: []byte("body"), Headers: headers(
		"host", "b.test", "Connection", "Upgrade", "Upgrade", "h2c", "content-length", "1", "Transfer-Encoding", "chunked", "x-mine", "1", "Range", "bytes=0-1")})
	equal(t, got.Host+got.RequestURI+" "+got.body, "a.test/x body")
	equal(t, got.Header.Get("Connection")+got.Header.Get("Upgrade")+got.Header.Get("X-Mine")+got.Header.Get("Range"), "1bytes=0-1")
	for _, name := range []string{"X-HTTP-Method-Override", "x_original_url", "X-Forwarded-Host"} {
		refusal(t, in.try(api.HTTPRequest{URL: "http://a.test", Headers: headers(name, "x")}))
	}
	for _, bad := range []api.HTTPRequest{{Headers: headers("X", "a\r\nHost: b")}, {Headers: headers("a b", "c")}, {Method: "CONNECT"}, {Method: "GET /y"}} {
		if bad.URL = "http://a.test"; in.try(bad) == nil {
			t.Errorf("%+v was sent", bad)
		}
	}
	equal(t, len(in.received), 1)
}

func TestEveryRedirectIsChecked(t *testing.T) {
	in := newInternet(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/loop" {
			http.Redirect(w, r, "/v1/loop", http.StatusFound)
		}
	}, "a.test/v1", "inner.test")
	in.names["inner.test"] = []string{"10.0.0.1"}
	for to, allow := range map[string]string{"http://b.test": "b.test", "../admin": "GET a.test/admin", "//inner.test": "10.0.0.1", "file:///x": ""} {
		equal(t, refusal(t, in.get("http://a.test/v1/x?to="+to)).Allow, allow)
	}
	equal(t, in.answer(api.HTTPRequest{URL: "http://a.test/v1/x?to=y"}).URL, "http://a.test/v1/y")
	equal(t, in.answer(api.HTTPRequest{URL: "http://a.test/v1?to=//b.test", ManualRedirects: true}).Headers["Location"][0], "//b.test")
	if err := in.get("http://a.test/v1/loop"); err == nil || !strings.Contains(err.Error(), "10 redirects") {
		t.Errorf("got %v, want the redirect limit", err)
	}
	for code, want := range map[string]string{"301": "GET ", "302": "GET ", "303": "GET ", "307": "POST body", "308": "POST body"} {
		got := in.arrives(api.HTTPRequest{Method: "POST", URL: "http://a.test/v1?to=/v1/y&code=" + code, Body: []byte("body")})
		equal(t, got.Method+" "+got.body, want)
	}
}

func TestRequestsAndResponsesAreBounded(t *testing.T) {
	big := make([]byte, maxResponseBytes+1)
	in := newInternet(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/zipped":
			w.Header().Set("Content-Encoding", "gzip")
			z, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
			_, _ = z.Write(big)
			z.Close()
		case "/plain":
			_, _ = w.Write(big)
		case "/fits":
			_, _ = w.Write(big[1:])
		}
	}, "a.test")
	in.Secrets = []Secret{{Name: "TOKEN", Value: strings.Repeat("long", 100), Hosts: in.Rules}}
	for i, req := range []api.HTTPRequest{
		{URL: "/zipped"}, {URL: "/plain"}, {Body: big},
		{URL: "/" + strings.Repeat("a", maxURLBytes)},
		{Headers: headers("X", strings.Repeat("a", maxHeaderBytes))},
		{Body: []byte(strings.Repeat(held, maxRequestBytes/399))},
	} {
		req.URL = "http://a.test" + req.URL
		if err := in.try(req); !errors.Is(err, ErrTooLarge) {
			t.Errorf("request %d: got %v, want ErrTooLarge", i, err)
		}
	}
	equal(t, len(in.answer(api.HTTPRequest{URL: "http://a.test/fits"}).Body), maxResponseBytes)
}

func TestCancellingEndsARequest(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	in := newInternet(t, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		cancel()
		<-r.Context().Done()
	}, "example.com")
	if _, err := in.Do(ctx, api.HTTPRequest{URL: "https://example.com"}, Gate{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want context.Canceled", err)
	}
}

func TestConcurrentRequestsGetTheirOwnAnswers(t *testing.T) {
	in := newInternet(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "https://"+r.Host+"/") }, "*.example.com")
	var wg sync.WaitGroup
	for i := range 12 {
		wg.Go(func() {
			url := "https://" + "abc"[i%3:i%3+1] + ".example.com/"
			if resp, err := in.Do(t.Context(), api.HTTPRequest{URL: url}, Gate{}); err != nil || string(resp.Body) != url {
				t.Errorf("%s: got %q, %v", url, resp.Body, err)
			}
		})
	}
	wg.Wait()
}
