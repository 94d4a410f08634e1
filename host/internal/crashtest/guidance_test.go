package crashtest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"foundry/host/internal/model/modeltest"
	"foundry/host/internal/rig"
	"foundry/host/internal/testenv"
)

const wholeClaim = `{"form":"claim","version":0,"action":"start","answers":[{"field":"policy","value":"HP-1001"},{"field":"email","value":"a@b.c"},` +
	`{"field":"cause","value":"water"},{"field":"date","value":"2026-03-01"},{"field":"estimate","value":900}]}`

// newIntake is a project with examples/intake, whose model fills in a whole claim. Each post
// of the claim is sent, as its key and its body, to the channel. The first never returns.
func newIntake(t *testing.T) (*rig.Project, chan string) {
	posts, first := make(chan string, 10), make(chan bool, 1)
	first <- true
	claims := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posts <- r.Header.Get("Idempotency-Key") + " " + string(body)
		select {
		case <-first:
			<-r.Context().Done()
		default:
		}
	}))
	t.Cleanup(claims.Close)
	model := modeltest.Func(t, func(req modeltest.Request) modeltest.Turn {
		if i := slices.IndexFunc(req.Messages, func(m modeltest.Message) bool { return m.Role == "tool" }); i >= 0 {
			return modeltest.Turn{Text: req.Messages[i].Text}
		}
		if len(req.Tools) == 0 {
			return modeltest.Turn{Text: `{"claims":[]}`}
		}
		return modeltest.Turn{Calls: []modeltest.Call{{Name: "form_update", Arguments: wholeClaim}}}
	})
	p := rig.NewEmpty(t)
	testenv.WriteFile(t, p.Dir, "intake.wasm", testenv.GoPlugin(t, "foundry/examples/intake"))
	testenv.WriteFile(t, p.Dir, "foundry.toml", fmt.Sprintf(`
[models.default]
provider = "openai"
model = "script"
base_url = %q

[plugins.intake]
source = "intake.wasm"
call_timeout = "5m"
load_timeout = "5m"
net = [%q]
config = { claims_url = %q }
`, model.URL, claims.Listener.Addr(), claims.URL))
	return p, posts
}

func TestAFormsEffectRunsAfterAKillWithTheSameKey(t *testing.T) {
	t.Parallel()
	// A run that is cancelled is not taken up again, so its effect needs a run of its own.
	for _, end := range []string{"completed", "cancelled"} {
		t.Run(end, func(t *testing.T) {
			t.Parallel()
			p, posts := newIntake(t)
			s := p.Serve()
			r, err := s.TrySay("intake", "c", "A pipe burst.", "")
			s.Must(err)
			rig.Await(t, "the first post", func() bool { return len(posts) > 0 })
			var summary struct {
				Forms          []struct{ Status string }
				PendingEffects []struct{ Key string }
				Facts          struct{ Facts int }
			}
			s.Get("/api/conversations/c/guidance", &summary)
			key := summary.PendingEffects[0].Key
			s.Kill()

			if end == "cancelled" {
				p.Start("cancel", r.ID).ExpectExit(0)
			}
			s = p.Serve()
			if r = s.ExpectRun(r.ID, end); end == "completed" {
				rig.ExpectText(t, r.Output, "(version 1) is complete")
			}
			rig.Await(t, "the effect to be settled", func() bool {
				s.Get("/api/conversations/c/guidance", &summary)
				return len(summary.PendingEffects) == 0
			})
			if len(posts) != 2 {
				t.Fatalf("the claim was posted %d times", len(posts))
			}
			if before, after := <-posts, <-posts; before != after || !strings.HasPrefix(after, key+" ") {
				t.Errorf("the effect %s was posted as\n%s\nand then as\n%s", key, before, after)
			}
			if summary.Forms[0].Status != "complete" || summary.Facts.Facts != 1 {
				t.Errorf("the guidance is %+v", summary)
			}
			s.Kill()
			checkIntegrity(p)
		})
	}
}
