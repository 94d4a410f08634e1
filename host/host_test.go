package host_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"foundry/host"
	"foundry/host/internal/testenv"
	"foundry/sdk/api"
)

// configure returns a config with the offline stand-in, these tools and this foundry.toml.
func configure(t *testing.T, toml string, tools ...host.Tool) host.Config {
	return host.Config{File: testenv.WriteFile(t, t.TempDir(), "foundry.toml", toml), Model: "offline", Tools: tools}
}

func open(t *testing.T, cfg host.Config) *host.Host {
	t.Helper()
	h, err := host.Open(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := h.Close(); err != nil {
			t.Error(err)
		}
	})
	return h
}

func answers(t *testing.T, result host.Result, err error, part string) {
	t.Helper()
	if err != nil || !strings.Contains(result.Output, part) {
		t.Errorf("want %q, got %+v, %v", part, result, err)
	}
}

func whoami() host.Tool {
	return host.NewTool("whoami", "", func(_ context.Context, run api.Run, _ struct{}) (string, error) {
		return fmt.Sprintf("%s %s", run.Owner, run.Context), nil
	})
}

// holder returns a tool that tells of each call, and ends with its context or with release.
func holder() (tool host.Tool, held, release chan struct{}) {
	held, release = make(chan struct{}, 2), make(chan struct{})
	return host.NewTool("hold", "", func(ctx context.Context, _ api.Run, _ struct{}) (string, error) {
		held <- struct{}{}
		select {
		case <-release:
			return "released", nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}), held, release
}

func TestTheModelHearsWhatANativeToolReturnsOrHowItFailed(t *testing.T) {
	t.Parallel()
	type integer struct {
		N int64 `json:"n"`
	}
	h := open(t, configure(t, "", whoami(), host.NewTool("next", "", func(_ context.Context, _ api.Run, in integer) (integer, error) {
		switch in.N {
		case 0:
			return in, errors.New("zero is no use")
		case 1:
			panic("one is worse")
		}
		return integer{in.N + 1}, nil
	})))
	for message, want := range map[string]string{
		"whoami": `first {"plan":"pro"}`, "next n=9007199254740992": "9007199254740993",
		"next n=0": "zero is no use", "next n=1": "one is worse", `next {"n": "x"}`: "integer",
	} {
		result, err := h.Run(t.Context(), host.Request{Message: message, Owner: "first", Context: map[string]any{"plan": "pro"}})
		answers(t, result, err, want)
	}
}

func TestANativeToolsJSONHasNoHTMLEscapes(t *testing.T) {
	t.Parallel()
	h := open(t, configure(t, "", host.NewTool("rules", "", func(context.Context, api.Run, struct{}) ([]string, error) {
		return []string{"a < b && b > c"}, nil
	})))
	result, err := h.Run(t.Context(), host.Request{Message: "rules"})
	answers(t, result, err, `["a < b && b > c"]`)
}

func TestOpenAndRunSayWhatIsWrong(t *testing.T) {
	t.Parallel()
	for want, cfg := range map[string]host.Config{
		"nothing to run":  configure(t, ""),
		"made by NewTool": configure(t, "", host.Tool{}),
		"name of its own": configure(t, "", whoami(), whoami()),
		"not a struct":    configure(t, "", host.NewTool("t", "", func(context.Context, api.Run, string) (string, error) { return "", nil })),
		"no_auth":         configure(t, "[server]\nno_auth = true", whoami()),
	} {
		if _, err := host.Open(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	h := open(t, configure(t, "[limits]\nmax_turns = 1", whoami()))
	for want, req := range map[string]host.Request{
		"empty": {}, "no agent": {Agent: "nobody", Message: "Hi."}, "not JSON": {Message: "Hi.", Context: map[string]any{"f": t.Log}}, "turns": {Message: "whoami"},
	} {
		if result, err := h.Run(t.Context(), req); err == nil || !strings.Contains(err.Error(), want) || (result.RunID != "") != (want == "turns") {
			t.Errorf("want %q, got %+v, %v", want, result, err)
		}
	}
}

func TestAWaitingRunIsDecidedAfterTheHostIsOpenedAgain(t *testing.T) {
	t.Parallel()
	tool := whoami()
	tool.NeedsApproval = true
	cfg := configure(t, "", tool)
	for want, decision := range map[string]host.Decision{"first": {Allow: true}, "Not today.": {Reason: "Not today."}} {
		h := open(t, cfg)
		waiting, err := h.Run(t.Context(), host.Request{Message: "whoami", Owner: "first"})
		if err = errors.Join(err, h.Close()); err != nil || waiting.ApprovalID == "" {
			t.Fatalf("got %+v, %v", waiting, err)
		}
		h = open(t, cfg)
		result, err := h.Decide(t.Context(), waiting.ApprovalID, decision)
		answers(t, result, err, want)
		if _, err := h.Decide(t.Context(), waiting.ApprovalID, decision); err == nil {
			t.Error("a second decision was taken")
		}
	}
}

func TestCancellingTheContextCancelsTheRun(t *testing.T) {
	t.Parallel()
	tool, held, _ := holder()
	h := open(t, configure(t, "", tool, whoami()))
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-held
		cancel()
	}()
	stopped, err := h.Run(ctx, host.Request{Message: "hold"})
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	result, err := h.Run(t.Context(), host.Request{Message: "whoami", ConversationID: stopped.ConversationID})
	answers(t, result, err, "whoami")

	again, err := h.Run(t.Context(), host.Request{Message: "hold", ConversationID: stopped.ConversationID})
	if err != nil || again.ApprovalID == "" {
		t.Errorf("a repeat of the stopped call needs approval, but got %+v, %v", again, err)
	}
}

func TestCloseEndsARunsWaitAndTheNextHostFinishesIt(t *testing.T) {
	t.Parallel()
	tool, held, release := holder()
	tool.Idempotent = true
	cfg := configure(t, "[server]\nshutdown_timeout = '1ms'", tool)
	h := open(t, cfg)
	go func() {
		<-held
		_ = h.Close() // the test's clean-up gets the same error
	}()
	left, err := h.Run(t.Context(), host.Request{Message: "hold"})
	if !errors.Is(err, host.ErrClosed) || left.RunID == "" {
		t.Fatalf("got %+v, %v", left, err)
	}
	_ = h.Close()
	if _, err := h.Run(t.Context(), host.Request{Message: "hold"}); !errors.Is(err, host.ErrClosed) {
		t.Errorf("after Close, got %v", err)
	}
	if status, body := call(h, "GET /api/runs", "", ""); status != http.StatusServiceUnavailable {
		t.Errorf("after Close, the API says %d %s", status, body)
	}

	close(release)
	ended := make(chan api.Event, 1)
	cfg.OnEvent = func(e api.Event) {
		if e.Type == "run.completed" {
			ended <- e
		}
	}
	open(t, cfg)
	if e := <-ended; e.RunID != left.RunID || !strings.Contains(string(e.Data), "released") {
		t.Errorf("got %s of %s", e.Data, e.RunID)
	}
}

func TestASlowListenerHoldsUpNoRunAndHearsEverythingByClose(t *testing.T) {
	t.Parallel()
	cfg, resume := configure(t, "", whoami()), make(chan struct{})
	var heard []string
	cfg.OnEvent = func(e api.Event) {
		if <-resume; e.Category == "tool" || e.Type == "run.completed" {
			heard = append(heard, e.Type)
		}
	}
	h := open(t, cfg)
	for range 2 {
		result, err := h.Run(t.Context(), host.Request{Message: "whoami"})
		answers(t, result, err, "whoami")
	}
	close(resume)
	if err := h.Close(); err != nil || !slices.Equal(heard, slices.Repeat([]string{"tool.started", "tool.completed", "run.completed"}, 2)) {
		t.Errorf("heard %v, %v", heard, err)
	}
}

func call(h *host.Host, line, user, body string) (status int, text string) {
	method, path, _ := strings.Cut(line, " ")
	req, res := httptest.NewRequest(method, "http://localhost"+path, strings.NewReader(body)), httptest.NewRecorder()
	req.Header.Set("X-User", user)
	req.Header.Set("Content-Type", "application/json")
	h.Handler().ServeHTTP(res, req)
	answer, _ := io.ReadAll(res.Body)
	return res.Code, string(answer)
}

func TestTheAuthoriserSaysWhoARequestIsFrom(t *testing.T) {
	t.Parallel()
	cfg := configure(t, "", whoami())
	if status, _ := call(open(t, cfg), "GET /api/runs", "staff", ""); status != http.StatusUnauthorized {
		t.Errorf("with no authoriser, got %d", status)
	}
	cfg = configure(t, "", whoami())
	cfg.Authorize = func(r *http.Request) (host.Caller, error) {
		switch user := r.Header.Get("X-User"); user {
		case "":
			return host.Caller{Roles: []host.Role{host.RoleAdmin}}, errors.New("sign in first")
		case "staff":
			return host.Caller{Roles: []host.Role{host.RoleRead}}, nil
		case "roleless":
			return host.Caller{}, nil
		default:
			return host.Caller{Owner: user, Roles: []host.Role{host.RoleAdmin}, Context: map[string]any{"plan": "pro"}}, nil
		}
	}
	h := open(t, cfg)
	for _, tc := range []struct {
		line, user, body string
		status           int
		want             string
	}{
		{"POST /v1/chat/completions", "first", `{"messages":[{"role":"user","content":"whoami"}]}`, 200, `first {\"plan\":\"pro\"}`},
		{"GET /api/runs", "", "", 401, "sign in first"},
		{"GET /api/runs", "roleless", "", 403, "role"},
		{"GET /api/runs", "second", "", 200, `"runs":[]`},
		{"GET /api/runs", "staff", "", 200, `"owner":"first"`},
		{"POST /api/runs", "staff", `{"message":"Hi."}`, 403, "role"},
		{"POST /api/approvals/any", "first", `{"decision":"deny"}`, 403, "owner"},
	} {
		if status, body := call(h, tc.line, tc.user, tc.body); status != tc.status || !strings.Contains(body, tc.want) {
			t.Errorf("%s as %q: got %d %s", tc.line, tc.user, status, body)
		}
	}
}
