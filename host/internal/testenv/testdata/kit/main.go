// Kit is a plugin for tests. It has only tools, and asks for nothing.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"foundry/sdk"
)

var region = sdk.Setting{Name: "region", Description: "Where the shop is.", Default: "nowhere"}

func init() {
	sdk.Register(
		sdk.Info{Name: "toolkit", Version: "1.2.3", Description: "Tools for tests."},
		region,
		sdk.NewTool("add", "Add two numbers.", add, sdk.ReadOnly()),
		sdk.NewTool("now", "Tell the time.", now, sdk.ReadOnly()),
		sdk.NewTool("echo", "Repeat a text.", echo, sdk.ReadOnly()),
		sdk.NewTool("next", "Return the integer after n.", next, sdk.ReadOnly()),
		sdk.NewTool("picture", "Return a caption and an image.", picture, sdk.ReadOnly()),
		sdk.NewTool("whoami", "Describe the run and the settings.", whoami, sdk.ReadOnly()),
		sdk.NewTool("announce", "Log, print and emit a text.", announce),
		sdk.NewTool("pay", "Pay someone, and count the payments of the conversation.", pay, sdk.NeedsApproval()),
		sdk.NewTool("fail", "Return a text as an error.", fail),
		sdk.NewTool("explode", "Panic with a text.", explode),
		sdk.NewTool("spin", "Emit spinning, and never return.", spin),
		sdk.NewTool("hoard", "Allocate without end.", hoard),
	)
}

type textInput struct {
	Text string `json:"text"`
}

func add(_ context.Context, in struct {
	A float64 `json:"a"`
	B float64 `json:"b"`
}) (string, error) {
	return strconv.FormatFloat(in.A+in.B, 'f', -1, 64), nil
}

func now(context.Context, struct{}) (string, error) {
	return time.Now().UTC().Format(time.RFC3339Nano), nil
}

func echo(_ context.Context, in struct {
	Text  string `json:"text"`
	Times int    `json:"times,omitempty"`
}) (string, error) {
	return strings.Repeat(in.Text, max(in.Times, 1)), nil
}

type integer struct {
	N int64 `json:"n"`
}

func next(_ context.Context, in integer) (integer, error) { return integer{in.N + 1}, nil }

func picture(context.Context, struct{}) (sdk.Result, error) {
	return sdk.Result{sdk.Text("A chart."), sdk.Image("image/png", []byte("\x89PNG\r\n\x1a\npixels"))}, nil
}

func whoami(ctx context.Context, _ struct{}) (string, error) {
	run := sdk.RunOf(ctx)
	given, err := json.Marshal(run.Context)
	return fmt.Sprintf("agent=%s conversation=%s owner=%s region=%s context=%s",
		run.Agent, run.ConversationID, run.Owner, region.Get(ctx), given), err
}

func announce(ctx context.Context, in textInput) (string, error) {
	sdk.Log(ctx, sdk.LevelInfo, "logged "+in.Text)
	fmt.Println("printed " + in.Text)
	return "announced", sdk.Emit(ctx, "announced", in)
}

func pay(ctx context.Context, in struct {
	To string `json:"to"`
}) (string, error) {
	n, err := sdk.Update(ctx, sdk.ConversationState, "payments", increment)
	return fmt.Sprintf("payment %d went to %s", n, in.To), err
}

func fail(_ context.Context, in textInput) (string, error) { return "", errors.New(in.Text) }

func explode(_ context.Context, in textInput) (string, error) { panic(in.Text) }

func spin(ctx context.Context, _ struct{}) (string, error) {
	if err := sdk.Emit(ctx, "spinning", nil); err != nil {
		return "", err
	}
	for { //nolint:revive,staticcheck // only the host can end this
	}
}

var hoarded [][]byte

func hoard(context.Context, struct{}) (string, error) {
	for {
		hoarded = append(hoarded, make([]byte, 8<<20))
	}
}

func main() {}
