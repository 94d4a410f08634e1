package sdktests

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"foundry/host"
)

func TestRustRoutesAndDeliversAsGoDoes(t *testing.T) {
	inEach(t, fullLanguages, func(t *testing.T, language string, wasm []byte) {
		posted := make(chan string, 10)
		chat := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { posted <- string(must(io.ReadAll(r.Body))) }))
		t.Cleanup(chat.Close)
		s := newStage(t, "", pluginTable(t, "kit", wasm, fmt.Sprintf(`
			[webhooks.tickets]
			scheme = "token"
			secret = "TOKEN"
			plugin = "kit"
			agent = "full_%s"
			owners = ["ticket:*"]
			[deliveries.chat]
			url = %q
			secret = "TOKEN"
			plugin = "kit"`, language, chat.URL)))
		post := func(header string) string {
			req, answer := httptest.NewRequest(http.MethodPost, "http://localhost/api/webhooks/tickets", strings.NewReader("It broke.")), httptest.NewRecorder()
			req.Header = http.Header{"Authorization": {secret}, "Idempotency-Key": {"e1"}, header: {"7"}}
			s.Handler().ServeHTTP(answer, req)
			return answer.Body.String()
		}
		sameJSON(t, post("X-Other"), `{"ignored": true}`)
		var run host.Result
		if answer := post("X-Ticket"); json.Unmarshal([]byte(answer), &run) != nil || run.RunID == "" {
			t.Fatalf("the answer is %s", answer)
		}
		contains(t, s.await(t, run, "run.started", 1)[0], "It broke.")
		contains(t, s.await(t, run, "delivery.completed", 1)[0], `"payload":"run.completed"`)
		sameJSON(t, <-posted, `["run.completed", "ticket:7", "e1"]`)
	})
}
