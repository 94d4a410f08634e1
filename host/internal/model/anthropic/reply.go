package anthropic

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"foundry/host/internal/loop"
	"foundry/host/internal/model/wire"
)

// event is an event of a stream, or with the type "message", a whole reply.
type event struct {
	Type         string `json:"type"`
	Index        int    `json:"index"`
	ContentBlock piece  `json:"content_block"`
	Delta        piece  `json:"delta"`
	Message      struct {
		Usage usage `json:"usage"`
	} `json:"message"`
	Usage      usage   `json:"usage"`
	Content    []piece `json:"content"`
	StopReason string  `json:"stop_reason"`
}

// piece is a block's start, or more of it.
type piece struct {
	Type        string          `json:"type"`
	Text        string          `json:"text"`
	Thinking    string          `json:"thinking"`
	Signature   string          `json:"signature"`
	Data        string          `json:"data"`
	Name        string          `json:"name"`
	Input       json.RawMessage `json:"input"`
	PartialJSON string          `json:"partial_json"`
	StopReason  string          `json:"stop_reason"`
}

// usage holds running totals. Input leaves out what was read from the cache or written to it.
type usage struct {
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	Details    struct {
		Thinking int64 `json:"thinking_tokens"`
	} `json:"output_tokens_details"`
}

// part is a block that is being put together.
type part struct {
	start piece
	// body is the thinking, or a call's input.
	body, signature strings.Builder
	textLength      int
}

type decoder struct {
	draft   *wire.Draft
	parts   []*part
	byIndex map[int]*part
	calls   int
	usage   usage
	stop    string
}

func decode(s *wire.Stream, draft *wire.Draft) error {
	d := decoder{draft: draft, byIndex: map[int]*part{}}
	for data, err := range s.Events() {
		if err != nil {
			return err
		}
		if string(data) == wire.Done {
			continue // gateways add it, but it is no end mark of this API
		}
		var ev event
		readable := json.Unmarshal(data, &ev) == nil
		if known := d.event(ev); known && !readable {
			return wire.Malformed(data)
		}
		if err := draft.CheckLimits(d.calls, len(d.parts)); err != nil {
			return err
		}
		if ev.Type == "message_stop" || ev.Type == "message" {
			break
		}
		if ev.Delta.StopReason != "" {
			s.Finished()
		}
	}
	return d.finish()
}

// event reports whether it knew the event's type. The API adds new ones without notice.
func (d *decoder) event(ev event) bool {
	switch ev.Type {
	case "message_start":
		d.addUsage(ev.Message.Usage)
	case "content_block_start":
		d.begin(ev.Index, ev.ContentBlock)
	case "content_block_delta":
		p := d.byIndex[ev.Index]
		if p == nil {
			p = d.begin(ev.Index, piece{Type: strings.TrimSuffix(ev.Delta.Type, "_delta")})
		}
		d.extend(p, ev.Delta)
	case "message_delta":
		d.stop = cmp.Or(ev.Delta.StopReason, d.stop)
		d.addUsage(ev.Usage)
	case "message":
		for i, b := range ev.Content {
			d.begin(i, b)
		}
		d.stop = ev.StopReason
		d.addUsage(ev.Usage)
	default:
		return false
	}
	return true
}

func (d *decoder) begin(index int, start piece) *part {
	p := &part{start: start}
	d.parts, d.byIndex[index] = append(d.parts, p), p
	if start.Type == typeToolUse {
		d.calls++
	}
	d.draft.Count(len(start.Name) + len(start.Input) + len(start.Data))
	d.extend(p, start)
	return p
}

func (d *decoder) extend(p *part, more piece) {
	d.draft.AddThinking(more.Thinking)
	d.draft.AddText(more.Text)
	d.draft.Count(len(more.PartialJSON) + len(more.Signature))
	p.textLength += len(more.Text)
	p.body.WriteString(more.Thinking + more.PartialJSON)
	p.signature.WriteString(more.Signature)
}

func (d *decoder) addUsage(u usage) {
	total := &d.usage
	total.Input, total.Output = cmp.Or(u.Input, total.Input), cmp.Or(u.Output, total.Output)
	total.CacheRead, total.CacheWrite = cmp.Or(u.CacheRead, total.CacheRead), cmp.Or(u.CacheWrite, total.CacheWrite)
	total.Details.Thinking = cmp.Or(u.Details.Thinking, total.Details.Thinking)
}

func (d *decoder) finish() error {
	if d.stop == "refusal" {
		return wire.Filtered(d.stop)
	}
	d.draft.Truncated = d.stop == "max_tokens" || d.stop == "model_context_window_exceeded"
	if u := d.usage; u != (usage{}) {
		d.draft.Usage = &loop.Usage{
			InputTokens: u.Input + u.CacheRead + u.CacheWrite, OutputTokens: u.Output,
			CacheReadTokens: u.CacheRead, CacheWriteTokens: u.CacheWrite, ReasoningTokens: u.Details.Thinking,
		}
	}
	var slots []slot
	for i, p := range d.parts {
		switch kind := p.start.Type; {
		case kind == typeText:
			slots = append(slots, slot{Type: kind, Length: p.textLength})
		case kind == typeThinking && p.signature.Len() > 0:
			slots = append(slots, slot{Type: kind, Thinking: p.body.String(), Signature: p.signature.String()})
		case kind == typeRedacted && p.start.Data != "":
			slots = append(slots, slot{Type: kind, Data: p.start.Data})
		case kind == typeToolUse:
			input := p.body.String()
			// The input in a block's start is an object even when the limit has cut it.
			if cut := d.draft.Truncated && i == len(d.parts)-1; input == "" && !cut {
				input = string(p.start.Input)
			}
			d.draft.AddCall(p.start.Name, input)
			slots = append(slots, slot{Type: kind})
		}
	}
	if slices.ContainsFunc(slots, func(s slot) bool { return s.Type == typeThinking || s.Type == typeRedacted }) {
		d.draft.Native, _ = json.Marshal(slots) // plain data cannot fail
	}
	return nil
}
