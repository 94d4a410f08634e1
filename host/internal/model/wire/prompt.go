package wire

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"foundry/host/internal/loop"
	"foundry/sdk/api"
)

// Prompt is a copy of a request in a form that every provider accepts.
type Prompt struct {
	System string
	// Tools have wire names and normalised schemas.
	Tools []loop.Tool
	// Messages begin with the user's, and no two of the user's or the assistant's
	// are neighbours. None is empty, and content is only text and images. Calls
	// have wire ids and names, and are followed by one result each, in order.
	// Native is set only where this endpoint made it.
	Messages []loop.Message
	Context  []api.Content

	names *toolNames
}

// What stands in for the parts that a history lacks.
const (
	missingResult = "This call was interrupted, and its outcome is unknown."
	emptyResult   = "(no output)"
	missingUser   = "(no message)"
)

func newPrompt(req loop.Request, origin string, schemas *schemaCache) (Prompt, error) {
	p := Prompt{System: req.System, Context: sendable(req.Context), names: newToolNames(req.Tools)}
	if strings.TrimSpace(p.System) == "" {
		p.System = ""
	}
	for _, tool := range req.Tools {
		schema, err := schemas.normalize(tool.InputSchema)
		if err != nil {
			return Prompt{}, fmt.Errorf("the input schema of the tool %q is not a JSON object (%w); correct it, or leave the tool out of the agent", tool.Name, err)
		}
		p.Tools = append(p.Tools, loop.Tool{Name: p.names.toWire(tool.Name), Description: tool.Description, InputSchema: schema})
	}
	p.Messages = make([]loop.Message, 0, len(req.Messages))
	ids := make(callIDs, len(req.Messages)/2)
	for i, m := range req.Messages {
		switch m.Role {
		case loop.RoleUser:
			p.addUser(sendable(m.Content))
		case loop.RoleAssistant:
			if m.Native != nil && m.Native.Provider != origin {
				m.Native = nil
			}
			p.addRound(m, resultsIn(req.Messages[i+1:]), ids)
		}
	}
	p.giveUserTurn()
	return p, nil
}

func (p *Prompt) addUser(content []api.Content) {
	last := len(p.Messages) - 1
	switch {
	case len(content) == 0:
	case last >= 0 && p.Messages[last].Role == loop.RoleUser:
		p.Messages[last].Content = append(p.Messages[last].Content, content...)
	default:
		p.Messages = append(p.Messages, loop.Message{Role: loop.RoleUser, Content: content})
	}
}

// giveUserTurn makes sure that the assistant may speak next.
func (p *Prompt) giveUserTurn() {
	if len(p.Messages) == 0 || p.Messages[len(p.Messages)-1].Role == loop.RoleAssistant {
		p.addUser(api.Text(missingUser))
	}
}

// addRound adds an assistant's message and one result for each of its calls.
func (p *Prompt) addRound(m loop.Message, results []loop.Message, ids callIDs) {
	m.Content, m.Calls = sendable(m.Content), slices.Clone(m.Calls)
	if m.Text() == "" && len(m.Calls) == 0 {
		return
	}
	p.giveUserTurn()
	p.Messages = append(p.Messages, m)
	for i := range m.Calls {
		call := &m.Calls[i]
		result := loop.Failure(missingResult)
		if at := slices.IndexFunc(results, func(r loop.Message) bool { return r.CallID == call.ID }); at >= 0 {
			result = loop.Result{Content: sendable(results[at].Content), IsError: results[at].IsError}
			results = slices.Delete(results, at, at+1)
		}
		if len(result.Content) == 0 {
			result.Content = api.Text(emptyResult)
		}
		call.ID, call.Name = ids.toWire(call.ID), p.names.toWire(call.Name)
		if !IsObject(string(call.Input)) {
			call.Input = json.RawMessage("{}")
		}
		p.Messages = append(p.Messages, result.Message(call.ID))
	}
}

// resultsIn returns the tool messages before the assistant next speaks.
func resultsIn(messages []loop.Message) []loop.Message {
	var results []loop.Message
	for _, m := range messages {
		if m.Role == loop.RoleAssistant {
			break
		}
		if m.Role == loop.RoleTool {
			results = append(results, m)
		}
	}
	return results
}

var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// sendable returns a copy of content with only text that is not blank, PDFs, and
// images that providers take. Any other image would have every later request refused.
func sendable(content []api.Content) []api.Content {
	var parts []api.Content
	for _, part := range content {
		text := api.PlainText([]api.Content{part})
		switch {
		case part.Type == api.ContentImage && len(part.Data) > 0 && slices.Contains(imageTypes, part.MIMEType):
			parts = append(parts, part)
		case part.Type == api.ContentImage:
			parts = append(parts, api.Text(fmt.Sprintf("(an image of type %q and %d bytes, which cannot be shown)", part.MIMEType, len(part.Data)))...)
		case IsPDF(part):
			parts = append(parts, part)
		case part.Type == api.ContentDocument:
			parts = append(parts, api.Text(fmt.Sprintf("<attachment name=%q>\n%s\n</attachment>", part.Name, part.Text))...)
		case strings.TrimSpace(text) != "":
			parts = append(parts, api.Text(text)...)
		}
	}
	return parts
}

// IsImage reports whether a part is an image.
func IsImage(part api.Content) bool { return part.Type == api.ContentImage }

// IsPDF reports whether a part is a document that is not text.
func IsPDF(part api.Content) bool { return part.Type == api.ContentDocument && len(part.Data) > 0 }

func (p Prompt) hasImages() bool {
	return slices.ContainsFunc(p.Context, IsImage) ||
		slices.ContainsFunc(p.Messages, func(m loop.Message) bool { return slices.ContainsFunc(m.Content, IsImage) })
}

// userSentImage reports whether the user's latest message holds an image, and so is about it.
func userSentImage(req loop.Request) bool {
	n := len(req.Messages)
	return n > 0 && req.Messages[n-1].Role == loop.RoleUser && slices.ContainsFunc(req.Messages[n-1].Content, IsImage)
}

func (p Prompt) withoutImages() Prompt {
	strip := func(content []api.Content) []api.Content {
		content = slices.Clone(content)
		for i, part := range content {
			if IsImage(part) {
				content[i] = api.Content{Type: api.ContentText, Text: "(an image, which you cannot be shown)"}
			}
		}
		return content
	}
	p.Context, p.Messages = strip(p.Context), slices.Clone(p.Messages)
	for i, m := range p.Messages {
		p.Messages[i].Content = strip(m.Content)
	}
	return p
}

// estimateTokens errs on the low side: it counts a token for four bytes of text,
// and nothing for images, framing, or repeats of one byte such as indentation.
func (p Prompt) estimateTokens() int {
	size := 0
	count := func(texts ...string) {
		for _, text := range texts {
			for i := range len(text) {
				if text[i] != ' ' && (i == 0 || text[i] != text[i-1]) {
					size++
				}
			}
		}
	}
	count(p.System, api.PlainText(p.Context))
	for _, tool := range p.Tools {
		count(tool.Name, tool.Description, string(tool.InputSchema))
	}
	for _, m := range p.Messages {
		count(m.Text())
		for _, call := range m.Calls {
			count(call.Name, string(call.Input))
		}
	}
	return size / 4
}
