package browsertest

import "testing"

func TestLensesAndCompareShowWhatTheirRoutesSay(t *testing.T) {
	axe := axeSource(t)
	s := newSite(t, shopkeeper, "")
	r := s.run(complaint, "waiting")
	p := s.open("/runs?conversationId=" + r.ConversationID)
	p.see(".lens-cues li", "approver: Allow or deny the call of refund.")
	p.see(".lens-cues dl", "approval: refund")
	p.audit(axe, "conversation-cues")

	p.click(".lens-cues li a", "Open the run of billing")
	p.click(".tabs a", "Summary")
	p.see(".lens-calls li", "approval pending")
	p.see(".lens-columns", "not measured: the run is not over")
	p.click(".approval button", "Allow once")
	p.see(".lens-calls li", "approval allowed")
	p.gone(".lens-columns .muted", "the run is not over")
	p.see(".lens-columns dl > div", "Sent for approval1")
	p.load("/runs/" + r.ID + "?tab=summary")
	p.see(".bar .status", "completed")
	p.see(".lens-columns", "1, included")
	p.audit(axe, "run-summary")
	p.click(".lens-calls a", "lookup_order")
	p.see(".detail", "Peak memory")

	failed := s.run("Where is my parcel?", "failed")
	p.load("/compare?left=" + r.ID + "&right=" + failed.ID + "&calls=refund")
	p.see(".compare td", "Not met: completed; called refund")
	p.see(".compare td:nth-child(2) .tag", "wins")
	p.gone(".compare td:nth-child(3) .tag", "wins")
	p.see(".step-diff .left", "refund")
	p.audit(axe, "compare-steps")
}
