package loop

import (
	"encoding/json"

	"foundry/host/internal/ids"
	"foundry/sdk/api"
)

// Role says who a message is from.
type Role string

// The roles in a history. The system prompt is not a message.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// Message is one entry of a conversation. Its JSON is a stored format.
type Message struct {
	Role    Role          `json:"role"`
	Content []api.Content `json:"content,omitempty"`

	// Thinking is an assistant's reasoning, for people to read. What a provider
	// needs back is in Native.
	Thinking string  `json:"thinking,omitempty"`
	Calls    []Call  `json:"calls,omitempty"`
	Native   *Native `json:"native,omitempty"`

	// CallID is the call that a tool message answers.
	CallID  string `json:"callId,omitempty"`
	IsError bool   `json:"isError,omitempty"`
	// Interrupted marks the result of a call whose effects are unknown.
	Interrupted bool `json:"interrupted,omitempty"`
	// Whole is the hash of the stored text of a result that was cut.
	Whole string `json:"whole,omitempty"`
	// Pinned keeps the message word for word when the history is compacted.
	Pinned bool `json:"pinned,omitempty"`
	// Notice marks a message in the user's role that is the host's own.
	Notice bool `json:"notice,omitempty"`
}

// Text returns the message's text and JSON parts.
func (m Message) Text() string { return api.PlainText(m.Content) }

// MintCallIDs gives an id to each call that has none.
func (m *Message) MintCallIDs() {
	for i := range m.Calls {
		if m.Calls[i].ID == "" {
			m.Calls[i].ID = ids.New("call")
		}
	}
}

// Native is what a provider needs to see again of its own reply, such as signed
// reasoning. It is sent only to the provider that made it.
type Native struct {
	Provider string          `json:"provider"`
	Data     json.RawMessage `json:"data"`
}

// Call is a model's request to run a tool.
type Call struct {
	// ID is the host's own. A live model leaves it empty, and the loop mints it.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Input is always a JSON object, and {} when Invalid is set.
	Input json.RawMessage `json:"input"`
	// Invalid tells the model why its arguments could not be read. Such a call never runs.
	Invalid string `json:"invalid,omitempty"`
}

// Result is the answer to a call, as the model will see it.
type Result struct {
	Content []api.Content
	IsError bool
	// These are as in [Message].
	Interrupted, Pinned bool
	Whole               string
}

// Failure returns a result that tells the model what went wrong.
func Failure(text string) Result {
	return Result{Content: api.Text(text), IsError: true}
}

// Message returns the result as the answer to the call with this id.
func (r Result) Message(callID string) Message {
	return Message{Role: RoleTool, CallID: callID, Content: r.Content, IsError: r.IsError, Interrupted: r.Interrupted, Whole: r.Whole, Pinned: r.Pinned}
}

// OpenCalls returns the calls of the last assistant message that have no result yet.
func OpenCalls(history []Message) []Call {
	answered := map[string]bool{}
	i := len(history) - 1
	for ; i >= 0 && history[i].Role == RoleTool; i-- {
		answered[history[i].CallID] = true
	}
	if i < 0 {
		return nil
	}
	var open []Call
	for _, call := range history[i].Calls {
		if !answered[call.ID] {
			open = append(open, call)
		}
	}
	return open
}
