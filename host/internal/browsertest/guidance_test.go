package browsertest

import "testing"

func TestTheGuidanceCardCountsAndNeverQuotes(t *testing.T) {
	s := newSite(t, puppet, "")
	axe := axeSource(t)
	p := s.open("/chat/support/" + s.run("unguided", "completed").ConversationID)
	p.see(".totals", "1 turn")
	p.gone(".guidance", "")

	p.click(".rail a", "warranty")
	p.see(".empty", "Chat with warranty")
	p.say(`call facts_record {"text":"They live at a PRIVATE place."}`)
	p.see(".guidance .completed", "Find the purchase")
	p.see(".guidance .running", "0 of 2 done")
	p.see(".guidance .facts", "Recorded2Verified1Claims1")
	p.see(".run-footer", "cost")
	p.say(`call form_update {"form":"repair","version":0,"action":"start","answers":[{"field":"fault","value":"a PRIVATE fault"}]}`)
	p.see(".guidance li", "1 answered · 1 missing")
	p.see(".guidance li:is(.waiting, .failed)", "repair.workshop")
	// The host tries the checkpoint again in a run of its own, which is not something that the user said.
	p.see(".errand", "pending guidance hooks")
	p.gone(".user", "pending guidance hooks")
	const quotes = `document.querySelector(".guidance").outerHTML.includes("PRIVATE")`
	expect(p, quotes, false)
	p.audit(axe, "chat-guidance")

	p.click(".tool-call summary", "form_update")
	p.click(".tool-call a", "waterfall")
	p.see(".page .guidance", "1 of 2 goals · 2 facts · 1 pending effect")
	p.see(".row[aria-level='2']", "forms.update by model")
	expect(p, quotes, false)
	p.audit(axe, "run-guidance")

	// A run shows the state as that run left it.
	eval[bool](p, "history.back(); true")
	p.click(".run-footer a", "Open the run")
	p.see(".page .guidance", "1 of 2 goals · 2 facts")
	p.gone(".guidance", "Repair order")
}
