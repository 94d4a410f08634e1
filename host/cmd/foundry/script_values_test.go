package main_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"foundry/host/internal/testenv"
)

func TestEachShapeOfValueReachesThePage(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "chromium")
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!doctype html><body style="height:2000px;user-select:none"><input id=n type=number><select id=s multiple><option>1<option>b</select><input id=f type=file>
			<p id=from onmousedown="x = event.x">from</p><p id=to>to</p><a href="data:,saved" download=a.txt>Save</a>
			<script>let x; const drops = []; onmouseup = (e) => drops.push(e.target.id + (e.x - x))</script>`)
	}))
	defer site.Close()
	p := newProject(t)
	p.write("out/.env", "KEY=1")
	p.write("outside.txt", "")
	p.write("s.js", `const {id: sessionId} = browser.open({});
		const act = (op, css, value) => browser.interact({sessionId, op, target: css && {css}, value});
		const fails = (f) => { try { f() } catch (e) { console.log(e.message) } };
		browser.navigate({sessionId, url: args.url});
		act("fill", "#n", 4.5);
		act("select", "#s", [1, "b"]);
		act("drag", "#from", {text: "to"});
		act("drag", "#to", {x: 30});
		act("drag", "#to", [{x: 9}, {x: -20}]);
		const [{name}] = act("click", "a").downloads;
		act("upload", "#f", name);
		act("wait", undefined, 1);
		const {y} = act("scroll", undefined, 70).scroll;
		fails(() => act("upload", "#f", ".env"));
		fails(() => act("upload", "#f", "../outside.txt"));
		fails(() => act("fill", "#n"));
		fails(() => act("fill", "#n", {secret: "NONE"}));
		const seen = browser.evaluate({sessionId, expression: "[n.value, s.selectedOptions.length, drops.slice(0, 3), f.files[0].size]"});
		browser.close({sessionId});
		fails(() => browser.observe({sessionId}));
		[...seen, y, browser.sessions({})]`)

	p.run("script", "s.js", "--browser", "--allow-evaluate", "--allow-net", site.Listener.Addr().String(), "--arg", "url="+site.URL, "--out", "out").
		answers(`["4.5",2,["to0","to30","to-20"],5,70,[]]`).
		notes(`".env" is not a file in the folder`, `"../outside.txt" is not a file in the folder`, "fill needs a value", "--secret NONE@", "there is no session")
	equal(t, "the download", p.read("out/a.txt"), "saved")
}
