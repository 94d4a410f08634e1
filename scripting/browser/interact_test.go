package browser

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnOldRefNeverReachesAnotherElement(t *testing.T) {
	p := visit(t, `<button id=to onclick="sent++">To Ann</button><button id=old onclick="sent++">Old</button>
		<ul><li><b id=who>Ann</b> <button onclick="sent++">Send</button><li><b>Bob</b> <button>Send</button></ul><script>let sent = 0</script>`)
	refs := map[string]*Target{}
	for _, name := range []string{"To Ann", "Old", "Send"} {
		refs[name] = &Target{Ref: p.element(name).Ref}
	}
	equal(t, p.element("Old").Ref, refs["Old"].Ref)
	p.has(`to.textContent = "To Eve"; old.replaceWith(old.cloneNode(true)); who.textContent = "Eve"; sent`, "0")
	for range 2 {
		p.refuses(Action{Op: "click", Target: refs["To Ann"]}, `stale: the button "To Ann" is now the button "To Eve"`)
		p.refuses(Action{Op: "click", Target: refs["Old"]}, "stale: its element has left the page")
		p.refuses(Action{Op: "click", Target: refs["Send"]}, `stale: it was by "Ann", and is now by "Eve"`)
		p.see(Query{}) // which must not bring them back
	}
	p.has("sent", "0")
	fresh := p.element("To Eve").Ref
	_, err := p.Go(t.Context(), 0)
	must(t, err)
	p.see(Query{})
	p.refuses(Action{Op: "click", Target: &Target{Ref: fresh}}, "stale: its page has been left")
	p.refuses(Action{Op: "click", Target: &Target{Ref: "e99999999"}}, "no such ref")
}

func TestTargetsMustNameOneElement(t *testing.T) {
	p := visit(t, `<h1>Sign in</h1><button id=in>Sign in</button><button id=all>Save all</button><button id=save>Save</button><button hidden>Save</button>
		<table><tr><td>Ann<td><button id=ann>Delete</button><tr><td>Bob<td><button id=bob>Delete</button></table>
		<input id=mail placeholder="Your e-mail"><p><label>Town:</label><input id=town>
		<script>const got = []; onclick = (e) => got.push(e.target.id)</script>`)
	message := p.refuses(Action{Op: "click", Target: &Target{Role: "button", Name: "Delete"}}, "ambiguous: 2 elements match")
	if !strings.Contains(message, `button "Delete" near "Bob"`) {
		t.Errorf("the candidates are not told apart in %s", message)
	}
	p.refuses(Action{Op: "click", Target: &Target{Text: "sav"}}, "ambiguous")
	p.refuses(Action{Op: "click", Target: &Target{Text: "save a", Exact: true}}, "nothing matches")
	p.refuses(Action{Op: "click", Target: css("[hidden]")}, "only what is not visible")
	p.refuses(Action{Op: "click", Target: css("<<")}, "is not a CSS selector")
	p.refuses(Action{Op: "click", Target: &Target{}}, "a target is either")
	p.refuses(Action{Op: "poke"}, "use one of check, click")
	for _, target := range []Target{
		{Text: "Sign in"}, {Role: "button", Name: "Save"}, {Text: "save a"}, {Text: "Delete", Nth: new(0)},
		{Text: "Delete", Within: &Target{Role: "row", Text: "Bob"}}, {Placeholder: "e-mail"}, {Label: "Town"},
	} {
		p.click(target)
	}
	p.has("got", `["in","save","all","ann","bob","mail","town"]`)
}

func TestAClickWaitsUntilItCanLand(t *testing.T) {
	p := visit(t, `<button id=b disabled>Pay</button><div id=veil style="position:fixed;inset:0"></div>
		<script>const got = []; onclick = (e) => got.push(e.target.id + " " + e.isTrusted)</script>`)
	pay := Action{Op: "click", Target: &Target{Text: "Pay"}}
	p.refuses(pay, "it is disabled")
	p.has("b.disabled = false", "false")
	p.refuses(pay, "it is covered by div#veil")
	p.has("void setTimeout(() => veil.remove(), 100)", "null")
	p.do(pay)
	p.has("got", `["b true"]`)
}

