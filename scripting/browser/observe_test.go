package browser

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"strings"
	"testing"
)

// listing returns an observation's elements as JSON, one to a line and without their refs.
func listing(o Observation) string {
	var lines []string
	for _, e := range o.Elements {
		e.Ref = ""
		lines = append(lines, strings.NewReplacer(`"ref":"",`, "", `"`, "").Replace(asJSON(e)))
	}
	return "\n" + strings.Join(lines, "\n")
}

func TestObserveGivesTextAndEachControlsState(t *testing.T) {
	o := visit(t, `<title>Order</title><h1>Your <b>order</b></h1><p hidden>unseen <button>Unseen</button>
		<table><tr><td>Tea<td>3<tr><td>Rice<td>5</table><pre>a  b</pre><details><summary>More</summary>folded</details>
		<p><label for=n>Name</label><input id=n value=Ann><p><label>Town</label><input placeholder="">
		<p><input type=password aria-label=PIN value=1234><label><input type=checkbox checked> Gift</label>
		<select aria-label=Size><option>S<option selected>M</select><input type=range min=1 max=9 value=4 title=Heat>
		<button disabled><img alt=Pay></button><a href="/help?x=1">Help</a><div contenteditable aria-label=Note>hi</div>`).see(Query{})
	equal(t, o.Title, "Order")
	equal(t, o.Text, "Your order\nTea\t3\nRice\t5\na  b\nMore\nName\nTown\nGift Help\nhi")
	equal(t, listing(o), `
{role:button,name:More,expanded:false}
{role:textbox,name:Name,value:Ann}
{role:textbox,name:Town}
{role:textbox,name:PIN,type:password,value:[hidden]}
{role:checkbox,name:Gift,checked:true}
{role:combobox,name:Size,value:M,options:[S,M]}
{role:slider,name:Heat,type:range,value:4,min:1,max:9}
{role:button,name:Pay,disabled:true}
{role:link,name:Help,href:/help?x=1}
{role:textbox,name:Note,value:hi}`)
}

func TestObserveListsWhatIsClickableWithoutARole(t *testing.T) {
	p := visit(t, `<body style="margin:0"><svg width=90 height=40 style="display:block"><circle cx=20 cy=20 r=10 fill=red /><text x=50 y=20>7</text></svg>
		<span id=a>listens</span> <span style="cursor:pointer">points <b>here</b></span> <span>plain</span>
		<div id=b>Mail <i class=trash style="display:inline-block;width:9px;height:9px;background:blue"></i></div>
		<ul><li>Ann <button>Edit</button> <button>Delete</button><li>Bob <button>Edit</button> <button>Delete</button></ul>
		<ol id=c><li>sortable</ol><script>a.addEventListener("click", () => {}); c.onmousedown = () => {}; b.addEventListener("mousedown", () => {})</script>`)
	equal(t, listing(p.see(Query{})), `
{role:circle,name:,hint:circle}
{role:text,name:7}
{role:generic,name:listens}
{role:generic,name:points here}
{role:generic,name:Mail}
{role:generic,name:,hint:i.trash}
{role:button,name:Edit,near:Ann Delete}
{role:button,name:Delete,near:Ann Edit}
{role:button,name:Edit,near:Bob Delete}
{role:button,name:Delete,near:Bob Edit}
{role:list,name:,hint:ol#c}
{role:listitem,name:sortable}`)
	circle := p.see(Query{CSS: "circle", Detail: true}).Elements[0]
	equal(t, *circle.Box, Box{10, 10, 20, 20})
	equal(t, circle.Background+" "+circle.Attributes["r"], "rgb(255, 0, 0) 10")
	equal(t, listing(p.see(Query{All: true, Search: "PLAIN"})), "\n{role:generic,name:plain}")
}

func TestAModalDialogComesFirst(t *testing.T) {
	o := visit(t, `<button>Behind</button><dialog id=d>Sure? <button>Yes</button></dialog><script>d.showModal()</script>`).see(Query{Limit: new(1)})
	equal(t, o.Text+listing(o), "Sure? Yes\nBehind\n{role:button,name:Yes}")
}

func TestAPageCannotChangeWhatTheHelpersSee(t *testing.T) {
	p := visit(t, `<form><input type=hidden name=matches><input type=hidden name=childNodes><input type=hidden name=parentElement>
		<button type=button onclick="this.textContent='Done'">Go</button></form><script>
		Element.prototype.getBoundingClientRect = document.elementFromPoint = JSON.stringify = Array.prototype.map = () => { throw 1 }
		</script>`)
	p.click(Target{Ref: p.element("Go").Ref})
	equal(t, p.see(Query{}).Text, "Done")
}

func TestFramesAreReadAndClickedAtTheirOwnCoordinates(t *testing.T) {
	serve("/frame", `<body style="margin:30px"><button onclick="this.textContent='hit '+location.hostname">in <script>document.write(location.hostname)</script></button>
		<input aria-label=field><script>if (location.hostname == "other.test") document.write('<iframe src="http://third.test/frame" height=90></iframe>')</script>`)
	p := visit(t, `before<iframe src=/frame style="border:9px solid;padding:7px"></iframe><iframe hidden src=/frame></iframe>
		<div style="height:1500px">between</div><iframe src="http://other.test/frame" width=600 height=300 style="margin-left:200px"></iframe>after`)
	p.do(Action{Op: "wait", Value: "in third.test"})
	equal(t, p.see(Query{}).Text, "before\nin site.test\nbetween\nin other.test\nin third.test\nafter")
	if box := p.element("in other.test").Box; box.X != 8+200+2+30 || box.Y < 1500 {
		t.Errorf("the box in a frame is %v", box)
	}
	for _, host := range []string{"third.test", "site.test", "other.test"} {
		p.click(Target{Ref: p.element("in " + host).Ref})
	}
	equal(t, p.see(Query{}).Text, "before\nhit site.test\nbetween\nhit other.test\nhit third.test\nafter")
	p.do(Action{Op: "fill", Target: &Target{Label: "field", Nth: new(-1)}, Value: "deep"})
	equal(t, p.see(Query{Search: "deep"}).Elements[0].Value, "deep")
}

