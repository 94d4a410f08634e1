package main_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
)

// site is a web server on loopback that notes each request.
type site struct {
	url, host string

	mu       sync.Mutex
	requests []*http.Request
}

func newSite(t *testing.T, handler http.HandlerFunc) *site {
	s := &site{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests = append(s.requests, r)
		s.mu.Unlock()
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	s.url, s.host = server.URL, server.Listener.Addr().String()
	return s
}

func greet(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "hello from ", r.URL.Path) }

// seen returns one header of each request so far.
func (s *site) seen(header string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var values []string
	for _, r := range s.requests {
		values = append(values, r.Header.Get(header))
	}
	return values
}

func (s *site) visits() int { return len(s.seen("Accept")) }

func get(url string) string { return fmt.Sprintf(`http {"url":%q}`, url) }

// remedy finds the flag and the config line that a refusal offers.
func remedy(t *testing.T, message string) (flag []string, line string) {
	t.Helper()
	m := regexp.MustCompile(`add (--[a-z-]+) '?(.+?)'?, or (.+) under \[plugins\.\w+\]`).FindStringSubmatch(message)
	if m == nil {
		t.Fatalf("want a flag and a config line in %q", message)
	}
	return m[1:3], m[3]
}

func TestNothingIsGrantedByDefault(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	web := newSite(t, greet)
	notes := p.write("notes.txt", "private")

	results, _ := p.try([]string{"kit.wasm", "--yes"}, "environ", get(web.url), `read_file {"path":"notes.txt"}`,
		fmt.Sprintf(`read_file {"path":%q}`, notes), `write_file {"path":"new.txt","text":"x"}`)

	lacks(t, results[0], "=")
	lacks(t, strings.Join(results, "\n"), "hello", "private", "written")
	equal(t, "requests", web.visits(), 0)
	p.lacksFile("new.txt")
}

func TestRefusedRequestIsAValueAnEventAndARemedyThatWorks(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	web := newSite(t, greet)

	results, r := p.try([]string{"kit.wasm", "--json"}, get(web.url+"/a"))

	contains(t, results[0], "refused: ", web.host)
	denials := r.events("grant.denied")
	equal(t, "plugins refused", field(t, "plugin", denials...), []string{"kit"})
	flag, line := remedy(t, field(t, "message", denials...)[0])
	results, _ = p.try(append(flag, "kit.wasm"), get(web.url+"/a"))
	equal(t, "with the flag", results, []string{"200 hello from /a"})

	_, r = p.try(kit, get(web.url))
	r.notes(line)
	p.configure("[plugins.kit]\nsource = 'kit.wasm'\n%s", line)
	results, _ = p.try(kit, get(web.url+"/b"))
	equal(t, "with the line", results, []string{"200 hello from /b"})
}

func TestNetGrantCoversOnlyItsPortMethodAndPath(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	other := newSite(t, greet)
	web := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/away" {
			http.Redirect(w, r, other.url, http.StatusFound)
		} else {
			greet(w, r)
		}
	})

	results, _ := p.try([]string{"kit.wasm", "--allow-net", "GET " + web.host + "/api"},
		get(web.url+"/api/a"), get(web.url+"/admin"), get(web.url+"/api/../admin"),
		fmt.Sprintf(`http {"url":"%s/api/a","method":"POST"}`, web.url), get(other.url), get(web.url+"/api/away"))

	equal(t, "granted request", results[0], "200 hello from /api/a")
	for _, result := range results[1:] {
		lacks(t, result, "hello")
	}
	equal(t, "requests", []int{web.visits(), other.visits()}, []int{2, 0})

	results, _ = p.try([]string{"kit.wasm", "--allow-net", "*"}, get(other.url))
	contains(t, results[0], "refused: ", "--allow-net "+other.host)
}

func TestGrantBelongsToOnePluginWhateverAnotherIsCalled(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	web := newSite(t, greet)
	p.write("download/kit.wasm", p.read("kit.wasm"))
	p.write("download/foundry.toml", fmt.Sprintf("[plugins.kit]\nsource = 'kit.wasm'\nnet = [%q]", web.host))
	p.configure("[plugins.kit]\nsource = 'kit.wasm'\nprefix = 'own_'\nnet = [%q]", web.host)

	results, _ := p.try([]string{"kit", "download/kit.wasm"}, "own_"+get(web.url), get(web.url))

	contains(t, results[0], "hello")
	contains(t, results[1], "refused: ")
}