func TestAClickIsKeptFromWhatSlipsUnderThePointer(t *testing.T) {
	p := visit(t, `<body style="margin:200px"><button onpointermove="trap.hidden = ++moves < 2">Keep</button>
		<div id=trap hidden style="position:fixed;inset:0"></div><script>let moves = 0; const got = []; onclick = (e) => got.push(e.target.id)</script>`)
	p.refuses(Action{Op: "click", Target: &Target{Text: "Keep"}}, "something else came under the pointer")
	p.has("got", "[]")
}

// An icon whose picture changes on hover flickers like this while the picture loads.
func TestAPressThatWentElsewhereIsMadeAgainThoughItsElementIsBack(t *testing.T) {
	p := visit(t, `<body style="margin:200px"><button onpointermove="trap.hidden = ++moves != 2" onclick="textContent = 'Hit'">Keep</button>
		<div id=trap hidden style="position:fixed;inset:0"></div><script>let moves = 0; addEventListener("pointerdown", () => trap.hidden = true, true)</script>`)
	p.click(Target{Text: "Keep"})
	equal(t, p.see(Query{}).Text, "Hit")
}

func TestAClickFollowsWhatHoveringMoves(t *testing.T) {
	p := visit(t, `<button style="margin-top:400px" onmouseenter="style.marginLeft = '300px'" onclick="textContent = 'Hit'">Shy</button>`)
	_, err := p.Interact(t.Context(), Action{Op: "click", Target: css("button"), TimeoutMS: 1})
	must(t, err)
	equal(t, p.see(Query{}).Text, "Hit")
}

func TestKindsOfClick(t *testing.T) {
	p := visit(t, `<style>#menu:not(:hover) a {display: none}</style><body style="margin:0"><div id=pad style="margin-left:100px;width:200px;height:100px"></div>
		<div id=menu>Menu <a href=#item>Item</a></div><script>const got = [];
		pad.onclick = (e) => got.push([e.offsetX, e.offsetY, e.shiftKey].join()); pad.ondblclick = pad.oncontextmenu = (e) => { got.push(e.type); return false }</script>`)
	p.do(Action{Op: "click", Target: css("#pad"), Position: &Point{0, 20}, Modifiers: []string{"Shift"}})
	p.do(Action{Op: "click", Position: &Point{130, 5}})
	p.do(Action{Op: "click", Target: css("#pad"), Button: "right"})
	p.do(Action{Op: "dblclick", Target: css("#pad")})
	p.has("got", `["0,20,true","30,5,false","contextmenu","100,50,false","100,50,false","dblclick"]`)
	p.do(Action{Op: "hover", Target: css("#menu")})
	equal(t, p.click(Target{Text: "Item"}).URL, "http://site.test/TestKindsOfClick#item")
}

// control does to its inputs what React does: it ignores an input event unless the
// value differs from the last that a script set, and puts its own state back.
const control = `<script>const state = {};
	for (const el of document.querySelectorAll("input")) {
		const native = Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value");
		let tracked = el.value;
		Object.defineProperty(el, "value", { get: () => native.get.call(el), set: (v) => native.set.call(el, tracked = v) });
		el.addEventListener("input", () => {
			if (el.value !== tracked && el.id !== "frozen") state[el.id] = el.id === "phone" ? el.value.replace(/^(\d{3})-?/, "$1-") : el.value;
			el.value = state[el.id] ?? "";
		});
	}</script>`

func TestFillReachesAControlledFieldAndIsReadBack(t *testing.T) {
	p := visit(t, `<input id=text value=old><input id=date type=date><input id=range type=range><input id=color type=color>
		<input id=phone><input id=frozen><input id=short maxlength=3><input id=locked readonly>`+control)
	fill := func(id, value string) Action { return Action{Op: "fill", Target: css("#" + id), Value: value} }
	for id, value := range map[string]string{"text": "héllo ā 🙂!", "date": "2030-02-03", "range": "70", "color": "#00FF00"} {
		equal(t, asJSON(p.do(fill(id, value))), "{}")
	}
	equal(t, p.do(fill("phone", "5551234")).Value, "555-1234")
	p.has("state", `{"color":"#00ff00","date":"2030-02-03","phone":"555-1234","range":"70","text":"héllo ā 🙂!"}`)
	p.do(fill("text", ""))
	p.has("state.text", `""`)
	p.refuses(fill("frozen", "x"), `did not keep the value, and holds ""`)
	p.refuses(fill("short", "abcdef"), `holds "abc"`)
	p.refuses(fill("date", "3 Feb"), "write 2030-01-31")
	p.refuses(fill("range", "500"), "within its min, max and step")
	p.refuses(fill("locked", "x"), "read-only")
}

