package browser

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"foundry/scripting/internal/proxy"
)

func wasRefused(t *testing.T, requests ...string) {
	t.Helper()
	for _, request := range requests {
		eventually(t, request+" was refused", func() bool { return slices.Contains(logged(&web.refused), request) })
		if slices.Contains(logged(&web.received), request) {
			t.Errorf("%s arrived", request)
		}
	}
}

func TestEveryRequestIsChecked(t *testing.T) {
	route("/away", func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.FormValue("to"), http.StatusFound) })
	p := visit(t, `<img src="http://blocked.test/img"><iframe src="data:text/html,<img src='http://blocked.test/data'>"></iframe>
		<a href="https://blocked.test/link">Link</a><script>
		fetch("/away?to=http://blocked.test/fetch"); navigator.sendBeacon("https://blocked.test/beacon");
		new WebSocket("ws://blocked.test/ws"); new WebSocket("wss://blocked.test/wss");
		new Worker(URL.createObjectURL(new Blob(['fetch("http://blocked.test/worker")'])))</script>`)
	wasRefused(t, "GET blocked.test/img", "GET blocked.test/data", "GET blocked.test/fetch", "POST blocked.test/beacon",
		"GET blocked.test/ws", "GET blocked.test/wss", "GET blocked.test/worker")
	p.refuses(Action{Op: "click", Target: &Target{Text: "Link"}}, "did not load: GET blocked.test/link is not granted")
	for address, want := range map[string]string{
		"http://site.test/away?to=https://blocked.test/redirect":    "GET blocked.test/redirect is not granted",
		"http://site.test/away?to=file:///":                         "ERR_UNSAFE_REDIRECT",
		web.plain.URL + "/loopback":                                 "GET 127.0.0.1/loopback is not granted",
		strings.Replace(web.plain.URL, "127.0.0.1", "localhost", 1): "GET localhost/ is not granted",
		"file://" + web.files:                                       "must start with http", "data:text/html,hi": "must start with http", "javascript:1": "must start with http",
		"chrome://version": "must start with http", "view-source:http://site.test/": "must start with http",
	} {
		_, err := p.Navigate(t.Context(), address, 0)
		failsWith(t, err, want)
	}
	for _, request := range logged(&web.refused) {
		if !strings.Contains(request, "blocked.test") && !strings.Contains(request, "narrow.") && !strings.Contains(request, "127.0.0.1") && !strings.Contains(request, "localhost") {
			t.Errorf("the browser's own request %s was taken for a page's", request)
		}
	}
}

func echoSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := (&websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}).Upgrade(w, r, nil)
	if err == nil {
		_ = conn.WriteMessage(websocket.TextMessage, []byte("hello"))
		conn.Close()
	}
}

const trySocket = `(url) => new Promise((done) => Object.assign(new WebSocket(url), {onmessage: (e) => done(e.data), onerror: () => done("refused")}))`

func TestMethodsAndPathsHoldUnderTLS(t *testing.T) {
	serve("/docs/page", "<title>Docs</title>")
	route("/docs/socket", echoSocket)
	p := visit(t, "")
	p.has("("+trySocket+`)("ws://site.test/docs/socket")`, `"hello"`)
	equal(t, p.goTo("https://narrow.example.com/docs/page").Title, "Docs")
	p.has(`Promise.all([fetch("/docs/page"), fetch("/docs/page", {method: "POST"}), fetch("/admin")].map(async (r) => (await r).status))`, "[200,403,403]")
	p.has("("+trySocket+`)("wss://narrow.example.com/docs/socket")`, `"refused"`)
	wasRefused(t, "POST narrow.example.com/docs/page", "GET narrow.example.com/admin", "POST narrow.example.com/docs/socket")

	route("/docs/worker.js", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/javascript")
		fmt.Fprint(w, `fetch("/from/" + constructor.name)`)
	})
	p.has(`new SharedWorker("worker.js"); navigator.serviceWorker.register("worker.js").then((r) => r.unregister())`, "true")
	wasRefused(t, "GET narrow.example.com/from/SharedWorkerGlobalScope", "GET narrow.example.com/from/ServiceWorkerGlobalScope")

	// A host that is granted whole shows the browser its own certificate, which nobody has signed.
	_, err := p.Navigate(t.Context(), "https://site.test/docs/page", 0)
	failsWith(t, err, "ERR_CERT_")
}

