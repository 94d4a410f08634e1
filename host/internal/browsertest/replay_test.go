package browsertest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"foundry/host/internal/testenv"
)

func TestARunIsReplayedSavedAndForked(t *testing.T) {
	s := newSite(t, puppet, "")
	axe := axeSource(t)
	r := s.run(`call lookup_order {"id":"A-1001"}`, "completed")

	config, err := os.ReadFile(filepath.Join(s.dir, "foundry.toml"))
	check(t, err)
	testenv.WriteFile(t, s.dir, "foundry.toml", strings.Replace(string(config), "Help the customer", "Help the <b>buyer</b>", 1))
	s.kill()
	s.serve()
	p := s.open("/runs/" + r.ID)
	p.click("button", "Replay")
	p.see("dialog .problem", "At step 1, a request to the model, the prompt differs.")
	p.see("dialog pre del", "Help the customer")
	p.see("dialog pre ins", "Help the <b>buyer</b>")
	p.audit(axe, "replay-diverged")
	eval[bool](p, `((e) => (e.value = "recorded", e.dispatchEvent(new Event("change"))))(document.querySelector("dialog [name=build]"))`)
	p.see("dialog .identical", "Identical in all 4 steps")
	p.click("dialog header button", "")

	// The link is kept, and not followed, so that the browser writes no file.
	eval[bool](p, `URL.createObjectURL = (blob) => (window.saved = blob, "#"); HTMLAnchorElement.prototype.click = function () { window.savedAs = this.download }; true`)
	p.click("button", "Save as test")
	p.see("dialog", "it holds the conversation")
	p.audit(axe, "replay-save")
	p.click("dialog button", "Download")
	p.wait(`window.savedAs === "call-lookup-order-id-a.json"`)
	expect(p, `saved.text().then((text) => JSON.parse(text).run.id)`, r.ID)

	p.load("/runs/" + r.ID)
	p.click(".row", "lookup_order")
	p.see("button", "Fork from here")
	p.audit(axe, "replay-run")
	p.click("button", "Fork from here")
	p.wait(`document.querySelector("dialog [name=step]").selectedOptions[0]?.text === "2: the tool lookup_order in shop"`)
	p.fill("dialog textarea", "Never mind.")
	p.audit(axe, "replay-fork")
	p.click("dialog footer button", "Fork")
	p.see("h1", "Never mind.")
	p.click(".tabs a", "Message and answer")
	p.see(".reading", "Heard: Never mind.")
}
