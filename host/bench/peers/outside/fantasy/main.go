// Fantasy runs the benchmarks' agent on charm.land/fantasy.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"

	"charm.land/fantasy"
	"charm.land/fantasy/providers/openaicompat"
)

type addInput struct {
	A int `json:"a" description:"the first number"`
	B int `json:"b" description:"the second number"`
}

func add(_ context.Context, in addInput, _ fantasy.ToolCall) (fantasy.ToolResponse, error) {
	return fantasy.NewTextResponse(fmt.Sprintf("sum=%d;", in.A+in.B)), nil
}

func main() {
	ctx := context.Background()
	provider, err := openaicompat.New(
		openaicompat.WithBaseURL(os.Getenv("BENCH_MODEL")), openaicompat.WithAPIKey("none"),
		// The default client keeps two idle connections, and would dial for most turns.
		openaicompat.WithHTTPClient(&http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}))
	if err != nil {
		log.Fatal(err)
	}
	model, err := provider.LanguageModel(ctx, "bench")
	if err != nil {
		log.Fatal(err)
	}
	agent := fantasy.NewAgent(model,
		fantasy.WithSystemPrompt("Use your tool for every sum."),
		fantasy.WithTools(fantasy.NewAgentTool("add", "Add two numbers.", add)))

	for in := bufio.NewScanner(os.Stdin); in.Scan(); {
		outcome := struct{ Message, Answer, Error string }{Message: in.Text()}
		go func() {
			var answer strings.Builder
			_, err := agent.Stream(ctx, fantasy.AgentStreamCall{Prompt: outcome.Message, OnTextDelta: func(_, text string) error {
				answer.WriteString(text)
				return nil
			}})
			if outcome.Answer = answer.String(); err != nil {
				outcome.Error = err.Error()
			}
			_ = json.NewEncoder(os.Stdout).Encode(outcome) // there is nobody else to tell
		}()
	}
}
