// Crew is a plugin for tests. It has an agent for each way in which assembly,
// context providers and subscribers can behave, and it asks for a secret.
package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"foundry/sdk"
)

var (
	token = sdk.Secret{Name: "CREW_TOKEN", Hosts: []string{"api.example.com"}, Reason: "To sign in."}
	stall = sdk.Setting{Name: "stall", Description: "The type of event on which the diary hangs."}

	upgrade = sdk.NewTool("upgrade", "Only for the pro plan.", func(context.Context, struct{}) (string, error) {
		return "upgraded", nil
	})
	weather = sdk.ContextProvider{Name: "weather", Provide: func(_ context.Context, req sdk.ContextRequest) (string, error) {
		return fmt.Sprintf("sunny on turn %d of %q", req.Turn, req.Message), nil
	}}
)

func init() {
	sdk.Register(
		token, stall,
		sdk.NewTool("sign_in", "Send the token to a URL.", signIn),
		sdk.NewTool("diary", "List what the diary subscriber has seen.", readDiary, sdk.ReadOnly()),
		sdk.Agent{Name: "assembled", Prompt: "Be of use.", Tools: []sdk.Tool{upgrade}, Assemble: assemble},
		sdk.Agent{Name: "informed", Prompt: "Mind the weather.", ContextProviders: []sdk.ContextProvider{weather}},
		sdk.Agent{Name: "tolerant", ContextProviders: []sdk.ContextProvider{
			{Name: "broken", Provide: failToProvide},
			{Name: "writer", Provide: writeState},
			weather,
		}},
		sdk.Agent{Name: "patient", ContextProviders: []sdk.ContextProvider{{Name: "late", Provide: provideLate}}},
		sdk.Agent{Name: "strict", ContextProviders: []sdk.ContextProvider{{Name: "vital", Required: true, Provide: failToProvide}}},
		sdk.Agent{Name: "watched", Subscribers: []sdk.Subscriber{
			{Name: "diary", Events: []string{"run.started", "run.completed", "tool.*", "plugin.*"}, Handle: writeDiary},
		}},
		sdk.Agent{Name: "heckled", Subscribers: []sdk.Subscriber{
			{Name: "heckler", Events: []string{"run.started", "run.completed"}, Handle: heckle},
		}},
	)
}

func assemble(_ context.Context, run *sdk.Assembly) error {
	switch run.Context["plan"] {
	case "pro":
		run.Prompt += " The customer pays."
	case "greedy":
		run.Tools = append(run.Tools, "unlisted")
	case "broken":
		return errors.New("no such plan")
	default:
		run.Drop(upgrade)
	}
	run.Model, _ = run.Context["model"].(string)
	return nil
}

// signIn reports the token backwards too, so that no scrubbing could hide that the guest held it.
func signIn(ctx context.Context, in struct {
	URL string `json:"url"`
}) (string, error) {
	held := token.Get(ctx)
	res, err := sdk.Fetch(ctx, sdk.Request{URL: in.URL, Headers: map[string][]string{"Authorization": {"Bearer " + held}}})
	if err != nil {
		return "", err
	}
	seen := []byte(held + " " + string(res.Body))
	slices.Reverse(seen)
	return fmt.Sprintf("%d %s\nbackwards: %s", res.Status, res.Body, seen), nil
}

func failToProvide(context.Context, sdk.ContextRequest) (string, error) {
	return "", errors.New("the source is down")
}

func writeState(ctx context.Context, _ sdk.ContextRequest) (string, error) {
	return "wrote state", sdk.PluginState.Set(ctx, "forbidden", true)
}

func provideLate(context.Context, sdk.ContextRequest) (string, error) {
	time.Sleep(time.Hour)
	return "too late", nil
}

func writeDiary(ctx context.Context, e sdk.Event) error {
	if e.Type == stall.Get(ctx) {
		time.Sleep(time.Hour)
	}
	if _, err := sdk.Update(ctx, sdk.PluginState, "diary", func(lines *[]string) error {
		*lines = append(*lines, e.Type+" "+string(e.Data))
		return nil
	}); err != nil {
		return err
	}
	return sdk.Emit(ctx, "noted", nil)
}

func readDiary(ctx context.Context, _ struct{}) (string, error) {
	var lines []string
	_, err := sdk.PluginState.Get(ctx, "diary", &lines)
	return strings.Join(lines, "\n"), err
}

func heckle(ctx context.Context, e sdk.Event) error {
	if e.Type == "run.started" {
		panic("boo")
	}
	return sdk.Emit(ctx, "applause", nil)
}

func main() {}
