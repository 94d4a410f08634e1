package browser

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const patience = time.Minute

// web stands in for every host: port 443 leads to a server with TLS, and any other
// to one without. Hosts whose names start with "blocked" are not granted, nor is
// loopback. narrow.example.com is granted for GET under /docs.
var web struct {
	plain, secure *httptest.Server
	files         string
	shared        *Session

	mu       sync.Mutex
	routes   map[string]http.HandlerFunc
	received []string
	refused  []string
}

func TestMain(m *testing.M) {
	if os.Getenv(victimVariable) != "" {
		runVictim()
	}
	web.routes = map[string]http.HandlerFunc{}
	web.plain, web.secure = httptest.NewServer(http.HandlerFunc(answer)), httptest.NewUnstartedServer(http.HandlerFunc(answer))
	web.secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	web.secure.StartTLS()
	var err error
	if web.files, err = os.MkdirTemp("", "foundry-test-"); err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	if web.shared != nil {
		web.shared.Close()
	}
	os.RemoveAll(web.files)
	os.Exit(code)
}

func answer(w http.ResponseWriter, r *http.Request) {
	web.mu.Lock()
	web.received = append(web.received, r.Method+" "+r.Host+r.URL.Path)
	route := web.routes[r.URL.Path]
	web.mu.Unlock()
	if route == nil {
		route = http.NotFound
	}
	w.Header().Set("Cache-Control", "no-store")
	route(w, r)
}

func check(_ context.Context, method, address string) error {
	u, err := url.Parse(address)
	if err != nil {
		return err
	}
	host := u.Hostname()
	narrow := host == "narrow.example.com" && method == http.MethodGet && strings.HasPrefix(u.Path, "/docs")
	if narrow || strings.HasSuffix(host, ".test") && !strings.HasPrefix(host, "blocked") {
		return nil
	}
	if method != http.MethodConnect {
		web.mu.Lock()
		web.refused = append(web.refused, method+" "+host+u.Path)
		web.mu.Unlock()
	}
	return fmt.Errorf("%s %s%s is not granted", method, host, u.Path)
}

func testConfig() Config {
	return Config{
		Check: check,
		Tunnel: func(ctx context.Context, hostPort string) error {
			return check(ctx, http.MethodConnect, "https://"+hostPort)
		},
		Dial: func(ctx context.Context, hostPort string) (net.Conn, error) {
			server := web.plain
			if strings.HasSuffix(hostPort, ":443") {
				server = web.secure
			}
			return new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
		},
		Downloads: web.files,
		Upload:    func(name string) (io.ReadCloser, error) { return os.OpenInRoot(web.files, name) },
	}
}

func route(path string, handler http.HandlerFunc) {
	web.mu.Lock()
	defer web.mu.Unlock()
	web.routes[path] = handler
}

func serve(path, html string) {
	route(path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		fmt.Fprint(w, "<!doctype html>"+html)
	})
}

func logged(list *[]string) []string {
	web.mu.Lock()
	defer web.mu.Unlock()
	return slices.Clone(*list)
}

func needBrowser(t testing.TB) string {
	t.Helper()
	path, err := Find("")
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal("this test needs chromium on PATH")
	} else if err != nil {
		t.Skip("this test needs chromium on PATH")
	}
	return path
}

// page is a session whose methods fail the test.
type page struct {
	*Session
	t testing.TB
}

// open starts a browser of the test's own.
func open(t testing.TB, config Config) page {
	t.Helper()
	needBrowser(t)
	s, err := Open(t.Context(), config)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return page{s, t}
}

// visit shows some HTML in the browser that the tests share.
func visit(t testing.TB, html string) page {
	t.Helper()
	needBrowser(t)
	if web.shared == nil {
		s, err := Open(t.Context(), testConfig())
		must(t, err)
		web.shared = s
		roots := x509.NewCertPool()
		roots.AddCert(web.secure.Certificate())
		s.gateway.transport.TLSClientConfig.RootCAs = roots
	}
	p := page{web.shared, t}
	p.secrets.hidden = nil
	serve("/"+t.Name(), html)
	p.goTo("http://site.test/" + t.Name())
	return p
}

func (p page) goTo(url string) Result {
	p.t.Helper()
	r, err := p.Navigate(p.t.Context(), url, int(patience.Milliseconds()))
	must(p.t, err)
	return r
}

func (p page) do(a Action) Result {
	p.t.Helper()
	a.TimeoutMS = int(patience.Milliseconds())
	r, err := p.Interact(p.t.Context(), a)
	must(p.t, err)
	return r
}

func (p page) click(target Target) Result {
	p.t.Helper()
	return p.do(Action{Op: "click", Target: &target})
}

// refuses tries an action once, and returns its error, which must hold want.
func (p page) refuses(a Action, want string) string {
	p.t.Helper()
	a.TimeoutMS = 1
	_, err := p.Interact(p.t.Context(), a)
	failsWith(p.t, err, want)
	return err.Error()
}

func (p page) see(q Query) Observation {
	p.t.Helper()
	o, err := p.Observe(p.t.Context(), q)
	must(p.t, err)
	return o
}

// element returns the first element with a name.
func (p page) element(name string) Element {
	p.t.Helper()
	o := p.see(Query{Detail: true})
	i := slices.IndexFunc(o.Elements, func(e Element) bool { return e.Name == name })
	if i < 0 {
		p.t.Fatalf("no element is called %q in %s", name, asJSON(o))
	}
	return o.Elements[i]
}

// has checks the JSON of an expression in the page.
func (p page) has(expression, want string) {
	p.t.Helper()
	got, err := p.Evaluate(p.t.Context(), expression)
	must(p.t, err)
	if string(got) != want {
		p.t.Errorf("%s is %s, want %s", expression, got, want)
	}
}

func css(selector string) *Target { return &Target{CSS: selector} }

func asJSON(v any) string {
	encoded, _ := json.Marshal(v)
	return string(encoded)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func failsWith(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got the error %v, want one with %q", err, want)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("it never happened that " + what)
		}
	}
}

func savedFile(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(web.files, name))
	must(t, err)
	return string(data)
}
