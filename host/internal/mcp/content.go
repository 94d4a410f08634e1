package mcp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"foundry/host/internal/event"
	"foundry/sdk/api"
)

// readResult turns a server's result into a plugin's.
func readResult(reply *sdk.CallToolResult) (json.RawMessage, error) {
	var result api.Result
	for _, c := range reply.Content {
		result.Content = append(result.Content, readContent(c))
	}
	// Structured content usually repeats the text, but may be all there is.
	if reply.StructuredContent != nil && api.PlainText(result.Content) == "" {
		result.Content = append(result.Content, api.Content{Type: api.ContentJSON, JSON: event.Marshal(reply.StructuredContent)})
	}
	if reply.IsError {
		return nil, errors.New(cmp.Or(api.PlainText(result.Content), "the tool returned an error with no message"))
	}
	return event.Marshal(result), nil
}

func readContent(content sdk.Content) api.Content {
	text := "[Content of a type that Foundry does not take was left out.]"
	switch c := content.(type) {
	case *sdk.TextContent:
		text = c.Text
	case *sdk.ImageContent:
		return api.Content{Type: api.ContentImage, MIMEType: c.MIMEType, Data: c.Data}
	case *sdk.AudioContent:
		text = "[Audio was left out.]"
	case *sdk.ResourceLink:
		text = strings.TrimSpace(fmt.Sprintf("[%s](%s) %s", c.Name, c.URI, c.Description))
	case *sdk.EmbeddedResource:
		switch r := c.Resource; {
		case r == nil:
		case len(r.Blob) == 0:
			text = r.Text
		case strings.HasPrefix(r.MIMEType, "image/"):
			return api.Content{Type: api.ContentImage, MIMEType: r.MIMEType, Data: r.Blob}
		default:
			text = fmt.Sprintf("[The resource %.200s was left out: it is %d bytes of binary data.]", r.URI, len(r.Blob))
		}
	}
	return api.Content{Type: api.ContentText, Text: text}
}

// writeResult turns a plugin's content into a result for a client.
func writeResult(content []api.Content) *sdk.CallToolResult {
	result := &sdk.CallToolResult{}
	for _, c := range content {
		if c.Type == api.ContentImage {
			result.Content = append(result.Content, &sdk.ImageContent{MIMEType: c.MIMEType, Data: c.Data})
		} else {
			result.Content = append(result.Content, &sdk.TextContent{Text: api.PlainText([]api.Content{c})})
		}
	}
	if len(content) == 1 && bytes.HasPrefix(content[0].JSON, []byte("{")) {
		result.StructuredContent = content[0].JSON
	}
	return result
}

func failure(message string) *sdk.CallToolResult {
	result := writeResult(api.Text(message))
	result.IsError = true
	return result
}

// writeSchema returns a schema as clients demand it. The official one refuses a whole
// list of tools for one schema that has no type, or has a property that is just true.
func writeSchema(schema json.RawMessage) json.RawMessage {
	var root, properties map[string]json.RawMessage
	if json.Unmarshal(schema, &root) != nil || root == nil {
		root = map[string]json.RawMessage{}
	}
	if json.Unmarshal(root["properties"], &properties) != nil || properties == nil {
		properties = map[string]json.RawMessage{}
	}
	for name, property := range properties {
		if string(property) == "false" {
			properties[name] = json.RawMessage(`{"not":{}}`)
		} else if property[0] != '{' {
			properties[name] = json.RawMessage(`{}`)
		}
	}
	if required := []string(nil); json.Unmarshal(root["required"], &required) != nil || required == nil {
		delete(root, "required")
	}
	root["type"], root["properties"] = json.RawMessage(`"object"`), event.Marshal(properties)
	return event.Marshal(root)
}
