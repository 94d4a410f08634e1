package sdktest_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"foundry/sdk"
	"foundry/sdk/sdktest"
)

var (
	region = sdk.Setting{Name: "region", Default: "eu"}
	token  = sdk.Secret{Name: "TOKEN", Hosts: []string{"api.example.com"}}
	key    = sdk.Secret{Name: "KEY", Raw: true}
)

type echoInput struct {
	N     uint64 `json:"n"`
	Items []struct {
		Size int `json:"size" enum:"1,2"`
	} `json:"items,omitempty"`
}

func init() {
	sdk.Register(
		region, token, key,
		sdk.Net{Rule: "api.example.com"},
		sdk.Net{Rule: "GET,HEAD *.example.org:443/v1"},
		sdk.Net{Rule: "api.example.net/*/items"},
		sdk.Agent{Name: "plain", Tools: []sdk.Tool{
			sdk.NewTool("echo", "", func(_ context.Context, in echoInput) (echoInput, error) { return in, nil }),
		}},
		sdk.Agent{Name: "greedy", Assemble: func(_ context.Context, run *sdk.Assembly) error {
			if run.Context["take"] == true {
				run.Tools = append(run.Tools, "echo")
			}
			return nil
		}},
		sdk.NewTool("run", "", func(ctx context.Context, _ struct{}) (sdk.Run, error) { return sdk.RunOf(ctx), nil }),
		sdk.NewTool("peek", "", func(ctx context.Context, _ struct{}) (string, error) { return refusals(ctx), nil }, sdk.ReadOnly()),
		sdk.ContextProvider{Name: "peek", Provide: func(ctx context.Context, _ sdk.ContextRequest) (string, error) { return refusals(ctx), nil }},
		sdk.Subscriber{Name: "picky", Events: []string{"run.*"}, Handle: func(_ context.Context, event sdk.Event) error {
			return fmt.Errorf("%s %s", event.Category, event.Data)
		}},
	)
}

// refusals tries each kind of host call, and names those that are denied.
func refusals(ctx context.Context) string {
	_, read := sdk.PluginState.Get(ctx, "k", nil)
	_, get := sdk.Fetch(ctx, sdk.Request{URL: "https://api.example.com"})
	_, post := sdk.Fetch(ctx, sdk.Request{Method: "post", URL: "https://api.example.com"})
	var denied []string
	for name, err := range map[string]error{
		"read": read, "get": get, "post": post,
		"set": sdk.PluginState.Set(ctx, "k", 1), "delete": sdk.PluginState.Delete(ctx, "k"), "emit": sdk.Emit(ctx, "e", nil),
	} {
		if errors.Is(err, sdk.ErrDenied) {
			denied = append(denied, name)
		}
	}
	slices.Sort(denied)
	return strings.Join(denied, " ")
}

func wantIs(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got the error %v, want %v", err, want)
	}
}

func TestCallChecksItsInput(t *testing.T) {
	t.Parallel()
	for input, want := range map[string]string{
		`{"n": 18446744073709551615}`:          `{"n":18446744073709551615}`,
		`{"n": 3.0, "items": [{"size": 2.0}]}`: `{"n":3,"items":[{"size":2}]}`,
		`{}`:                                   "invalid input: input.n is required",
		`[]`:                                   "invalid input: input is not of type object",
		`{"n": 1.5}`:                           "invalid input: input.n is not of type integer",
		`{"n": -1}`:                            "invalid input: input.n is less than 0",
		`{"n": 1, "m": 1}`:                     "invalid input: input.m is not allowed",
		`{"n": 1, "items": [{"size": 3}]}`:     "invalid input: input.items[0].size is not one of [1 2]",
		`{`:                                    "invalid input: unexpected end of JSON input",
	} {
		result, err := sdktest.New(t).Call("echo", input)
		got := result.Text()
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s gave %s, want %s", input, got, want)
		}
	}
}

func TestReadOnlyCallsCannotWrite(t *testing.T) {
	t.Parallel()
	h := sdktest.New(t)
	h.HTTP = http.NotFoundHandler()
	provided, err := h.Provide("peek", sdk.ContextRequest{})
	wantIs(t, err, nil)
	got := []string{h.MustCall("peek", nil).Text(), provided, refusals(h.Context())}
	if want := []string{"delete post set", "delete post set", ""}; !slices.Equal(got, want) {
		t.Errorf("a read-only tool, a provider and a writer are refused %q, want %q", got, want)
	}
}

func TestRunReachesTheTool(t *testing.T) {
	t.Parallel()
	h := sdktest.New(t)
	h.Run.Owner = "user-1"
	h.Run.InstanceContext = map[string]any{"a": 1, "b": 1}
	h.Run.Context = map[string]any{"b": 2}
	var first, second sdk.Run
	wantIs(t, h.MustCall("run", nil).Decode(&first), nil)
	wantIs(t, h.MustCall("run", nil).Decode(&second), nil)
	if got, want := fmt.Sprint(first), "{run-1 conversation-1 instance-1 plain user-1 call-1 map[a:1 b:2] map[a:1 b:1]}"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if first.CallID == second.CallID {
		t.Error("two calls have one id")
	}
}

