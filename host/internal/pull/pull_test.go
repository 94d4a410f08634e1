package pull_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"foundry/host/internal/cache"
	"foundry/host/internal/pull"
	"foundry/host/internal/pull/pulltest"
	"foundry/host/internal/testenv"
)

const limit = 1 << 20

func newClient(t *testing.T) *pull.Client {
	store, err := cache.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return &pull.Client{Cache: store}
}

// get returns a file's text and its pinned reference, or the error after "error: ".
func get(t *testing.T, c *pull.Client, source, want string) (text, pinned string) {
	r, err := pull.Parse(source)
	var file pull.File
	if err == nil {
		file, err = c.Get(t.Context(), r, want, limit)
	}
	if err != nil {
		return "error: " + err.Error(), ""
	}
	return string(file.Body), file.Source
}

// expect takes an error that holds the text, and only a file that is the text.
func expect(t *testing.T, c *pull.Client, source, want string) (pinned string) {
	t.Helper()
	got, pinned := get(t, c, source, "")
	if problem, ok := strings.CutPrefix(want, "error: "); got != want && (!ok || !strings.HasPrefix(got, "error: ") || !strings.Contains(got, problem)) {
		t.Errorf("%s: got %.300q, want %q", source, got, want)
	}
	return pinned
}

func hash(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func wasm(text string) pulltest.Layer {
	return pulltest.Layer{MediaType: "application/wasm", Data: []byte(text)}
}

func TestEachLayoutOfARegistry(t *testing.T) {
	t.Parallel()
	registry, c := pulltest.Start(t, false), newClient(t)
	type layers = []pulltest.Layer
	archive, zeros := pulltest.Archive, strings.Repeat("\x00", limit+1)
	for name, tc := range map[string]struct {
		layers layers
		want   string
	}{
		"artifact":  {layers{wasm("A")}, "A"},
		"legacy":    {layers{{MediaType: "text/markdown", Data: []byte("Read me.")}, {MediaType: "application/vnd.wasm.content.layer.v1+wasm", Data: []byte("B")}}, "B"},
		"oras":      {layers{{MediaType: oci.MediaTypeImageLayer, Title: "shop.wasm", Data: []byte("C")}}, "C"},
		"image":     {layers{archive("plugin.wasm", "old"), archive("etc/plugin.wasm", "other", "./plugin.wasm", "D"), archive("README", "")}, "D"},
		"deleted":   {layers{archive("plugin.wasm", "old"), archive(".wh.plugin.wasm", "")}, "error: holds no plugin"},
		"unrelated": {layers{archive("bin/sh", "ELF")}, "error: holds no plugin"},
		"two":       {layers{wasm("1"), wasm("2")}, "error: holds 2 modules"},
		"large":     {layers{wasm(zeros)}, "error: larger than 1 MiB"},
		"bomb":      {layers{archive("plugin.wasm", zeros)}, "error: larger than 1 MiB"},
		"padded":    {layers{archive("padding", strings.Repeat(zeros, 4), "plugin.wasm", "E")}, "error: unpack to more than 4 MiB"},
		"garbled":   {layers{{MediaType: oci.MediaTypeImageLayerGzip, Data: []byte("\x1f\x8bnot gzip")}}, "error: cannot be unpacked"},
	} {
		registry.Push(name+":1", oci.MediaTypeImageManifest, tc.layers...)
		expect(t, c, "oci://"+registry.Host+"/"+name+":1", tc.want)
	}

	docker := archive("plugin.wasm", "F")
	docker.MediaType = "application/vnd.docker.image.rootfs.diff.tar.gzip"
	image := registry.Push("hyper:image", "application/vnd.docker.distribution.manifest.v2+json", docker)
	attestation := registry.Push("hyper:attestation", oci.MediaTypeImageManifest, pulltest.Layer{MediaType: "application/vnd.in-toto+json", Data: []byte("[]")})
	image.Platform, attestation.Platform = &oci.Platform{OS: "linux", Architecture: "amd64"}, &oci.Platform{OS: "unknown", Architecture: "unknown"}
	index := registry.PushIndex("hyper:latest", attestation, image)
	if pinned := expect(t, c, "oci://"+registry.Host+"/hyper", "F"); !strings.HasSuffix(pinned, "/hyper@"+index.Digest.String()) {
		t.Errorf("want the index's digest in %s", pinned)
	}
	expect(t, c, "oci://"+registry.Host+"/hyper:2", "error: does not have it")
}

func TestAPinOutlastsAMovedTagAndTheRegistry(t *testing.T) {
	t.Parallel()
	registry, c := pulltest.Start(t, false), newClient(t)
	tag := "oci://" + registry.Host + "/shop:1"
	registry.Push("shop:1", oci.MediaTypeImageManifest, wasm("first"))
	pinned := expect(t, c, tag, "first")

	registry.Push("shop:1", oci.MediaTypeImageManifest, wasm("second"))
	expect(t, c, tag, "first")
	expect(t, newClient(t), pinned, "first")
	c.Refresh = true
	expect(t, c, tag, "second")

	blob := filepath.Join("docker/registry/v2/blobs/sha256", hash("first")[:2], hash("first"), "data")
	testenv.WriteFile(t, registry.Dir, blob, "FIRST")
	expect(t, newClient(t), pinned, "error: does not match its digest")

	registry.Stop()
	expect(t, c, pinned, "first")
	expect(t, c, tag, "second")
	expect(t, newClient(t), tag, "error: cannot be reached")
}

// login returns the path of a config such as docker login writes.
func login(t *testing.T, host, password string) string {
	auth := base64.StdEncoding.EncodeToString([]byte(pulltest.User + ":" + password))
	return testenv.WriteFile(t, t.TempDir(), "config.json", fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, host, auth))
}

