package plugin

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"foundry/host/internal/event"
	"foundry/sdk/api"
)

// servlet is the interface of mcp.run and of hyper-mcp v1.
type servlet struct{ mcp }

func (servlet) name() string                     { return "mcp.run servlet" }
func (servlet) describe() (string, []byte, bool) { return "describe", nil, true }
func (servlet) callExport() string               { return "call" }

func (servlet) encode(call api.Call) []byte {
	return event.Marshal(map[string]any{"params": mcpParams(call)})
}

// hyper is the interface of hyper-mcp v2.
type hyper struct{ mcp }

var hyperContext = json.RawMessage(`{"id":1,"_meta":{}}`)

func (hyper) name() string       { return "hyper-mcp v2" }
func (hyper) callExport() string { return "call_tool" }

func (hyper) describe() (string, []byte, bool) {
	return "list_tools", event.Marshal(map[string]any{"context": hyperContext}), true
}

func (hyper) encode(call api.Call) []byte {
	return event.Marshal(map[string]any{"request": mcpParams(call), "context": hyperContext})
}

func mcpParams(call api.Call) map[string]any {
	arguments := call.Input
	if len(arguments) == 0 || string(arguments) == "null" {
		arguments = json.RawMessage("{}")
	}
	return map[string]any{"name": call.Name, "arguments": arguments}
}

// mcp reads the tools and results of the Model Context Protocol, which both interfaces use.
type mcp struct{}

type mcpTool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"inputSchema"`
	Annotations struct {
		ReadOnly   bool `json:"readOnlyHint"`
		Idempotent bool `json:"idempotentHint"`
	} `json:"annotations"`
}

func (mcp) manifest(output []byte) (api.Manifest, error) {
	var listing struct {
		mcpTool           // an older servlet returns one bare tool
		Tools   []mcpTool `json:"tools"`
	}
	m := api.Manifest{ABI: api.ABI}
	if err := json.Unmarshal(output, &listing); err != nil {
		return m, fmt.Errorf(`its list of tools cannot be read (%w); it must be {"tools": [...]}`, err)
	}
	if listing.Tools == nil && listing.Name != "" {
		listing.Tools = []mcpTool{listing.mcpTool}
	}
	if len(listing.Tools) == 0 || len(listing.Tools) > maxParts {
		return m, fmt.Errorf("it lists %d tools; Foundry takes 1 to %d from a plugin for another host", len(listing.Tools), maxParts)
	}
	for _, t := range listing.Tools {
		taken := slices.ContainsFunc(m.Tools, func(other api.Tool) bool { return other.Name == t.Name })
		if taken || t.Name == "" || len(t.Name) > 128 || strings.ContainsFunc(t.Name, unicode.IsControl) {
			return m, fmt.Errorf("its tool name %.60q is not valid or is used twice; rename the tool", t.Name)
		}
		if !bytes.HasPrefix(t.InputSchema, []byte("{")) {
			t.InputSchema = nil
		}
		// A hint is no promise, so it does not make the host refuse a POST that the tool needs.
		m.Tools = append(m.Tools, api.Tool{
			Name: t.Name, Description: t.Description, InputSchema: t.InputSchema,
			Idempotent: t.Annotations.ReadOnly || t.Annotations.Idempotent,
		})
	}
	return m, nil
}

type mcpContent struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Data     string `json:"data"`
	MIMEType string `json:"mimeType"`
	URI      string `json:"uri"`
	Resource struct {
		Text string `json:"text"`
		URI  string `json:"uri"`
	} `json:"resource"`
}

func (mcp) decode(output []byte) (json.RawMessage, error) {
	var reply struct {
		Content    []mcpContent    `json:"content"`
		Structured json.RawMessage `json:"structuredContent"`
		IsError    bool            `json:"isError"`
	}
	if err := json.Unmarshal(output, &reply); err != nil {
		return nil, fmt.Errorf(`the plugin's reply is not {"content": [...]}: %w`, err)
	}
	var result api.Result
	for _, c := range reply.Content {
		result.Content = append(result.Content, c.convert())
	}
	// Structured content usually repeats the text, but may be all there is.
	if bytes.HasPrefix(reply.Structured, []byte("{")) && api.PlainText(result.Content) == "" {
		result.Content = append(result.Content, api.Content{Type: api.ContentJSON, JSON: reply.Structured})
	}
	if reply.IsError {
		return nil, errors.New(cmp.Or(api.PlainText(result.Content), "the plugin returned an error with no message"))
	}
	return event.Marshal(result), nil
}

func (c mcpContent) convert() api.Content {
	if c.Type == "image" {
		if data, err := base64.StdEncoding.DecodeString(c.Data); err == nil {
			return api.Content{Type: api.ContentImage, MIMEType: c.MIMEType, Data: data}
		}
	}
	text := cmp.Or(c.Text, c.Resource.Text, c.URI, c.Resource.URI)
	if text == "" && c.Type != "text" {
		text = fmt.Sprintf("[Content of the type %.40q was left out.]", c.Type)
	}
	return api.Content{Type: api.ContentText, Text: text}
}

// hyperFunctions are what plugins for those hosts may import. All must link.
// Notifications need no answer; a request that does fails by its name.
func hyperFunctions() []hostFunction {
	var functions []hostFunction
	add := func(sig signature, serve func(name string, c *call, s []uint64), names ...string) {
		for _, name := range names {
			functions = append(functions, hostFunction{"extism:host/user", name, sig, func(c *call, s []uint64) { serve(name, c, s) }})
		}
	}
	refuse := func(name string, c *call, _ []uint64) {
		c.halt(fmt.Errorf("the plugin called the host function %s, which Foundry does not offer", name))
	}
	add(signature{i64, i64}, refuse, "create_elicitation", "create_message", "get_access_token", "get_keyring_secret")
	add(signature{nil, i64}, refuse, "list_roots")
	add(signature{i64, nil}, func(_ string, c *call, s []uint64) { c.logBlock("info", s[0]) }, "notify_logging_message")
	add(signature{i64, nil}, func(_ string, c *call, s []uint64) { c.logBlock("debug", s[0]) },
		"notify_progress", "notify_resource_updated", "notify_url_elicitation_completed")
	add(signature{}, func(string, *call, []uint64) {},
		"notify_tool_list_changed", "notify_prompt_list_changed", "notify_resource_list_changed")
	return functions
}
