package browser

import (
	"net/http"
	"testing"
)

const recordClicks = `<script>const got = []; onclick = (e) => got.push(e.composedPath()[0].id)</script>`

func TestNamesLeaveOutDecorationAndInstructions(t *testing.T) {
	p := visit(t, `<label>Name <b aria-hidden=true>*</b><input></label>
		<button><i aria-hidden=true>disk</i> Save</button><button><i aria-hidden=true>bin</i></button>
		<p>Fill in all of the fields.</p><div><input><p>Genre</p></div><div><input><p>Year</p></div>
		<div><input> Town <input></div>`)
	var names []string
	for _, e := range p.see(Query{}).Elements {
		names = append(names, e.Name)
	}
	equal(t, asJSON(names), `["Name","Save","bin","Genre","Year","","Town"]`)
}

func TestWhatIsOutOfUseDoesNotMakeATargetAmbiguous(t *testing.T) {
	p := visit(t, `<div inert><button>Pay</button></div><button id=pay>Pay</button>
		<div aria-hidden=true><button>Next</button></div><button id=next>Next</button>
		<button>OK</button><dialog id=ask><button id=ok>OK</button></dialog>`+recordClicks)
	p.click(Target{Text: "Pay"})
	p.click(Target{Role: "button", Name: "Next"})
	p.has("ask.showModal()", "null")
	p.click(Target{Role: "button", Name: "OK"})
	p.has("got", `["pay","next","ok"]`)
}

func TestWhatShowsAHandCountsAsAControl(t *testing.T) {
	p := visit(t, `<button>Delete</button><div style="cursor:pointer">Delete</div>
		<h1>Open</h1><span id=open style="cursor:pointer">Open</span>`+recordClicks)
	p.refuses(Action{Op: "click", Target: &Target{Text: "Delete"}}, "ambiguous")
	p.click(Target{Text: "Open"})
	p.has("got", `["open"]`)
}

func TestASelectorLeadsIntoShadowRoots(t *testing.T) {
	p := visit(t, `<main><div id=a title="x y"><template shadowrootmode=open><p><button id=one>Go</button></p></template></div></main>
		<div id=b><template shadowrootmode=open><div><template shadowrootmode=open><button id=two>Go</button></template></div></template></div>`+recordClicks)
	for _, selector := range []string{"#a button", `main > [title="x y"] p > button`, "#b div button"} {
		p.click(*css(selector))
	}
	p.refuses(Action{Op: "click", Target: css("#b p button")}, "nothing matches")
	p.has("got", `["one","one","two"]`)
}

func TestAPanesRefOutlastsWhatIsLoadedIntoIt(t *testing.T) {
	p := visit(t, `<div id=feed style="height:50px;overflow:auto"><p style="height:100px">First</p></div>`)
	feed := &Target{Ref: p.see(Query{}).Elements[0].Ref}
	p.has(`feed.insertAdjacentHTML("beforeend", "<p>Second</p>")`, "null")
	equal(t, p.do(Action{Op: "scroll", Target: feed, By: &Point{Y: 20}}).Scroll.Y, 20)
}

func TestAMissedTargetNamesTheRemedy(t *testing.T) {
	p := visit(t, `<select><option>Small<option>Large</select><select id=many multiple><option>Red<option>Green</select>`)
	p.refuses(Action{Op: "click", Target: &Target{Role: "option", Name: "Large"}}, "use the op select")
	p.refuses(Action{Op: "click", Target: &Target{Text: "/gre+n/i"}}, "regular expression")
	p.click(Target{Text: "Green"})
	p.has("many.value", `"Green"`)
}

func TestFillKeepsAnEditorsLinesInOrder(t *testing.T) {
	p := visit(t, `<div id=editor contenteditable><p>old</p></div>`)
	p.do(Action{Op: "fill", Target: css("#editor"), Value: "Dear Ann\nyes\nB"})
	p.has(`[...editor.children].map((line) => line.textContent)`, `["Dear Ann","yes","B"]`)
}

func TestHTTPAuthenticationIsGivenInTheURL(t *testing.T) {
	route("/private", func(w http.ResponseWriter, r *http.Request) {
		if name, password, _ := r.BasicAuth(); name != "ann" || password != "pw" {
			w.Header().Set("WWW-Authenticate", `Basic realm="private"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = w.Write([]byte("<html><title>Private</title>"))
	})
	p := visit(t, "")
	_, err := p.Navigate(t.Context(), "http://auth.test/private", 0)
	failsWith(t, err, "asks for HTTP authentication")
	r := p.goTo("http://ann:pw@auth.test/private")
	equal(t, r.Title, "Private")
	equal(t, r.Status, 0)
}

func TestALinksAddressCanBeLoadedAsItIsGiven(t *testing.T) {
	serve("/help", `<title>Help</title>`)
	serve("/footer", `<a href="/help">Theirs</a>`)
	p := visit(t, `<a href="help?a=1">Ours</a><iframe src="http://other.test/footer"></iframe>`)
	ours, theirs := p.element("Ours").Href, p.element("Theirs").Href
	equal(t, ours, "/help?a=1")
	equal(t, p.goTo(ours).URL, "http://site.test/help?a=1")
	equal(t, p.goTo(theirs).URL, "http://other.test/help")
}

func TestAMentionGivesWayToWhatIsAboutToAppear(t *testing.T) {
	// The item appears after the first search, so no clock decides the order.
	p := visit(t, `<p id=mention>Choose Fawn from the menu.</p><div id=item hidden>Fawn</div>`+recordClicks)
	w, err := locked(p.Session, func() *tab { return p.current }).mainWorld(t.Context())
	must(t, err)
	must(t, w.send("Runtime.callFunctionOn", object{"objectId": w.api, "functionDeclaration": `function () {
		const { find } = this;
		this.find = (...args) => { try { return find(...args) } finally { document.getElementById("item").hidden = false } };
	}`}).wait(t.Context(), nil))
	p.click(Target{Text: "Fawn"})
	p.click(Target{Text: "the menu"})
	p.has("got", `["item","mention"]`)
}

func TestSelectReachesTheListBehindAPagesOwn(t *testing.T) {
	p := visit(t, `<select id=size tabindex=-1 onfocus="proxy.focus()"><option>S<option>L</select><input id=proxy><dialog id=ask></dialog>`)
	p.do(Action{Op: "select", Target: css("select"), Value: "L"})
	p.has("ask.showModal(), size.value", `"L"`)
	p.refuses(Action{Op: "select", Target: css("select"), Value: "S"}, "something modal")
}
