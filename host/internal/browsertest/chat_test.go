package browsertest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"foundry/host/internal/model/modeltest"
	"foundry/host/internal/testenv"
)

func expect[T comparable](p *tab, script string, want T) {
	p.t.Helper()
	if got := eval[T](p, script); got != want {
		p.t.Errorf("%s is %v, want %v", script, got, want)
	}
}

const replies = `[...document.querySelectorAll(".message.assistant")].map((m) => m.innerText).join("|")`

func TestChatAttachRenameAndExport(t *testing.T) {
	s := newSite(t, puppet, "")
	p := s.open("/chat/support")
	p.say("**one**")
	p.see(".run-footer", "10 in · 5 out")
	p.see(".assistant strong", "one")
	p.gone(".streaming", "")
	expect(p, replies, "Heard: one")

	var picture bytes.Buffer
	check(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 3, 2))))
	files := []string{testenv.WriteFile(t, s.dir, "note.txt", "the zip is broken"), testenv.WriteFile(t, s.dir, "bag.png", picture.Bytes())}
	p.do(chromedp.SetUploadFiles(chromedp.CSS("input[type=file]"), files))
	p.see(".composer .chip", "bag.png")
	p.say("two")
	p.see(".totals", "2 turns · 20 in · 10 out · cost 0.00021")
	sent := s.model.Requests()[1].Messages
	if last := sent[len(sent)-1]; !strings.Contains(last.Text, "the zip is broken") || len(last.Images) != 1 {
		t.Errorf("the model was not sent both files: %+v", last)
	}

	p.click("[aria-label=Rename]", "")
	p.fill("[aria-label=Title]", "A torn bag\r")
	p.see(".rail a", "A torn bag")
	p.do(chromedp.Reload())
	p.see("h1", "A torn bag")
	p.see(".user summary", "note.txt")
	p.wait(`document.querySelector(".user img")?.naturalWidth === 3`)

	eval[bool](p, `URL.createObjectURL = (blob) => { blob.text().then((text) => window.exported = JSON.parse(text)); return "data:," };
		HTMLAnchorElement.prototype.click = () => {}; true`)
	p.click("[aria-label=Export]", "")
	p.wait(`window.exported?.messages.length === 4`)
}

func TestALongConversationIsPaged(t *testing.T) {
	s := newSite(t, func(req modeltest.Request) modeltest.Turn {
		if _, results := lastSaid(req); len(results) > 0 {
			return modeltest.Turn{Text: "The end."}
		}
		var turn modeltest.Turn
		for i := range 120 {
			turn.Calls = append(turn.Calls, modeltest.Call{Name: "echo", Arguments: fmt.Sprintf(`{"text":"%d"}`, i)})
		}
		return turn
	}, "")
	p := s.open("/chat/support/" + s.run("The beginning.", "completed").ConversationID)
	p.see(".assistant", "The end.")
	p.gone(".user", "")
	p.click(".messages a", "Earlier")
	p.see(".user", "The beginning.")
	p.gone(".assistant", "The end.")
	p.click(".messages a", "Newer")
	p.see(".assistant", "The end.")
	p.gone(".messages a", "Newer")
}

func TestApproveAndDeny(t *testing.T) {
	s := newSite(t, puppet, "")
	p := s.open("/chat/support")
	// A double would show this number as ...992, and the other character would turn the text round.
	p.say(`call refund {"id":"A\u202e1","ticket":9007199254740993}`)
	p.see(".approval pre", `"ticket": 9007199254740993`)
	p.see(".approval pre", `A\u202e1`)
	p.click(".approval button", "Allow once")
	p.see(".assistant", "under ticket 9007199254740993")

	p.say(`call refund {"id":"B"}`)
	p.click(".sidebar a", "Overview")
	p.see(".count", "1")
	p.fill(".approval input", "too late")
	p.click(".approval button", "Deny")
	p.gone(".approval", "")
	eval[bool](p, "history.back(); true")
	p.see(".assistant", "was denied, so it did not run. The reason: too late")
}

func TestAllowAlwaysLastsUntilItIsRevoked(t *testing.T) {
	s := newSite(t, puppet, "")
	p := s.open("/chat/support")
	p.say(`call refund {"id":"A"}`)
	p.click(".approval button", "Allow always")
	p.see(".run-footer", "cost")
	p.say(`call refund {"id":"B"}`)
	p.see(".assistant:not(.streaming)", "Refunded order B")
	p.see(".standing", "refund")
	p.audit(axeSource(t), "chat-standing")

	p.click(".standing button", "")
	p.gone(".standing", "")
	p.gone(".composer button", "Stop")
	p.say(`call refund {"id":"C"}`)
	p.see(".approval pre", `"C"`)
	p.click(".run-footer a", "Open the run")
	p.see(".row", "refund allowed always by root, since revoked")
}