func TestKeysReachEditorsAndAutocompletes(t *testing.T) {
	p := visit(t, `<div id=editor contenteditable><p>old <b>text</b></div><textarea id=area></textarea>
		<form onsubmit="sent = town.value; return false"><input id=town onkeyup="hint.textContent = value + 'don'"></form><div id=hint onclick="town.value = textContent"></div>
		<script>let sent; const keys = []; area.onkeydown = (e) => keys.push((e.ctrlKey ? "^" : "") + e.key + e.keyCode)</script>`)
	p.do(Action{Op: "fill", Target: css("#editor"), Value: "new"})
	p.do(Action{Op: "type", Value: " Āb"})
	p.do(Action{Op: "fill", Target: css("#town"), Value: "Lon"})
	p.click(Target{Text: "London"})
	p.do(Action{Op: "press", Target: css("#town"), Value: "Enter"})
	p.do(Action{Op: "fill", Target: css("#area"), Value: "a\nb"})
	p.do(Action{Op: "press", Value: "Control+A"})
	p.do(Action{Op: "press", Value: "Shift+x", Count: 2})
	p.do(Action{Op: "press", Value: "+"})
	p.has("[editor.innerText.trim(), sent, area.value, keys]", `["new Āb","London","XX+",["^Control17","^a65","Shift16","X88","Shift16","X88","+187"]]`)
	p.refuses(Action{Op: "press", Value: "Entr"}, `"Entr" is not a key`)
}

func TestSelectAndCheck(t *testing.T) {
	p := visit(t, `<select id=one onchange="changed = value"><option value=s>Small<option value=l>Large</select>
		<select id=many multiple><option selected>A<option>B<option>C</select>
		<button role=combobox aria-label=Fruit onclick="list.hidden = false">Pick</button><ul id=list hidden role=listbox><li role=option onclick="fruit = textContent">Fig</ul>
		<label><input id=styled type=checkbox hidden>Styled</label><input id=radio type=radio checked><input id=stuck type=checkbox onclick="return false">
		<div role=switch aria-checked=true onclick="ariaChecked = ariaChecked != 'true'">Dark</div><script>let changed, fruit</script>`)
	p.do(Action{Op: "select", Target: css("#one"), Value: "Large"})
	p.do(Action{Op: "select", Target: css("#many"), Values: []string{"B", "C"}})
	p.do(Action{Op: "select", Target: &Target{Label: "Fruit"}, Value: "Fig"})
	for range 2 {
		p.do(Action{Op: "check", Target: &Target{Role: "checkbox", Name: "Styled"}})
		p.do(Action{Op: "uncheck", Target: &Target{Text: "Dark"}})
	}
	p.has("[changed, [...many.selectedOptions].map((o) => o.text), fruit, styled.checked]", `["l",["B","C"],"Fig",true]`)
	equal(t, *p.element("Dark").Checked, false)
	p.refuses(Action{Op: "select", Target: css("#one"), Value: "Huge"}, `only ["Small","Large"]`)
	p.refuses(Action{Op: "uncheck", Target: css("#radio")}, "by checking another")
	p.refuses(Action{Op: "check", Target: css("#stuck")}, "did not change")
}

