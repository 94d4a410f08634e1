package host_test

import (
	"context"
	"fmt"
	"os"
	"strings"

	"foundry/host"
	"foundry/sdk/api"
)

func Example() {
	data, err := os.MkdirTemp("", "foundry-example-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(data)

	type shoutInput struct {
		Text string `json:"text" jsonschema:"what to shout"`
	}
	shout := host.NewTool("shout", "Say a text in capitals.", func(_ context.Context, _ api.Run, in shoutInput) (string, error) {
		return strings.ToUpper(in.Text), nil
	})

	// The offline stand-in calls the tool that a message names.
	ctx := context.Background()
	h, err := host.Open(ctx, host.Config{DataDir: data, Model: "offline", Tools: []host.Tool{shout}})
	if err != nil {
		panic(err)
	}
	defer h.Close()

	result, err := h.Run(ctx, host.Request{Message: "shout text=hello"})
	if err != nil {
		panic(err)
	}
	fmt.Println(result.Output)
	// Output: shout returned: HELLO
}
