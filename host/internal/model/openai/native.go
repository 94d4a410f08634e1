package openai

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// native is what a provider needs back with its own message. Its JSON is a stored format.
type native struct {
	ReasoningContent *string         `json:"reasoningContent,omitempty"`
	Reasoning        string          `json:"reasoning,omitempty"`
	Details          []detail        `json:"details,omitempty"`
	Extra            json.RawMessage `json:"extra,omitempty"`
	// Calls are in the order of the message's calls.
	Calls []nativeCall `json:"calls,omitempty"`
}

type nativeCall struct {
	// ID is the provider's, by which an entry of Details may name the call.
	ID    string          `json:"id,omitempty"`
	Extra json.RawMessage `json:"extra,omitempty"`
}

// marshal returns nil when there is nothing to send back.
func (n native) marshal() json.RawMessage {
	if n.Details == nil && !slices.ContainsFunc(n.Calls, func(c nativeCall) bool { return c.Extra != nil }) {
		n.Calls = nil
	}
	data, _ := json.Marshal(n) // every raw value came out of a decoder
	if string(data) == "{}" {
		return nil
	}
	return data
}

func (n native) restore(m *message) {
	m.ReasoningContent, m.Reasoning, m.ReasoningDetails, m.ExtraContent = n.ReasoningContent, n.Reasoning, n.Details, n.Extra
	calls := n.Calls[:min(len(n.Calls), len(m.ToolCalls))]
	for i, call := range calls {
		m.ToolCalls[i].ExtraContent = call.Extra
	}
	for _, d := range n.Details {
		if i := slices.IndexFunc(calls, func(c nativeCall) bool { return c.ID != "" && c.ID == d.text("id") }); i >= 0 {
			d.setText("id", m.ToolCalls[i].ID)
		}
	}
}

// detail is an entry of OpenRouter's reasoning_details, with the fields that it came with.
type detail map[string]json.RawMessage

func (d detail) text(key string) string { return asText(d[key]) }

func (d detail) setText(key, text string) {
	d[key], _ = json.Marshal(text) // a string cannot fail
}

// details joins the streamed pieces of reasoning_details into whole entries,
// since a signature is valid only for the whole text.
type details struct {
	entries []*detailEntry
}

type detailEntry struct {
	fields detail
	text   strings.Builder
}

// proseField returns the field that arrives in pieces, or "" for an entry that comes whole.
func (d detail) proseField() string {
	switch d.text("type") {
	case "reasoning.text":
		return "text"
	case "reasoning.summary":
		return "summary"
	}
	return ""
}

// add takes a piece and returns its readable text.
func (ds *details) add(piece detail) string {
	if len(piece) == 0 {
		return ""
	}
	prose := piece.text(piece.proseField())
	entry := ds.continued(piece, prose)
	if entry == nil {
		entry = &detailEntry{fields: maps.Clone(piece)}
		ds.entries = append(ds.entries, entry)
	}
	for key, value := range piece {
		if asText(value) != "" {
			entry.fields[key] = value
		}
	}
	entry.text.WriteString(prose)
	return prose
}

func (ds *details) continued(piece detail, prose string) *detailEntry {
	if piece.proseField() == "" {
		return nil
	}
	for _, entry := range slices.Backward(ds.entries) {
		if entry.fields.text("type") != piece.text("type") || entry.fields.text("index") != piece.text("index") {
			continue
		}
		if prose != "" && entry.fields.text("signature") != "" && entry.fields.text("signature") != piece.text("signature") {
			return nil // a signature closes its entry
		}
		return entry
	}
	return nil
}

func (ds *details) whole() []detail {
	var whole []detail
	for _, entry := range ds.entries {
		if entry.text.Len() > 0 {
			entry.fields.setText(entry.fields.proseField(), entry.text.String())
		}
		whole = append(whole, entry.fields)
	}
	return whole
}

// asText returns a JSON string's value, "" for null, and any other value's JSON.
func asText(value json.RawMessage) string {
	var text string
	if len(value) == 0 || value[0] == 'n' || value[0] == '"' && json.Unmarshal(value, &text) == nil {
		return text
	}
	return string(value)
}

// mergeExtra lays one extra_content over another. Empty values replace nothing.
func mergeExtra(old, next json.RawMessage) json.RawMessage {
	if text := asText(next); text == "" || text == "{}" {
		return old
	}
	var fields, nextFields map[string]json.RawMessage
	if json.Unmarshal(old, &fields) != nil || json.Unmarshal(next, &nextFields) != nil || fields == nil {
		return next
	}
	for key, value := range nextFields {
		fields[key] = mergeExtra(fields[key], value)
	}
	merged, _ := json.Marshal(fields) // every value came out of a decoder
	return merged
}