func TestAPrivateRegistryTakesDockersLogin(t *testing.T) {
	t.Parallel()
	registry, c := pulltest.Start(t, true), newClient(t)
	registry.Push("shop:1", oci.MediaTypeImageManifest, wasm("private"))
	source := "oci://" + registry.Host + "/shop:1"

	expect(t, c, source, "error: docker login "+registry.Host)
	c.DockerConfig = login(t, registry.Host, "wrong")
	expect(t, c, source, "error: docker login")
	c.DockerConfig = login(t, registry.Host, pulltest.Password)
	expect(t, c, source, "private")
}

// Public registries give out tokens, even to those who have no account.
func TestARegistryThatWantsATokenGetsOne(t *testing.T) {
	t.Parallel()
	registry := pulltest.Start(t, false)
	registry.Push("open:1", oci.MediaTypeImageManifest, wasm("public"))
	registry.Push("shut:1", oci.MediaTypeImageManifest, wasm("private"))
	behind := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: registry.Host})
	gate := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scope := r.FormValue("scope")
		if parts := strings.Split(r.URL.Path, "/"); len(parts) > 2 {
			scope = "repository:" + parts[2] + ":pull"
		}
		switch _, password, _ := r.BasicAuth(); {
		case r.URL.Path == "/token" && (scope == "repository:open:pull" || password == pulltest.Password):
			fmt.Fprintf(w, `{"token": %q}`, scope)
		case r.Header.Get("Authorization") == "Bearer "+scope:
			behind.ServeHTTP(w, r)
		default:
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="http://%s/token",service="test",scope=%q`, r.Host, scope))
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer gate.Close()
	c, host := newClient(t), gate.Listener.Addr().String()

	expect(t, c, "oci://"+host+"/open:1", "public")
	expect(t, c, "oci://"+host+"/shut:1", "error: docker login "+host)
	c.DockerConfig = login(t, host, pulltest.Password)
	expect(t, c, "oci://"+host+"/shut:1", "private")
}

func TestAnAddressIsPinnedCachedAndBounded(t *testing.T) {
	t.Parallel()
	var published atomic.Value
	published.Store("first")
	web := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/shop.wasm":
			_, _ = io.WriteString(w, published.Load().(string))
		case "/latest":
			http.Redirect(w, r, "/shop.wasm", http.StatusFound)
		case "/circle":
			http.Redirect(w, r, "/circle", http.StatusFound)
		case "/page":
			_, _ = io.WriteString(w, "<!DOCTYPE html><title>shop.wasm</title>")
		case "/short":
			w.Header().Set("Content-Length", "100")
		case "/endless":
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 64<<10))
			}
		default:
			http.NotFound(w, r)
		}
	}))
	defer web.Close()
	trusting := func() *pull.Client {
		c := newClient(t)
		c.Transport = web.Client().Transport
		return c
	}
	c, address := trusting(), web.URL+"/shop.wasm"
	for path, want := range map[string]string{
		"/latest": "first", "/circle": "error: more than 10", "/page": "error: a web page", "/short": "error: cut short",
		"/endless": "error: larger than 1 MiB", "/absent": "error: 404",
	} {
		expect(t, c, web.URL+path, want)
	}
	expect(t, newClient(t), address, "error: certificate")
	pinned := expect(t, c, address, "first")

	// A damaged copy is downloaded again.
	if err := os.WriteFile(filepath.Join(c.Cache.Dir(), "downloads", hash("first"), "body"), []byte("worse"), 0o600); err != nil {
		t.Fatal(err)
	}
	expect(t, c, pinned, "first")
	published.Store("second")
	expect(t, trusting(), pinned, "error: not the pinned "+hash("first"))
	if got, _ := get(t, c, address, hash("second")); got != "second" {
		t.Errorf("for a new pin in the config, got %q", got)
	}

	web.Close()
	expect(t, c, pinned, "first")
	if got, _ := get(t, c, address, strings.ToUpper(hash("first"))); got != "first" {
		t.Errorf("for an old pin in the config, got %q", got)
	}
}

// redirector answers every request itself, so nothing is dialled.
type redirector struct {
	to    string
	asked []string
}

func (r *redirector) RoundTrip(req *http.Request) (*http.Response, error) {
	r.asked = append(r.asked, req.URL.String())
	return &http.Response{StatusCode: http.StatusFound, Header: http.Header{"Location": {r.to}}, Body: http.NoBody}, nil
}

func TestReferencesAndRedirectsThatAreRefused(t *testing.T) {
	t.Parallel()
	for to, want := range map[string]string{"http://plain.invalid/a.wasm": "error: use https", "https://localhost/a.wasm": "error: leads to this machine"} {
		transport := &redirector{to: to}
		if expect(t, &pull.Client{Transport: transport}, "https://site.invalid/a.wasm", want); len(transport.asked) != 1 {
			t.Errorf("the redirect was followed: %v", transport.asked)
		}
	}
	transport := &redirector{}
	for source, want := range map[string]string{
		"http://site.invalid/a.wasm":            "use https",
		"https://me:pw@site.invalid/a.wasm":     "a password",
		"ftp://site.invalid/a.wasm":             "cannot download from ftp",
		"https:///a.wasm":                       "not a valid address",
		"https://site.invalid/a.wasm#sha256=12": "64 hexadecimal digits",
		"oci://site.invalid":                    "oci://HOST/REPOSITORY:TAG",
		"oci://site.invalid/Shop:1":             "lower case",
	} {
		expect(t, &pull.Client{Transport: transport}, source, "error: "+want)
	}
	if len(transport.asked) > 0 {
		t.Errorf("requests were made: %v", transport.asked)
	}
}