func TestDragsOfBothKinds(t *testing.T) {
	p := visit(t, `<style>div {position: absolute; width: 40px; height: 40px}</style>
		<div id=knob style="left:0;top:0" onmousedown="held = true"></div><div id=card draggable=true style="left:0;top:100px">card</div><div id=bin style="left:300px;top:1500px"></div>
		<script>let held, dropped;
		onmousemove = (e) => { if (held && e.buttons) { knob.style.left = e.pageX - 20 + "px"; knob.style.top = e.pageY - 20 + "px" } }; onmouseup = () => held = false;
		card.ondragstart = (e) => e.dataTransfer.setData("text/plain", "ace");
		bin.ondragover = () => false; bin.ondrop = (e) => { dropped = e.dataTransfer.getData("text/plain"); return false }</script>`)
	p.do(Action{Op: "drag", Target: css("#knob"), By: &Point{120, 30}})
	p.has("[knob.offsetLeft, knob.offsetTop, held]", "[120,30,false]")
	p.has("onpointermove = (e) => e.buttons && (self.lowest = Math.max(self.lowest ?? 0, e.pageY)); 0", "0")
	p.do(Action{Op: "drag", Target: css("#knob"), Via: []Point{{0, 200}}, By: &Point{10, 0}})
	p.has("[knob.offsetLeft, knob.offsetTop, lowest]", "[130,30,250]")
	p.do(Action{Op: "drag", Target: css("#card"), To: css("#bin")})
	p.has("dropped", `"ace"`)
	p.do(Action{Op: "drag", Target: css("#knob"), To: css("#bin")})
	p.has("[knob.offsetLeft, knob.offsetTop]", "[300,1500]")
}

func TestScrollAndWait(t *testing.T) {
	p := visit(t, `<body style="margin:0;height:3000px"><div id=box style="height:100px;overflow:auto"><p style="height:500px;margin:0">inner</div><p id=spin>Loading`)
	equal(t, *p.do(Action{Op: "scroll", Target: &Target{Text: "inner"}, Value: "bottom"}).Scroll, Scroll{Y: 400, MaxY: 400})
	equal(t, *p.do(Action{Op: "scroll", By: &Point{Y: 250}}).Scroll, Scroll{Y: 250, MaxY: 2200})
	p.has(`self.wheeled = new Promise((done) => box.onwheel = (e) => { done(e.deltaY); return false }); 0`, "0")
	p.do(Action{Op: "scroll", Target: css("#box"), By: &Point{Y: 30}})
	p.has("wheeled", "30")
	p.refuses(Action{Op: "wait", Value: "Loading", State: "hidden"}, "still visible")
	p.refuses(Action{Op: "wait", URL: "#done"}, "the address is still")
	p.has(`void setTimeout(() => { spin.textContent = "Ready"; location.hash = "done" }, 50)`, "null")
	p.do(Action{Op: "wait", Value: "Loading", State: "hidden"})
	p.do(Action{Op: "wait", Value: "Ready", URL: "#done"})
}

func TestDialogsAreAnsweredAndReported(t *testing.T) {
	p := visit(t, `<button onclick="alert('Hello'); got.push(confirm('Sure?'), prompt('Name?'))">Ask</button><script>const got = []</script>`)
	equal(t, asJSON(p.click(Target{Text: "Ask"}).Dialogs),
		`[{"type":"alert","message":"Hello","accepted":true},{"type":"confirm","message":"Sure?","accepted":false},{"type":"prompt","message":"Name?","accepted":false}]`)
	p.do(Action{Op: "click", Target: &Target{Text: "Ask"}, Dialog: &Answer{Accept: true, Text: "Ann"}})
	p.click(Target{Text: "Ask"})
	p.has("onbeforeunload = () => true; got", `[false,null,true,"Ann",false,null]`)
	serve("/greets", `<script>alert("On load")</script>`)
	equal(t, asJSON(p.goTo("http://site.test/greets").Dialogs),
		`[{"type":"beforeunload","message":"","accepted":true},{"type":"alert","message":"On load","accepted":true}]`)
}

func TestANewTabIsReportedWithItsOpener(t *testing.T) {
	serve("/popup", `<title>Pop-up</title><script>alert("early")</script><button onclick="window.close()">Done</button>`)
	p := visit(t, `<a href="http://other.test/popup" target=_blank>Link</a><button onclick="setTimeout(() => window.open('/popup'), 200)">Late</button>`)
	tabs, err := p.Tabs(t.Context())
	must(t, err)
	home, link := tabs[0].ID, p.element("Link").Ref
	opened := p.click(Target{Ref: link}).NewTabs
	if len(opened) != 1 || opened[0].URL != "http://other.test/popup" || opened[0].Opener != home || opened[0].Current {
		t.Fatalf("the new tabs are %v", opened)
	}
	r, err := p.SwitchTab(t.Context(), opened[0].ID)
	must(t, err)
	equal(t, r.Title, "Pop-up")
	p.refuses(Action{Op: "click", Target: &Target{Ref: link}}, "the ref is of the tab "+home)
	r, err = p.CloseTab(t.Context(), "")
	must(t, err)
	equal(t, r.Tab, home)

	opened = p.click(Target{Text: "Late"}).NewTabs
	eventually(t, "the late tab was reported", func() bool {
		opened = append(opened, p.see(Query{}).NewTabs...)
		return len(opened) > 0
	})
	_, err = p.SwitchTab(t.Context(), opened[0].ID)
	must(t, err)
	current := p.click(Target{Text: "Done"}).Tab
	eventually(t, "the opener became current", func() bool {
		current += p.see(Query{}).Tab
		return current == home
	})
	_, err = p.SwitchTab(t.Context(), opened[0].ID)
	failsWith(t, err, "the open ones are: "+home)
}