func TestWebRTCSendsNothingPastTheProxy(t *testing.T) {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	defer socket.Close()
	visit(t, "").has(fmt.Sprintf(`async () => {
		const peer = new RTCPeerConnection({iceServers: [{urls: "stun:%s"}]});
		peer.createDataChannel("x");
		await peer.setLocalDescription();
		return new Promise((done) => peer.onicecandidate = (e) => e.candidate ? done(e.candidate.candidate) : done("none"));
	}`, socket.LocalAddr()), `"none"`)
	must(t, socket.SetReadDeadline(time.Now().Add(10*time.Millisecond)))
	if n, _, err := socket.ReadFrom(make([]byte, 1500)); err == nil {
		t.Errorf("%d bytes came over UDP", n)
	}
}

// through gets a URL by way of a gateway, with no browser.
func through(t *testing.T, g *gateway, address string) int {
	t.Helper()
	transport := &http.Transport{
		Proxy:           http.ProxyURL(&url.URL{Scheme: "http", Host: g.listener.Addr().String()}),
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
	}
	defer transport.CloseIdleConnections()
	resp, err := (&http.Client{Transport: transport}).Get(address)
	must(t, err)
	defer resp.Body.Close()
	_, _ = io.Copy(io.Discard, resp.Body)
	return resp.StatusCode
}

func TestTheProxyVerifiesTheServersWhoseTLSItEnds(t *testing.T) {
	g, err := startGateway(testConfig())
	must(t, err)
	defer g.close()
	equal(t, through(t, g, "https://narrow.example.com/docs/page"), http.StatusBadGateway)
	failsWith(t, g.explain("https://narrow.example.com/docs/page", time.Time{}), "certificate")
}

func TestAnUpstreamProxyCarriesOnlyWhatIsGranted(t *testing.T) {
	serve("/far", "")
	config, seen := testConfig(), make(chan string, 10)
	dial := config.Dial
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen <- r.Method + " " + r.Host + " " + r.Header.Get("Proxy-Authorization")
		if r.Method != http.MethodConnect {
			return
		}
		far, _ := dial(r.Context(), r.Host)
		near, _ := proxy.Accept(w)
		proxy.Join(r.Context(), near, far)
	}))
	defer upstream.Close()
	config.Proxy = "http://me:pw@" + upstream.Listener.Addr().String()
	g, err := startGateway(config)
	must(t, err)
	defer g.close()
	equal(t, through(t, g, "https://blocked.test/far"), http.StatusForbidden)
	equal(t, through(t, g, "http://site.test/far"), http.StatusOK)
	equal(t, through(t, g, "https://site.test/far"), http.StatusOK)
	equal(t, <-seen+", "+<-seen, "GET site.test Basic bWU6cHc=, CONNECT site.test:443 Basic bWU6cHc=")

	config.Proxy = "ftp://me:pw@host"
	_, err = startGateway(config)
	failsWith(t, err, "must be a URL such as")
}

func TestASOCKSProxyIsGivenTheName(t *testing.T) {
	serve("/far", "")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	config, asked := testConfig(), make(chan string, 1)
	dial := config.Dial
	go func() {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		greeting, request := make([]byte, 3), make([]byte, 5+len("site.test")+2)
		_, _ = io.ReadFull(near, greeting)
		_, _ = near.Write([]byte{5, 0})
		_, _ = io.ReadFull(near, request)
		asked <- string(request[5:])
		_, _ = near.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
		far, _ := dial(t.Context(), "site.test:80")
		proxy.Join(t.Context(), near, far)
	}()
	config.Proxy = "socks5://" + listener.Addr().String()
	g, err := startGateway(config)
	must(t, err)
	defer g.close()
	equal(t, through(t, g, "http://site.test/far"), http.StatusOK)
	equal(t, <-asked, "site.test\x00\x50")
}