func TestAssembleOffersListedAndUnlistedParts(t *testing.T) {
	t.Parallel()
	h := sdktest.New(t)
	for agent, want := range map[string]string{"plain": "[echo run peek] [peek]", "greedy": "[run peek] [peek]"} {
		if run, err := h.Assemble(agent); err != nil || fmt.Sprint(run.Tools, run.ContextProviders) != want {
			t.Errorf("%s gets %+v, %v; want %s", agent, run, err, want)
		}
	}
	h.Run.Context = map[string]any{"take": true}
	if _, err := h.Assemble("greedy"); err == nil || !strings.Contains(err.Error(), `added "echo"`) {
		t.Errorf("got %v", err)
	}
}

func TestDeliverMatchesTypes(t *testing.T) {
	t.Parallel()
	h := sdktest.New(t)
	wantIs(t, h.Deliver(h.Event("tool.started", nil)), nil)
	if err := h.Deliver(h.Event("run.failed", map[string]int{"turns": 1})); fmt.Sprint(err) != `subscriber picky: run {"turns":1}` {
		t.Errorf("got %v", err)
	}
}

func TestEmitAndLog(t *testing.T) {
	t.Parallel()
	h := sdktest.New(t)
	ctx := h.Context()
	wantIs(t, sdk.Emit(ctx, "Bad Type", nil), sdk.ErrInvalid)
	wantIs(t, sdk.Emit(ctx, "big", strings.Repeat("x", 64<<10)), sdk.ErrLimit)
	for i := range 1000 {
		wantIs(t, sdk.Emit(ctx, "a.b", i), nil)
	}
	wantIs(t, sdk.Emit(ctx, "a.b", nil), sdk.ErrLimit)
	if events := h.Events(); len(events) != 1000 || events[7].Type != "plugin.test.a.b" || string(events[7].Data) != "7" {
		t.Errorf("there are %d events, such as %+v", len(events), events[7])
	}

	sdk.Log(ctx, sdk.LevelInfo, "hello", "n", 1, "text", "a\nb", "empty", "", "odd")
	if want := []string{`info: hello n=1 text="a\nb" empty="" odd`}; !slices.Equal(h.Logs(), want) {
		t.Errorf("got %q, want %q", h.Logs(), want)
	}
}

func TestSettingsAndSecrets(t *testing.T) {
	t.Parallel()
	h := sdktest.New(t)
	if got := region.Get(h.Context()) + token.Get(h.Context()); got != "eu" {
		t.Errorf("with nothing set, got %q", got)
	}
	h.Settings["region"], h.Secrets["TOKEN"], h.Secrets["KEY"] = "us", "t&1", "k"
	h.HTTP = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Seen", r.Header.Get("Authorization")+" "+r.URL.Query().Get("t"))
	})
	ctx := h.Context()
	held := token.Get(ctx)
	if region.Get(ctx) != "us" || key.Get(ctx) != "k" || held == "" || held == "t&1" {
		t.Errorf("the plugin sees %q, %q and %q", region.Get(ctx), key.Get(ctx), held)
	}
	for host, want := range map[string]string{"api.example.com": "t&1 t&1", "a.example.org": held + " " + held} {
		resp, err := sdk.Fetch(ctx, sdk.Request{URL: "https://" + host + "/v1?t=" + held, Headers: map[string][]string{"authorization": {held}}})
		if err != nil || resp.Header("x-seen") != want || strings.Contains(resp.URL, "t%261") {
			t.Errorf("%s gave %+v, %v; want it to see %q", host, resp, err, want)
		}
	}
}

func TestOnlyWhatTheManifestAsksForIsReached(t *testing.T) {
	t.Parallel()
	h := sdktest.New(t)
	h.HTTP = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
		}
	})
	for request, want := range map[string]error{
		"POST https://API.example.com/a":                           nil,
		"GET https://a.example.org/v1/b":                           nil,
		"GET https://api.example.com/?to=https://a.example.org/v1": nil,
		"GET https://api.example.com/?to=https://example.net":      sdk.ErrDenied,
		"PUT https://a.example.org/v1":                             sdk.ErrDenied,
		"GET https://a.example.org/v10":                            sdk.ErrDenied,
		"GET https://a.example.org:8443/v1":                        sdk.ErrDenied,
		"GET https://example.org/v1":                               sdk.ErrDenied,
		"GET https://api.example.com:8443":                         sdk.ErrDenied,
		"GET https://api.example.net/a/items/1":                    nil,
		"GET https://api.example.net/a":                            sdk.ErrDenied,
		"GET api.example.com":                                      sdk.ErrInvalid,
	} {
		method, url, _ := strings.Cut(request, " ")
		if _, err := sdk.Fetch(h.Context(), sdk.Request{Method: method, URL: url}); !errors.Is(err, want) {
			t.Errorf("%s gave %v, want %v", request, err, want)
		}
	}
}
