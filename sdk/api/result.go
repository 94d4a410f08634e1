package api

import (
	"encoding/json"
	"strings"
)

// Result is what a tool or a context provider returns.
type Result struct {
	Content []Content `json:"content"`
	// Pin keeps a tool's result word for word when the conversation is compacted.
	Pin bool `json:"pin,omitempty"`
}

// ContentType says which fields of a [Content] are set.
type ContentType string

// The types of content.
const (
	ContentText  ContentType = "text"
	ContentJSON  ContentType = "json"
	ContentImage ContentType = "image"
	// ContentDocument is a user's attachment, which no result holds: Name, and
	// either Text, or a PDF in Data.
	ContentDocument ContentType = "document"
)

// Content is one part of a result or a message.
type Content struct {
	Type ContentType     `json:"type"`
	Text string          `json:"text,omitempty"`
	JSON json.RawMessage `json:"json,omitempty"`
	// MIMEType and Data hold an image: PNG, JPEG, GIF or WebP.
	MIMEType string `json:"mimeType,omitempty"`
	Data     []byte `json:"data,omitempty"`
	Name     string `json:"name,omitempty"`
}

// Text returns content of one text part.
func Text(text string) []Content {
	return []Content{{Type: ContentText, Text: text}}
}

// PlainText joins the text and JSON parts, a line to each, and leaves out the rest.
func PlainText(content []Content) string {
	parts := make([]string, 0, len(content))
	for _, c := range content {
		switch c.Type {
		case ContentText:
			parts = append(parts, c.Text)
		case ContentJSON:
			parts = append(parts, string(c.JSON))
		}
	}
	return strings.Join(parts, "\n")
}
