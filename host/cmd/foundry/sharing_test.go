package main_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"foundry/host/internal/pull/pulltest"
	"foundry/host/internal/run"
)

// publish serves the working folder. The cache is shared and a port comes round again,
// so the addresses have a part that no earlier test has used.
func publish(t *testing.T, p *project) (web *httptest.Server, base string) {
	prefix := "/" + run.Hash([]byte(p.dir))[:12]
	web = httptest.NewServer(http.StripPrefix(prefix, http.FileServer(http.Dir(p.dir))))
	t.Cleanup(web.Close)
	return web, web.URL + prefix
}

func TestAddPinsAPluginOfARegistryWhichThenRunsOffline(t *testing.T) {
	t.Parallel()
	registry := pulltest.Start(t, false)
	p := newProject(t).install("crew", "kit")
	repository := "team-" + run.Hash([]byte(p.dir))[:12] + "/crew:1.0"
	const mediaType = "application/vnd.oci.image.manifest.v1+json"
	pushed := registry.Push(repository, mediaType, pulltest.Archive("plugin.wasm", p.read("crew.wasm")))
	tag := "oci://" + registry.Host + "/" + repository
	const before = "# Our agents.\r\n[limits] # low\r\nmax_turns = 5"
	p.write("foundry.toml", before)

	p.run("add", tag, "--set", "stall=never").exits(0).prints("Permissions asked for", "secret CREW_TOKEN", "none: no network", "Added [plugins.crew]")

	written := p.read("foundry.toml")
	equal(t, "the config", strings.Split(strings.TrimPrefix(written, before), "\r\n")[:6], []string{
		"", "", "[plugins.crew]", fmt.Sprintf(`source = "%s@%s"`, tag, pushed.Digest),
		fmt.Sprintf("sha256 = %q", run.Hash([]byte(p.read("crew.wasm")))), `config = { stall = "never" }`,
	})
	contains(t, written, `# Asked for, and not granted: secrets = { CREW_TOKEN = ["api.example.com"] }`)
	p.run("add", tag).exits(0).prints("already lists it")
	p.run("add", tag, "--allow-net", "example.com").exits(2).notes("flags were not written")

	registry.Push(repository, mediaType, pulltest.Layer{MediaType: "application/wasm", Data: []byte(p.read("kit.wasm"))})
	p.run("add", tag).exits(2).notes("listed already", "--against crew", run.Hash([]byte(p.read("kit.wasm"))))
	p.run("inspect", tag, "--against", "crew").exits(0).prints("+ add", "- sign_in")
	equal(t, "the config", p.read("foundry.toml"), written)

	registry.Stop()
	p.run("call", "crew", "diary").exits(0)
	p.run("call", tag, "diary").exits(0)
}

func TestARunOfAnAddressGoesOnWithoutIt(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	web, base := publish(t, p)
	address := base + "/kit.wasm"
	model := p.script(calls(`pay {"to":"ann"}`), says("Paid."))

	p.run("run", address, "--allow-write", ".", "-p", "Pay.").exits(3).notes("Downloading", "#sha256="+run.Hash([]byte(p.read("kit.wasm"))))
	p.configure("[plugins.other]\nsource = %q\nsha256 = %q", address+"?again", strings.Repeat("0", 64))
	p.run("call", "other", "now").exits(2).notes("foundry.toml:2", "not the pinned")
	p.run("inspect", base+"/absent.wasm").exits(2).notes("404")
	p.configure("")

	web.Close()
	p.run("approve", "last", "--data", p.home+"/foundry").exits(0).answers("Paid.")
	contains(t, texts(lastRequest(t, model), "tool")[0], "payment 1")
	p.run("call", address, "add", `{"a":1,"b":2}`).exits(0).answers("3")
}

func TestAnExtismManifestAsksAndIsGrantedNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit", "fetch", "files")
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "The page.") }))
	defer site.Close()
	host := strings.TrimPrefix(site.URL, "http://")
	p.write("conf/web.json", fmt.Sprintf(`{"wasm":[{"path":"../fetch.wasm"}],"allowed_hosts":[%q],"allowed_paths":{"ro:/srv":"/data"},"timeout_ms":1}`, host))
	fetch := fmt.Sprintf(`{"url":%q}`, site.URL)

	p.run("inspect", "conf/web.json").exits(0).prints("net "+host, "read /data", "none: no network")
	p.run("call", "conf/web.json", "fetch", fetch).exits(1).notes("--allow-net " + host)
	p.run("add", "conf/web.json", "--allow-net", host).exits(0)
	contains(t, p.read("foundry.toml"), `source = "./conf/web.json"`, `# Asked for, and not granted: read = { "/data" = "FOLDER" }`)
	p.run("call", "web", "fetch", fetch).exits(0).prints("The page.")
	p.run("call", "files.wasm", "write", `{"path":"/w/fetch.wasm","content":"x"}`, "--allow-write", ".:/w").exits(1).notes("fetch.wasm")

	_, base := publish(t, p)
	p.write("kit.json", fmt.Sprintf(`{"wasm":[{"url":"%s/kit.wasm","hash":%q}],"config":{"region":"north","unknown":"x"}}`, base, run.Hash([]byte(p.read("kit.wasm")))))
	p.run("call", base+"/kit.json", "whoami").exits(0).prints("region=north")
	p.run("call", "kit.json", "whoami", "--set", "region=south").exits(0).prints("region=south")
	model := p.script(calls(`pay {"to":"ann"}`, "whoami"), says("Done."))
	p.run("run", "kit.json", "-p", "Go.").exits(3)
	p.run("approve", "last").exits(0)
	contains(t, texts(lastRequest(t, model), "tool")[1], "region=north")

	inline := base64.StdEncoding.EncodeToString([]byte("\x00asm"))
	for manifest, want := range map[string]string{
		`{"wasm":[{"data":"` + inline + `","hash":"00"}]}`:  "not the 00 that it gives",
		`{"wasm":[{"path":"kit.wasm"}]}`:                    `needs "url" or "data"`,
		`{"wasm":[{"path":"a.wasm"},{"path":"b.wasm"}]}`:    "lists 2 modules",
		`{"wasm":[{"path":"a"}],"allowed_hosts":["a b c"]}`: "allowed_hosts",
		`["wasm"]`: "not an Extism manifest",
	} {
		p.write("bad.json", manifest)
		p.run("inspect", base+"/bad.json").exits(2).notes(want)
	}
}
