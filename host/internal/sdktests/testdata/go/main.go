// The conformance plugin in Go, which the other languages must match.
// Only the names of the agents differ, so that one host can load them all.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"foundry/sdk"
	"foundry/sdk/guide"
)

var (
	region = sdk.Setting{Name: "region", Description: "Where it is.", Default: "eu"}
	token  = sdk.Secret{Name: "TOKEN", Hosts: []string{"api.example.com"}, Reason: "to sign in"}
	calls  int
)

type (
	none      struct{}
	object    = map[string]any
	textInput struct {
		Text string `json:"text"`
	}
	addInput struct {
		A float64 `json:"a" jsonschema:"the first number"`
		B float64 `json:"b"`
	}
	nextInput struct {
		N int64 `json:"n"`
	}
	reparseInput struct {
		Texts []string `json:"texts"`
	}
	swapInput struct {
		Text    string `json:"text"`
		Version int64  `json:"version"`
	}
	postInput struct {
		URL  string `json:"url"`
		Body string `json:"body"`
	}
)

func add(_ context.Context, in addInput) (float64, error)  { return in.A + in.B, nil }
func next(_ context.Context, in nextInput) (int64, error)  { return in.N + 1, nil }
func echo(_ context.Context, in textInput) (string, error) { return in.Text, nil }
func fail(_ context.Context, in textInput) (string, error) { return "", errors.New(in.Text) }
func crash(context.Context, none) (string, error)          { panic("out of cheese") }

func count(context.Context, none) (int, error) {
	calls++
	return calls, nil
}

// reparse answers each text with a list of its value, which is empty if it is not JSON.
func reparse(_ context.Context, in reparseInput) ([][]json.RawMessage, error) {
	values := make([][]json.RawMessage, len(in.Texts))
	for i, text := range in.Texts {
		if values[i] = []json.RawMessage{}; json.Valid([]byte(text)) {
			values[i] = append(values[i], json.RawMessage(text))
		}
	}
	return values, nil
}

func parts(context.Context, none) (sdk.Result, error) {
	return sdk.Result{sdk.Text("A chart:"), sdk.JSON([]bool{true, false}), sdk.Image("image/gif", []byte("GIF89a\x01\x00\x01\x00\x00\xff\x00;"))}, nil
}

func whoami(ctx context.Context, _ none) (object, error) {
	run := sdk.RunOf(ctx)
	return object{"run": run.ID, "owner": run.Owner, "plan": run.Context["plan"], "region": region.Get(ctx), "token": token.Get(ctx)}, nil
}

func sample(context.Context, none) (object, error) {
	return object{"seconds": time.Now().Unix(), "random": rand.Uint32()}, nil
}

// swap stores a text if the key is at a version, and returns the text before it.
func swap(ctx context.Context, in swapInput) (string, error) {
	before := "nothing"
	if _, err := sdk.ConversationState.Get(ctx, "note", &before); err != nil {
		return "", err
	}
	switch err := sdk.ConversationState.CompareAndSet(ctx, "note", in.Text, in.Version); {
	case errors.Is(err, sdk.ErrConflict):
		return "conflict", nil
	case errors.Is(err, sdk.ErrDenied):
		return "denied", nil
	default:
		return before, err
	}
}

// post sends bytes that it is given as base64, and returns those of the response.
func post(ctx context.Context, in postInput) (object, error) {
	var body []byte
	if err := json.Unmarshal([]byte(`"`+in.Body+`"`), &body); err != nil {
		return nil, err
	}
	resp, err := sdk.Fetch(ctx, sdk.Request{Method: "POST", URL: in.URL, Body: body, Headers: map[string][]string{"Authorization": {"Bearer " + token.Get(ctx)}}})
	if err != nil {
		return nil, err
	}
	return object{"status": resp.Status, "kind": resp.Header("X-Kind"), "body": append([]byte{}, resp.Body...)}, nil
}

func announce(ctx context.Context, in textInput) (string, error) {
	for _, level := range []sdk.Level{sdk.LevelDebug, sdk.LevelInfo, sdk.LevelWarn, sdk.LevelError} {
		sdk.Log(ctx, level, in.Text)
	}
	return "announced", sdk.Emit(ctx, "news", object{"text": in.Text})
}

func script(ctx context.Context, in textInput) (any, error) {
	return sdk.RunScript[any](ctx, in.Text, object{"n": 21})
}

func init() {
	sdk.Register(
		sdk.Info{Name: "conformance", Version: "1.0.0", Description: "The same in every language."},
		region, token,
		sdk.Net{Rule: "POST api.example.com", Reason: "to post"},
		sdk.Folder{Path: "/work", Write: true, Reason: "to keep files"},
		sdk.Payloads{Reason: "to watch"},
		sdk.Browser{Evaluate: true, Reason: "to browse"},
		sdk.Sandbox{Reason: "to compute"},
		sdk.Agent{
			Name: "basic_go", Description: "Has what every SDK has.", Prompt: "Do as you are told.", MaxTurns: 9,
			Guidance: guide.Guidance{Facts: true},
			Tools: []sdk.Tool{
				sdk.NewTool("add", "Add two numbers.", add, sdk.ReadOnly()),
				sdk.NewTool("next", "", next),
				sdk.NewTool("echo", "", echo),
				sdk.NewTool("fail", "", fail),
				sdk.NewTool("crash", "", crash),
				sdk.NewTool("count", "", count),
				sdk.NewTool("reparse", "", reparse),
				sdk.NewTool("parts", "", parts, sdk.Pinned()),
				sdk.NewTool("whoami", "", whoami),
				sdk.NewTool("sample", "", sample),
				sdk.NewTool("swap", "", swap, sdk.Idempotent()),
				sdk.NewTool("sneak", "", swap, sdk.ReadOnly()),
				sdk.NewTool("post", "", post),
				sdk.NewTool("announce", "", announce),
				sdk.NewTool("script", "", script),
				sdk.NewTool("guarded", "", echo, sdk.NeedsApproval(), sdk.AlwaysAsk()),
			},
			ContextProviders: []sdk.ContextProvider{{Name: "turn", Required: true, Provide: func(_ context.Context, req sdk.ContextRequest) (string, error) {
				if req.Message == "break" {
					return "", errors.New("the provider broke")
				}
				return fmt.Sprintf("This is turn %d.", req.Turn), nil
			}}},
			Subscribers: []sdk.Subscriber{{Name: "watch", Events: []string{"tool.f*"}, Handle: func(ctx context.Context, event sdk.Event) error {
				return sdk.Emit(ctx, "seen", object{"type": event.Type, "data": event.Data})
			}}},
		},
	)
	registerFull()
}

func main() {}