func TestAFrameThatCannotBeReadIsNamed(t *testing.T) {
	serve("/nested", `<body style="margin:0">level<script>
		const n = Number(location.search.slice(1)); if (n < 10) document.write('<iframe title=deep src="/nested?' + (n + 1) + '"></iframe>')</script>`)
	o := visit(t, `<iframe src="/nested?1"></iframe>`).see(Query{})
	equal(t, strings.Count(o.Text, "level"), maxFrameDepth)
	equal(t, asJSON(o.UnreadFrames), `["deep: it is more than 8 frames deep"]`)
}

func TestElementsInShadowRootsCanBeClicked(t *testing.T) {
	p := visit(t, `<x-open>slotted</x-open><x-closed></x-closed><script>
		const clicks = [];
		customElements.define("x-open", class extends HTMLElement { connectedCallback() {
			this.attachShadow({mode: "open"}).innerHTML = "<button><slot></slot></button>";
			this.shadowRoot.firstChild.onclick = () => clicks.push("open") } });
		let inner;
		customElements.define("x-closed", class extends HTMLElement { connectedCallback() {
			inner = this.attachShadow({mode: "closed"}); inner.innerHTML = "<label><input type=checkbox>sealed</label>" } });
		</script>`)
	p.do(Action{Op: "check", Target: &Target{Label: "sealed"}})
	p.click(Target{Ref: p.element("slotted").Ref})
	p.click(Target{CSS: "button"})
	p.has(`[clicks, inner.querySelector("input").checked]`, `[["open","open"],true]`)
}

func TestAHugePageIsCappedAndCanBeSearched(t *testing.T) {
	var html strings.Builder
	for i := range 1500 {
		fmt.Fprintf(&html, `<p id=p%[1]d>Line %[1]d of the list <a href=/item/%[1]d>Item %[1]d.</a>`, i)
	}
	p := visit(t, html.String())
	first := p.see(Query{})
	if size := len(asJSON(first)); size > 16<<10 || !strings.HasSuffix(first.Text, "…") {
		t.Errorf("it has %d bytes, and its text ends %q", size, first.Text[len(first.Text)-20:])
	}
	equal(t, first.Truncated, "43279 more bytes of text: use search, target or textOffset: 4000. 1400 more elements: use search, target or offset: 100.")
	next := p.see(Query{Offset: 100, TextOffset: 4000})
	equal(t, next.Elements[0].Name, "Item 100.")
	equal(t, strings.TrimSuffix(first.Text, "…")+next.Text[:100], p.see(Query{MaxText: new(maxText)}).Text[:4100])
	for _, q := range []Query{{Search: "item 1234."}, {Within: css("#p1234")}} {
		o := p.see(q)
		equal(t, o.Text+listing(o)+o.Truncated, "Line 1234 of the list Item 1234.\n{role:link,name:Item 1234.,href:/item/1234}")
	}
	equal(t, asJSON(p.do(Action{Op: "hover", Target: css("#p0")})), "{}")
}

func (p page) picture(shot Shot) (Image, image.Image) {
	p.t.Helper()
	img, err := p.Screenshot(p.t.Context(), shot)
	must(p.t, err)
	decoded, _, err := image.Decode(bytes.NewReader(img.Data))
	must(p.t, err)
	return img, decoded
}

func TestScreenshotsAreScaled(t *testing.T) {
	p := visit(t, `<body style="margin:0;height:20000px"><div style="position:absolute;top:3000px;width:50px;height:40px;background:#00f"></div>`)
	blue := color.RGBA{0, 0, 255, 255}
	img, _ := p.picture(Shot{})
	equal(t, asJSON(img), `{"width":1280,"height":800}`)
	img, whole := p.picture(Shot{FullPage: true})
	equal(t, asJSON(img), `{"width":335,"height":1568,"scale":0.261,"truncated":true}`)
	equal(t, color.RGBAModel.Convert(whole.At(5, 789)), color.Color(blue))
	img, part := p.picture(Shot{Target: css("div")})
	equal(t, asJSON(img), `{"width":50,"height":40}`)
	equal(t, color.RGBAModel.Convert(part.At(25, 20)), color.Color(blue))
}

// Asking through the isolated world crashes the page, but only some pages and only later.
func TestListenersAreAskedForInThePagesOwnWorld(t *testing.T) {
	p := visit(t, `<script>document.mark = "page"</script>`)
	w, err := locked(p.Session, func() *tab { return p.current }).mainWorld(t.Context())
	must(t, err)
	document, err := w.pageDocument(t.Context())
	must(t, err)
	var e evaluation
	must(t, w.send("Runtime.callFunctionOn", object{"objectId": document, "functionDeclaration": "function () { return this.mark }"}).wait(t.Context(), &e))
	equal(t, string(e.Result.Value), `"page"`)
}
