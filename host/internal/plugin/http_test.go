package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/grant"
	"foundry/sdk/api"
)

// counting answers with the request's method and body.
func counting(requests *atomic.Int32) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("X-Kind", "echo")
		fmt.Fprintf(w, "%s:%s", r.Method, body)
	}
}

func wantRequests(t *testing.T, requests *atomic.Int32, want int32) {
	t.Helper()
	if got := requests.Load(); got != want {
		t.Errorf("the server got %d requests, want %d", got, want)
	}
}

// extismFetch logs the response's body and headers, and returns its status.
func extismFetch(t *testing.T, network *grant.Network, request string) (status, log string) {
	t.Helper()
	u := open(t, watGuest{call: `
		(call $log_info (call $http_request (call $block <<` + request + `>>) (call $block <<sent>>)))
		(call $log_info (call $http_headers))
		(call $number (call $http_status_code))`}.load(t, Limits{}), &Grants{Network: network})
	status, err := u.raw()
	if err != nil {
		t.Fatal(err)
	}
	return status, u.host.log()
}

func TestHTTPFailuresAreValues(t *testing.T) {
	var elsewhereGot atomic.Int32
	elsewhere, _ := serve(t, counting(&elsewhereGot))
	server, network := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/away":
			http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
		case "/near":
			http.Redirect(w, r, "/", http.StatusTemporaryRedirect)
		case "/broken":
			panic(http.ErrAbortHandler)
		case "/missing":
			http.Error(w, "gone", http.StatusNotFound)
		default:
			counting(new(atomic.Int32))(w, r)
		}
	})
	u := open(t, loadProbe(t), &Grants{Network: network, Remedy: func(r *grant.Refusal) string { return "allow " + r.Allow }})
	for _, c := range []struct{ url, native, status, extism string }{
		{server.URL + "/near", "200 POST:sent", "200", `x-kind\":\"echo`},
		{server.URL + "/missing", "404 gone", "404", "gone"},
		{server.URL + "/broken", "failed: ", "502", `x-foundry-error\":\"failed`},
		{server.URL + "/away", "; allow " + elsewhere.Listener.Addr().String(), "403", `x-foundry-error\":\"denied`},
		{elsewhere.URL, `plugin "guest" tried to reach`, "403", "tried to reach"},
	} {
		wantText(t, u.must("fetch", input{Method: "POST", URL: c.url, Text: "sent"}), c.native)
		status, log := extismFetch(t, network, `{"method":"POST","url":"`+c.url+`"}`)
		wantOutput(t, c.status)(status, nil)
		wantText(t, log, c.extism)
	}
	status, log := extismFetch(t, network, `{"url":7}`)
	wantText(t, status+log, "502", "malformed")
	wantText(t, open(t, loadProbe(t), &Grants{}).must("fetch", input{URL: elsewhere.URL}), "tried to reach")
	wantRequests(t, &elsewhereGot, 0)
	if denied, done := u.host.noted(event.GrantDenied), u.host.noted(event.HTTPCompleted); len(denied) != 2 || len(done) != 3 {
		t.Errorf("got the refusals %s and the requests %s", denied, done)
	}
}

func TestReadOnlyCallMayOnlyGet(t *testing.T) {
	var requests atomic.Int32
	server, network := serve(t, counting(&requests))
	u := open(t, loadProbe(t), &Grants{Network: network})
	u.host.readOnly = true
	for _, method := range []string{"POST", "post", "PUT", "PATCH", "DELETE"} {
		wantText(t, u.must("fetch", input{Method: method, URL: server.URL}), "declared read-only")
	}
	wantText(t, u.must("fetch", input{URL: server.URL}), "200 GET")
	wantRequests(t, &requests, 1)
}

func TestNothingIsSentBeforeItsIntentIsDurable(t *testing.T) {
	var requests atomic.Int32
	server, network := serve(t, counting(&requests))
	u := open(t, loadProbe(t), &Grants{Network: network})
	u.host.intendErr = errors.New("the disk is full")
	_, err := u.call("fetch", input{Method: "POST", URL: server.URL})
	wantError(t, err, "the disk is full")
	wantRequests(t, &requests, 0)
}

func TestSilentServerEndsAtTheDeadline(t *testing.T) {
	server, network := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	m := loadProbe(t)
	m.limits.CallTimeout = 100 * time.Millisecond
	_, err := open(t, m, &Grants{Network: network}).call("fetch", input{URL: server.URL})
	wantError(t, err, "timed out")
}

func TestRequestsOwnTimeoutIsAnErrorValue(t *testing.T) {
	server, network := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	u := open(t, watGuest{call: `(call $log_info (call $call (call $block <<{"op":"http","request":{"url":"` + server.URL + `","timeoutMs":20}}>>)))`}.load(t, Limits{}), &Grants{Network: network})
	if _, err := u.raw(); err != nil {
		t.Fatal(err)
	}
	if log := u.host.log(); !strings.Contains(log, "failed") || !strings.Contains(log, "deadline exceeded") {
		t.Errorf("the reply is %s", log)
	}
}

func TestApprovalStopsTheCallsClock(t *testing.T) {
	var requests atomic.Int32
	server, network := serve(t, counting(&requests))
	network.Ask = network.Rules
	post := `(drop (call $http_request (call $block <<{"method":"POST","url":"` + server.URL + `"}>>) (call $block <<sent>>)))`
	u := open(t, watGuest{call: post + forever("")}.load(t, Limits{CallTimeout: 500 * time.Millisecond}), &Grants{Network: network})
	u.host.approve = func(ctx context.Context, request json.RawMessage) error {
		wantText(t, string(request), `"method":"POST"`, `"body":"sent"`)
		select {
		case <-ctx.Done():
			t.Error("the call ended while a person was deciding")
		case <-time.After(time.Until(u.session.current.due) + 50*time.Millisecond):
		}
		return nil
	}
	_, err := u.raw()
	wantError(t, err, "timed out") // the clock ran again afterwards
	wantRequests(t, &requests, 1)
}

func TestDeniedRequestIsNotSent(t *testing.T) {
	var requests atomic.Int32
	server, network := serve(t, counting(&requests))
	network.Ask = network.Rules
	u := open(t, loadProbe(t), &Grants{Network: network})
	u.host.approve = func(context.Context, json.RawMessage) error {
		return &api.Error{Code: api.CodeDenied, Message: "the user said no"}
	}
	wantText(t, u.must("fetch", input{Method: "POST", URL: server.URL}), "failed: ", "the user said no")
	wantRequests(t, &requests, 0)
	if len(u.host.intents) > 0 {
		t.Errorf("a denied request left the intent %s", strings.Join(u.host.intents, ", "))
	}
}
