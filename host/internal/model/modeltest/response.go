package modeltest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// Response is an HTTP response as it goes over the wire.
type Response struct {
	// Status is 200 when it is 0.
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers"`
	Body    string            `json:"body"`
	// Cut drops the connection after the body.
	Cut bool `json:"cut"`
	// Hang blocks after the body until the client goes away.
	Hang bool `json:"hang"`
}

// Stream returns an event stream with one event for each piece of data.
func Stream(data ...string) Response {
	var body strings.Builder
	for _, d := range data {
		body.WriteString("data: " + d + "\n\n")
	}
	return Response{Headers: map[string]string{"Content-Type": "text/event-stream"}, Body: body.String()}
}

// ServeHTTP sends the response.
func (res Response) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range res.Headers {
		w.Header().Set(name, value)
	}
	w.WriteHeader(cmp.Or(res.Status, http.StatusOK))
	// A client may leave at any point, so a failed write is no fault.
	_, _ = io.WriteString(w, res.Body)
	_ = http.NewResponseController(w).Flush()
	if res.Hang {
		<-r.Context().Done()
	}
	if res.Cut {
		panic(http.ErrAbortHandler)
	}
}

// Turn is one reply.
type Turn struct {
	Text  string
	Calls []Call
	// Hang streams Text, then blocks until the client goes away.
	Hang bool
	// Cut streams Text, then drops the connection.
	Cut bool
	// Status, if set, refuses the request, with Text as the error's message.
	Status int
	// Usage is 10 input and 5 output tokens when it is nil.
	Usage *Usage
}

// Usage is the tokens that a turn reports. Cached is part of Input.
type Usage struct {
	Input, Output, Cached int
}

// Call is a call that the model makes. Arguments are sent as they are.
type Call struct {
	Name, Arguments string
}

type object = map[string]any

func (turn Turn) response() Response {
	if turn.Status != 0 {
		return Response{Status: turn.Status, Body: encode(object{"error": object{"message": turn.Text}})}
	}
	events := []string{chunk(object{"role": "assistant"}, nil)}
	for word := range strings.SplitAfterSeq(turn.Text, " ") {
		events = append(events, chunk(object{"content": word}, nil))
	}
	if turn.Hang || turn.Cut {
		res := Stream(events...)
		res.Hang, res.Cut = turn.Hang, turn.Cut
		return res
	}
	finish := "stop"
	for i, call := range turn.Calls {
		finish = "tool_calls"
		events = append(events, chunk(object{"tool_calls": []object{{
			"index": i, "id": fmt.Sprint("server_", i), "type": "function",
			"function": object{"name": call.Name, "arguments": call.Arguments},
		}}}, nil))
	}
	u := cmp.Or(turn.Usage, &Usage{Input: 10, Output: 5})
	usage := encode(object{"choices": []object{}, "usage": object{
		"prompt_tokens": u.Input, "completion_tokens": u.Output, "prompt_tokens_details": object{"cached_tokens": u.Cached},
	}})
	return Stream(append(events, chunk(object{}, finish), usage, "[DONE]")...)
}

func chunk(delta object, finish any) string {
	return encode(object{"choices": []object{{"index": 0, "delta": delta, "finish_reason": finish}}})
}

func encode(value object) string {
	data, _ := json.Marshal(value) // plain data cannot fail
	return string(data)
}