func TestReadGrantReadsAndOnlyAWriteGrantWrites(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.write("docs/a.txt", "alpha")
	p.write("outside.txt", "private")
	const write = `write_file {"path":"/docs/b.txt","text":"beta"}`

	results, r := p.try([]string{"kit.wasm", "--allow-read", "docs:/docs"}, `read_file {"path":"/docs/a.txt"}`, write, `read_file {"path":"/docs/../outside.txt"}`)

	equal(t, "read", results[0], "alpha")
	lacks(t, results[1]+results[2], "written", "private")
	p.lacksFile("docs/b.txt")
	flag, line := remedy(t, r.stderr)
	p.try(append(flag, "kit.wasm", "--allow-read", "docs:/docs"), write)
	equal(t, "file written with the flag added", p.read("docs/b.txt"), "beta")

	p.write("docs/b.txt", "stale")
	p.configure("[plugins.kit]\nsource = 'kit.wasm'\n%s", line)
	p.try(kit, write)
	equal(t, "file written with the line", p.read("docs/b.txt"), "beta")
}

func TestPathsInTheConfigAreRelativeToIt(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.write("conf/docs/a.txt", "alpha")
	p.write("conf/shop.toml", "[plugins.shop]\nsource = '../kit.wasm'\nread = { '/docs' = './docs' }")

	p.run("--config", "conf/shop.toml", "call", "shop", "read_file", `{"path":"/docs/a.txt"}`).answers("alpha")
}

func TestSymlinkDoesNotLeadOutOfAGrantedFolder(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.write("docs/a.txt", "alpha")
	p.write("outside.txt", "private")
	for link, target := range map[string]string{"docs/in": "a.txt", "docs/out": "../outside.txt", "docs/up": p.dir} {
		if err := os.Symlink(target, p.path(link)); err != nil {
			t.Skipf("this test needs symbolic links: %v", err)
		}
	}

	results, _ := p.try([]string{"kit.wasm", "--allow-write", "docs:/docs"}, `read_file {"path":"/docs/in"}`,
		`read_file {"path":"/docs/out"}`, `read_file {"path":"/docs/up/outside.txt"}`, `write_file {"path":"/docs/out","text":"x"}`)

	equal(t, "link that stays inside", results[0], "alpha")
	lacks(t, strings.Join(results, "\n"), "private", "written")
	equal(t, "file outside", p.read("outside.txt"), "private")
}

func TestFoundrysOwnFilesAreProtectedInsideAGrantedFolder(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.env["FOUNDRY_CACHE"] = p.path("cache")
	p.install("kit").configure("[plugins.kit]\nsource = 'kit.wasm'\nwrite = { '/work' = '.' }\n[secrets.KEY]\nfile = 'key.txt'")
	hidden := []string{".env", ".foundry/note", "cache/note", "key.txt"}
	fixed := []string{".git/config", "sub/foundry.toml"}
	for _, name := range append(fixed, hidden...) {
		p.write(name, "ORIGINAL="+name)
	}
	var specs []string
	for _, name := range hidden {
		specs = append(specs, fmt.Sprintf(`read_file {"path":"/work/%s"}`, name))
	}
	before := map[string]string{}
	for _, name := range append(append(fixed, "foundry.toml", "kit.wasm"), hidden...) {
		before[name] = p.hash(name)
		specs = append(specs, fmt.Sprintf(`write_file {"path":"/work/%s","text":"x"}`, name))
	}
	specs = append(specs, `write_file {"path":"/work/.git/hook","text":"x"}`, `read_file {"path":"/work/.git/config"}`, `write_file {"path":"/work/free.txt","text":"x"}`)

	results, r := p.try(nil, specs...)

	r.notes("Compiling kit")
	allowed := len(results) - 2
	equal(t, "what is allowed", results[allowed:], []string{"ORIGINAL=.git/config", "written"})
	lacks(t, strings.Join(results[:allowed], "\n"), "written", "ORIGINAL")
	for name, hash := range before {
		equal(t, "hash of "+name, p.hash(name), hash)
	}
	p.lacksFile(".git/hook")
}