func TestFilesAreDroppedAndPasted(t *testing.T) {
	s := newSite(t, puppet, "")
	p := s.open("/chat/support")
	p.see(".composer", "")
	drag := input.DispatchDragEventParams{X: 800, Y: 200, Data: &input.DragData{
		Items: []*input.DragDataItem{}, Files: []string{testenv.WriteFile(t, s.dir, "dropped.txt", "from a drop")}, DragOperationsMask: 1,
	}}
	for _, drag.Type = range []input.DispatchDragEventType{"dragEnter", "dragOver", "drop"} {
		_, err := chromedp.Call(p.ctx, input.DispatchDragEvent, drag)
		check(t, err)
	}
	p.see(".composer .chip", "dropped.txt")

	// This is true if the paste is left to the browser.
	const paste = `((types) => {
		const clipboardData = new DataTransfer();
		clipboardData.items.add(new File(["from a paste"], "pasted.txt"));
		for (const type of types) clipboardData.setData(type, "cells");
		return document.querySelector("textarea").dispatchEvent(new ClipboardEvent("paste", { clipboardData, cancelable: true }));
	})`
	expect(p, paste+`(["text/plain", "text/html"])`, true)
	expect(p, paste+`([])`, false)
	p.see(".composer .chip", "pasted.txt")
	p.say("both")
	p.see(".assistant", "from a drop")
	p.see(".assistant", "from a paste")
	p.gone(".composer .chip", "")
}

func TestStopAndRedirect(t *testing.T) {
	s := newSite(t, puppet, "")
	p := s.open("/chat/support")
	p.say("hang")
	p.see(".streaming", "Let me think")
	p.click(".composer button", "Stop")
	p.see(".run-footer", "cancelled")
	p.gone(".streaming", "")

	p.say("hang")
	p.see(".streaming", "Let me think")
	p.see(".composer button", "Redirect")
	p.say("never mind")
	p.see(".assistant:not(.streaming)", "never mind")
	p.gone(".assistant", "Let me think")
	p.wait(`document.querySelectorAll(".run-footer .cancelled").length === 2`)
	p.click(".run-footer:not(:has(.status)) a", "Open the run")
	p.see("dt", "Replaces")
}

func TestAServerKilledInMidStreamIsResumedFrom(t *testing.T) {
	var requests atomic.Int32
	s := newSite(t, func(modeltest.Request) modeltest.Turn {
		if requests.Add(1) == 1 {
			return modeltest.Turn{Text: "A false start", Hang: true}
		}
		return modeltest.Turn{Text: "The second try", Hang: true}
	}, "")
	p := s.open("/chat/support")
	p.say("hello")
	p.see(".streaming", "A false start")
	p.press("half a thought")

	s.kill()
	p.see(".banner", "connection is lost")
	s.serve()
	p.see(".streaming", "The second try")
	p.gone(".banner", "lost")
	expect(p, replies, "The second try")
	expect(p, "document.activeElement.value", "half a thought")
}

func TestMarkupIsShownAsText(t *testing.T) {
	var fetched atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { fetched.Add(1) }))
	defer elsewhere.Close()
	tag := `<img src="` + elsewhere.URL + `/a" onerror="window.ran=1"><script>window.ran=1</script>`
	arguments, err := json.Marshal(object{"text": tag + "\n\n![leak](" + elsewhere.URL + "/b) [go](javascript:window.ran=1)"})
	check(t, err)
	s := newSite(t, puppet, "")
	r := s.run("call echo "+string(arguments), "completed")
	const made = `document.querySelectorAll("main img, main script, main a[href^=javascript]").length + (window.ran ?? 0)`

	p := s.open("/chat/support/" + r.ConversationID)
	p.click(".tool-call summary", "echo")
	p.see(".tool-call pre", tag)
	p.see(".markdown", tag)
	p.see(".markdown a", "[image: leak]")
	expect(p, made, 0)
	p.click(".run-footer a", "")
	p.click(".row", "echo")
	p.see(".detail pre", tag)
	expect(p, made, 0)
	if n := fetched.Load(); n > 0 {
		t.Errorf("the page made %d requests to another origin", n)
	}
}

func TestALiveUpdateLeavesTheReaderWhereTheyAre(t *testing.T) {
	s := newSite(t, puppet, "")
	r := s.run(`call echo {"text":"`+strings.Repeat(`line\n`, 80)+`"}`, "completed")
	p := s.open("/chat/support/" + r.ConversationID)
	const scroller = `document.querySelector(".scroller")`
	p.wait(scroller + "?.scrollTop > 500")
	p.click(".tool-call summary", "echo")
	p.see(".tool-call pre", "line")
	eval[bool](p, `new Promise((done) => { `+scroller+`.addEventListener("scrollend", () => done(true)); `+scroller+`.scrollTop = 40 })`)

	s.api("/api/runs", object{"conversationId": r.ConversationID, "message": "from elsewhere"})
	p.see(".assistant:not(.streaming)", "Heard: from elsewhere")
	p.see(".totals", "3 turns")
	expect(p, scroller+".scrollTop", 40)
	p.see(".tool-call[open] pre", "line")
}
