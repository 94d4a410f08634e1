package browsertest

import (
	"flag"
	"os"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"foundry/host/internal/model/modeltest"
)

var readme = flag.String("readme", "", "save the README's picture to this `file`")

func TestScreenshot(t *testing.T) {
	if *readme == "" {
		t.Skip("task screenshot runs this")
	}
	s := newSite(t, func(req modeltest.Request) modeltest.Turn {
		time.Sleep(60 * time.Millisecond) // so that the scripted model has a bar to show
		return shopkeeper(req)
	}, "")
	p := s.open("/")
	p.do(chromedp.EmulateViewport(1280, 920, chromedp.EmulateScale(1.5)))
	p.prefer("light")
	p.see("h2", "Nothing has run yet")
	r := s.run(complaint, "waiting")
	p.click(".approval button", "Allow once")
	p.see(".runs .status", "completed")
	p.load("/runs/" + r.ID)
	p.see(".row", "state.set")
	p.click(".row", "lookup_order")
	p.see(".detail", "Peak memory")
	picture, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
	check(t, err)
	check(t, os.WriteFile(*readme, picture, 0o600))
}
