package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"foundry/sdk"
)

func init() {
	sdk.Register(
		sdk.NewTool("http", "Make a request.", request),
		sdk.NewTool("read_file", "Read a file.", readFile, sdk.ReadOnly()),
		sdk.NewTool("write_file", "Write a file.", writeFile),
		sdk.NewTool("environ", "List the environment.", environ, sdk.ReadOnly()),
	)
}

// request returns a refusal as its result, to show that the call outlives one.
func request(ctx context.Context, in struct {
	URL    string `json:"url"`
	Method string `json:"method,omitempty"`
}) (string, error) {
	res, err := sdk.Fetch(ctx, sdk.Request{Method: in.Method, URL: in.URL})
	if errors.Is(err, sdk.ErrDenied) {
		return "refused: " + err.Error(), nil
	}
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%d %s", res.Status, res.Body), nil
}

func readFile(_ context.Context, in struct {
	Path string `json:"path"`
}) (string, error) {
	content, err := os.ReadFile(in.Path)
	return string(content), err
}

func writeFile(_ context.Context, in struct {
	Path string `json:"path"`
	Text string `json:"text"`
}) (string, error) {
	return "written", os.WriteFile(in.Path, []byte(in.Text), 0o600)
}

func environ(context.Context, struct{}) ([]string, error) { return os.Environ(), nil }
