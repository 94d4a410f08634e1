package server

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"foundry/host/internal/event"
	"foundry/sdk/api"
)

// errSettled ends the reading of a run's events.
var errSettled = errors.New("the run is over or waits")

var errVoid = fail(http.StatusBadGateway, "the model failed in mid-answer, so the text so far is void; send the message again")

// chatReply is the [eventSink] that turns a run's events into a completion.
type chatReply struct {
	completion ChatCompletion
	answer     string
	// pending reports whether an approval still waits. A repeated request reads old events.
	pending func(approvalID string) bool
	// out is nil unless the reply streams, and live unless the text must wait for the end.
	out  *sse
	live bool
	// shown is what the client has of this turn's text, and attempt what the model has given of it.
	shown, attempt string
	spoken         bool
}

func (c *chatReply) send(entries []*event.Entry) error {
	for _, e := range entries {
		if err := c.take(e.Event); err != nil {
			return err
		}
	}
	return nil
}

func (c *chatReply) take(e api.Event) error {
	var data struct {
		event.Model
		ApprovalID string `json:"approvalId"`
		Structured bool   `json:"structured"`
	}
	_ = json.Unmarshal(e.Data, &data) // a plugin's data may have any shape, and is not read
	switch e.Type {
	case event.ApprovalRequested:
		if c.pending(data.ApprovalID) {
			c.completion.ApprovalID = data.ApprovalID
			return errSettled
		}
	case event.RunCompleted, event.RunFailed, event.RunCancelled:
		return errSettled
	case event.RunAssembled:
		c.live = c.live && !data.Structured
	case event.ModelRetry, event.ModelFallback, event.RunResumed:
		c.attempt = ""
	case event.ModelCompleted:
		if data.Purpose != "" {
			return nil
		}
		if len(c.attempt) < len(c.shown) {
			return errVoid
		}
		if len(data.Tools) > 0 {
			c.shown, c.attempt = "", ""
		}
	case event.ModelDelta:
		if c.attempt += data.Text; c.live {
			return c.show(c.attempt)
		}
	}
	return nil
}

// show brings the client up to this much of the turn's text. A stream cannot take
// text back, so a retry that says something else ends it.
func (c *chatReply) show(text string) error {
	if strings.HasPrefix(c.shown, text) {
		return nil
	}
	more, ok := strings.CutPrefix(text, c.shown)
	if !ok {
		return errVoid
	}
	if c.shown == "" && c.spoken {
		more = "\n\n" + more
	}
	c.shown, c.spoken = text, true
	return c.chunk(ChatChoice{Delta: &ChatText{Content: more}})
}

func (c *chatReply) ping() error {
	if c.out == nil {
		return nil
	}
	return c.out.ping()
}

func (c *chatReply) chunk(choices ...ChatChoice) error {
	chunk := c.completion
	if chunk.Choices = append([]ChatChoice{}, choices...); len(choices) > 0 && choices[0].FinishReason == nil {
		chunk.Usage = nil
	}
	return c.out.frame("data: %s\n\n", event.Marshal(chunk))
}

// endStream ignores failures to write, since there is nobody left to tell.
func (c *chatReply) endStream(usageApart bool) {
	if c.completion.ApprovalID != "" {
		c.shown = ""
	}
	_ = c.show(c.answer)
	usage := c.completion.Usage
	if usageApart {
		c.completion.Usage = nil
	}
	_ = c.chunk(ChatChoice{Delta: &ChatText{}, FinishReason: new("stop")})
	if c.completion.Usage = usage; usageApart && usage != nil {
		_ = c.chunk()
	}
	_ = c.out.frame("data: [DONE]\n\n")
}