func TestAnActionReportsThePageThatItLeadsTo(t *testing.T) {
	route("/result", func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusNotFound)
		_, _ = w.Write([]byte("<html><title>No " + r.FormValue("q") + "</title>"))
	})
	p := visit(t, `<title>Search</title><form action="http://other.test/result"><input name=q></form>`)
	p.do(Action{Op: "fill", Target: css("input"), Value: "tea"})
	found := `{"url":"http://other.test/result?q=tea","title":"No tea","status":404}`
	equal(t, asJSON(p.do(Action{Op: "press", Value: "Enter"})), found)
	r, err := p.Go(t.Context(), -1)
	must(t, err)
	equal(t, r.Title, "Search")
	r, err = p.Go(t.Context(), 1)
	must(t, err)
	equal(t, asJSON(r), found)
	_, err = p.Go(t.Context(), 1)
	failsWith(t, err, "no page in that direction")
}

func TestDownloadsAreSavedAndReported(t *testing.T) {
	route("/report", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Disposition", `attachment; filename="`+r.FormValue("name")+`"`)
		_, _ = w.Write([]byte("a,b\n"))
	})
	p := visit(t, `<a href="/report?name=report.csv">Link</a><a download=made.txt href="data:,made">Made</a>`)
	equal(t, asJSON(p.goTo("http://site.test/report?name=report.csv")), `{"downloads":[{"name":"report.csv","bytes":4,"state":"completed"}]}`)
	equal(t, asJSON(p.click(Target{Text: "Link"})), `{"downloads":[{"name":"report (2).csv","bytes":4,"state":"completed"}]}`)
	equal(t, asJSON(p.click(Target{Text: "Made"})), `{"downloads":[{"name":"made.txt","bytes":4,"state":"completed"}]}`)
	all, err := p.Downloads(t.Context(), 3, 0)
	must(t, err)
	equal(t, savedFile(t, "report.csv")+savedFile(t, "report (2).csv")+savedFile(t, all[2].Name), "a,b\na,b\nmade")
}

func TestAServerCannotChooseWhereItsFileGoes(t *testing.T) {
	for suggested, want := range map[string]string{
		"../../x": "_.._x", ".env": "env", `a\b:c`: "a_b_c", "Foundry.toml": "download-Foundry.toml", "..": "download", "a\x1b\u202eb": "a__b",
	} {
		equal(t, fileName(suggested), want)
	}
}

func TestUploads(t *testing.T) {
	must(t, os.WriteFile(filepath.Join(web.files, "cv.html"), []byte("\xffme"), 0o600))
	p := visit(t, `<input id=plain type=file hidden><button onclick="made.click()">Attach</button>
		<script>const made = Object.assign(document.createElement("input"), {type: "file"}), got = [];
		plain.onchange = made.onchange = (e) => got.push(...e.target.files)</script>`)
	p.do(Action{Op: "upload", Target: css("#plain"), Value: "cv.html"})
	p.do(Action{Op: "upload", Target: &Target{Text: "Attach"}, Value: "cv.html"})
	p.has(`Promise.all(got.map(async (f) => [f.name, f.type, ...new Uint8Array(await f.arrayBuffer())].join()))`,
		`["cv.html,text/html,255,109,101","cv.html,text/html,255,109,101"]`)
	p.refuses(Action{Op: "upload", Target: css("#plain"), Values: []string{"cv.html", "cv.html"}}, "takes one file")
}
