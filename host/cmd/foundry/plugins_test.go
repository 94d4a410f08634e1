package main_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestFilesPluginFindsAndFixesATypo(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("files")
	p.write("src/greet.go", "package src\n\n// TODO: helo is misspelt\n")
	p.write(".env", "HIDDEN=TODO")
	const edit = `edit {"path":"src/greet.go","old":"helo","new":"hello"}`

	p.run("run", "files.wasm", "-p", "search pattern=TODO").exits(0).prints("--allow-read").notes("asks for")
	p.run("run", "files.wasm", "--allow-read", ".", "-p", "search pattern=TODO").exits(0).prints("src/greet.go:3:").hides("HIDDEN", "asks for")
	results, _ := p.try([]string{"files.wasm", "--allow-read", "."}, edit)
	contains(t, results[0], "--allow-write")

	results, _ = p.try([]string{"files.wasm", "--allow-write", ".", "--yes"},
		edit, `write {"path":"docs/note.md","content":"Fixed."}`, `read {"path":"src/greet.go"}`, `list {"glob":"*.md"}`)
	contains(t, results[2], "hello is misspelt")
	contains(t, results[3], "docs/note.md")
	equal(t, "new file", p.read("docs/note.md"), "Fixed.")
}

func TestFetchPluginReadsALongPageInParts(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("fetch")
	web := newSite(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<html><title>Guide</title><script>track()</script><h1>Start</h1><a href="/next">Next</a>`,
			strings.Repeat("<p>Some words of filler.</p>", 1200), "<p>The end.</p>")
	})
	first := fmt.Sprintf(`fetch {"url":%q}`, web.url)

	results, _ := p.try([]string{"fetch.wasm"}, first)
	flag, _ := remedy(t, results[0])
	results, _ = p.try(append(flag, "fetch.wasm"), first, fmt.Sprintf(`fetch {"url":%q,"page":2}`, web.url))

	contains(t, results[0], "Guide", "# Start", "[Next]("+web.url+"/next)")
	lacks(t, results[0], "track()", "The end.")
	contains(t, results[1], "The end.")
	equal(t, "downloads", web.visits(), 1)
}

func TestMemoryPluginCarriesANoteToItsOwnersNextConversation(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("memory")
	p.try([]string{"memory.wasm", "--owner", "ann"}, `remember {"text":"Deploys happen on Tuesdays"}`)
	server := p.script(says("Done."))

	p.ask("memory.wasm", "--owner", "ann").exits(0)
	contains(t, string(lastRequest(t, server).Body), "Deploys happen on Tuesdays")
	p.ask("memory.wasm", "--owner", "bob").exits(0)
	lacks(t, string(lastRequest(t, server).Body), "Tuesdays")
}

func TestAuditPluginRecordsOutcomesWithoutPayloads(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit", "audit")
	p.configure("[limits]\ndrain_timeout = '2m'")
	web := newSite(t, greet)
	p.try([]string{"kit.wasm", "audit.wasm"}, `echo {"text":"private"}`, `fail {"text":"private"}`, get(web.url))

	p.run("call", "audit.wasm", "audit_log").exits(0).
		prints("tool.completed", "tool.failed", "grant.denied", "run.completed", `"tool":"echo"`).
		hides("private", web.host, "Done.")
}
