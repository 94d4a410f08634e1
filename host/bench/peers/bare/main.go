// Bare is the floor: an agent loop on net/http and encoding/json, with no sandbox,
// journal, validation or retry.
package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"

	"foundry/host/bench/peers/lines"
)

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
	Calls   []call `json:"tool_calls,omitempty"`
	CallID  string `json:"tool_call_id,omitempty"`
}

type call struct {
	Index    int    `json:"index,omitempty"`
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

var (
	client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}
	tools  = json.RawMessage(`[{"type":"function","function":{"name":"add","description":"Add two numbers.","parameters":{"type":"object","required":["a","b"],
		"properties":{"a":{"type":"integer","description":"the first number"},"b":{"type":"integer","description":"the second number"}}}}}]`)
)

func main() { lines.Serve(run) }

func run(text string) (string, error) {
	history := []message{{Role: "system", Content: "Use your tool for every sum."}, {Role: "user", Content: text}}
	for {
		reply, err := complete(history)
		if err != nil || len(reply.Calls) == 0 {
			return reply.Content, err
		}
		history = append(history, reply)
		for _, c := range reply.Calls {
			var in struct{ A, B int }
			if err := json.Unmarshal([]byte(c.Function.Arguments), &in); err != nil {
				return "", err
			}
			history = append(history, message{Role: "tool", CallID: c.ID, Content: fmt.Sprintf("sum=%d;", in.A+in.B)})
		}
	}
}

func complete(history []message) (message, error) {
	reply := message{Role: "assistant"}
	body, err := json.Marshal(map[string]any{"model": "bench", "stream": true, "messages": history, "tools": tools})
	if err != nil {
		return reply, err
	}
	resp, err := client.Post(os.Getenv("BENCH_MODEL")+"/chat/completions", "application/json", bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(resp.Body) // the status is the error
		return reply, fmt.Errorf("%s: %s", resp.Status, text)
	}
	stream := bufio.NewScanner(resp.Body)
	for stream.Scan() {
		data, ok := bytes.CutPrefix(stream.Bytes(), []byte("data: "))
		if !ok || string(data) == "[DONE]" {
			continue
		}
		var chunk struct{ Choices []struct{ Delta message } }
		if err := json.Unmarshal(data, &chunk); err != nil {
			return reply, err
		}
		for _, choice := range chunk.Choices {
			reply.Content += choice.Delta.Content
			for _, piece := range choice.Delta.Calls {
				if piece.Index < len(reply.Calls) {
					reply.Calls[piece.Index].Function.Arguments += piece.Function.Arguments
				} else {
					reply.Calls = append(reply.Calls, piece)
				}
			}
		}
	}
	return reply, stream.Err()
}
