package browsertest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
)

// The webhook's token is the admin's, so that site.api can call it.
const automations = `
[schedules.digest]
cron = "30 8 1 1 *"
timezone = "Europe/Berlin"
agent = "support"
message = "Sum up the year's refunds."

[schedules.stock]
after = "1ms"
instance = "inst_gone"
tool = "lookup_order"

[webhooks.carrier]
scheme = "token"
secret = "FOUNDRY_TOKEN"
agent = "support"

[deliveries.desk]
url = %q
secret = "FOUNDRY_TOKEN"
retry = ["1ms"]
`

// newAutomated is a site with schedules, a webhook, and a receiver that fails until it is mended.
func newAutomated(t *testing.T) (s *site, mended *atomic.Bool) {
	mended = new(atomic.Bool)
	desk := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !mended.Load() {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	t.Cleanup(desk.Close)
	s = newSite(t, puppet, fmt.Sprintf(automations, desk.URL))
	s.api("/api/schedules", object{"agent": "support", "owner": "customer-7", "every": "2d", "message": "Ask whether the <b>parcel</b> came."})
	return s, mended
}

func TestAutomationsAreRunPausedAndRetried(t *testing.T) {
	s, mended := newAutomated(t)
	p := s.open("/")
	p.click(".sidebar a", "Automations")
	p.see(".schedule", "Ask whether the <b>parcel</b> came.")
	p.see(".schedule", "in 2 d")
	p.see(".schedule .problem", "inst_gone")

	const digest = ".schedule:first-child"
	p.see(digest, "30 8 1 1 * Europe/Berlin")
	p.click(digest+" button", "Pause")
	p.see(digest+" .tag", "paused")
	p.click(digest+" button", "Run now")
	p.see(digest+" .status", "completed")
	p.see(".delivery .status", "failed")
	p.click(".delivery summary", "2 attempts")
	p.see(".delivery li", "answered 502")
	mended.Store(true)
	p.click(".delivery button", "Retry")
	p.see(".delivery .status", "delivered")
	p.see(".delivery li", "taken with 200")
	p.click(digest+" button", "Resume")
	p.gone(digest+" .tag", "paused")

	mended.Store(false)
	s.api("/api/webhooks/carrier", object{"parcel": "lost"})
	p.see(".webhook", "of 1 run")
	p.see(".delivery .status", "failed")
	// With no axe-core only this part is skipped.
	t.Run("accessible", func(t *testing.T) {
		view := *p
		view.t = t
		view.audit(axeSource(t), "automations")
		if *screenshots != "" {
			p.do(chromedp.EmulateViewport(400, 800))
			eval[bool](p, `document.querySelector(".delivery:last-child").scrollIntoView(); true`)
			view.audit(axeSource(t), "automations-deliveries")
		}
	})
	p.click(".webhook a", "")
	p.see(".row", "webhook.received")

	p = s.openAs(s.api("/api/owner-tokens", object{"owner": "customer-7"}).Token, "/automations")
	p.see(".schedule", "parcel")
	p.gone(".section", "digest")
	p.gone(".section", "Deliveries")
	eval[bool](p, `window.confirm = () => true; true`)
	p.click(".schedule [aria-label^=Delete]", "")
	p.see(".empty", "Nothing is scheduled")
}
