// Package event defines the journal's events, and the cursors that read them.
// It imports no storage: a [Log] is handed in.
package event

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"foundry/host/internal/ids"
	"foundry/host/internal/loop"
	"foundry/sdk/api"
)

// The types of the host's own events, each with the struct of its data.
const (
	RunQueued    = "run.queued"    // Run
	RunStarted   = "run.started"   // Run
	RunResumed   = "run.resumed"   // Run
	RunAssembled = "run.assembled" // Assembled
	RunWaiting   = "run.waiting"   // Approval
	RunCompleted = "run.completed" // Outcome
	RunFailed    = "run.failed"    // Outcome
	RunCancelled = "run.cancelled" // Outcome

	ModelStarted   = "model.started"   // Model
	ModelDelta     = "model.delta"     // Model
	ModelRetry     = "model.retry"     // Model
	ModelWarning   = "model.warning"   // Model
	ModelCompleted = "model.completed" // Model
	ModelFallback  = "model.fallback"  // Model
	ModelFailed    = "model.failed"    // Model

	ToolStarted   = "tool.started"   // Tool
	ToolCompleted = "tool.completed" // Tool
	ToolFailed    = "tool.failed"    // Tool

	ApprovalRequested = "approval.requested" // Approval
	ApprovalRevoked   = "approval.revoked"   // Approval
	ApprovalResolved  = "approval.resolved"  // Approval

	ContextCompacted = "context.compacted" // Compaction
	HookCompleted    = "hook.completed"    // Hook
	SkillLoaded      = "skill.loaded"      // Hook
	OutputRejected   = "output.rejected"   // Model
	PolicyFailed     = "policy.failed"     // Failure
	ContextSkipped   = "context.skipped"   // Failure
	SubscriberFailed = "subscriber.failed" // Failure
	LogWritten       = "log.written"       // LogLine
	GrantDenied      = "grant.denied"      // Denial
	HTTPCompleted    = "http.completed"    // HTTP
)

// PluginPrefix returns what the types of a plugin's own events begin with.
func PluginPrefix(plugin string) string { return "plugin." + plugin + "." }

// Run is the data of the events that begin or resume a run.
type Run struct {
	Message string `json:"message,omitempty"`
	// SteeredFrom is the run that was stopped to make way for this one.
	SteeredFrom string `json:"steeredFrom,omitempty"`
}

// Assembled is what a run will use.
type Assembled struct {
	Model            string   `json:"model"`
	Tools            []string `json:"tools"`
	ContextProviders []string `json:"contextProviders"`
	Guidance         []string `json:"guidance,omitempty"`
	// Structured says that the answer will be checked JSON, and not the text that streams.
	Structured bool `json:"structured,omitempty"`
}

// Outcome is the data of a run's last event.
type Outcome struct {
	Output     *string     `json:"output,omitempty"`
	Error      string      `json:"error,omitempty"`
	Stack      string      `json:"stack,omitempty"`
	Turns      int         `json:"turns"`
	Usage      *loop.Usage `json:"usage,omitempty"`
	Cost       *float64    `json:"cost,omitempty"`
	DurationMS float64     `json:"durationMs"`
}

// Model is the data of the events of one model request.
type Model struct {
	Turn  int    `json:"turn"`
	Model string `json:"model,omitempty"`
	// Purpose is "compaction" for a request for a summary, and "preparation" for one of the preparer.
	Purpose string `json:"purpose,omitempty"`
	// Record is the hash of the request's record, or of the reply's.
	Record       string      `json:"record,omitempty"`
	Text         string      `json:"text,omitempty"`
	Message      string      `json:"message,omitempty"`
	Error        string      `json:"error,omitempty"`
	Attempt      int         `json:"attempt,omitempty"`
	DelayMS      float64     `json:"delayMs,omitempty"`
	Tools        []string    `json:"tools,omitempty"`
	Usage        *loop.Usage `json:"usage,omitempty"`
	Cost         *float64    `json:"cost,omitempty"`
	FirstTokenMS float64     `json:"firstTokenMs,omitempty"`
	DurationMS   float64     `json:"durationMs,omitempty"`
}

// Tool is the data of the events of one tool call.
type Tool struct {
	CallID string          `json:"callId"`
	Tool   string          `json:"tool"`
	Plugin string          `json:"plugin,omitempty"`
	Input  json.RawMessage `json:"input,omitempty"`
	Output *string         `json:"output,omitempty"`
	Images int             `json:"images,omitempty"`
	Error  string          `json:"error,omitempty"`
	Stack  string          `json:"stack,omitempty"`
	// Record is the hash of the whole of a result that was cut.
	Record        string `json:"record,omitempty"`
	SubagentRunID string `json:"subagentRunId,omitempty"`
	// ParentCallID is the call of the script that made this one.
	ParentCallID string `json:"parentCallId,omitempty"`
	// Reason classifies a failure: see the Reason constants.
	Reason string `json:"reason,omitempty"`
	// Denial classifies a call that was denied: see the Denied constants.
	Denial     string  `json:"denial,omitempty"`
	DurationMS float64 `json:"durationMs,omitempty"`
}

// Why a tool call failed.
const (
	ReasonError       = "error"       // the tool returned an error
	ReasonCrashed     = "crashed"     // it trapped, or passed a limit
	ReasonInvalid     = "invalid"     // the tool is unknown, or the arguments are wrong
	ReasonDenied      = "denied"      // it was not approved
	ReasonNotStarted  = "not_started" // the run ended first
	ReasonInterrupted = "interrupted" // it began, and its outcome is unknown
)

// Why a tool call was denied.
const (
	DeniedByPolicy   = "policy"     // a policy refused it, or failed
	DeniedByApprover = "approval"   // its approval was denied
	DeniedExpired    = "expired"    // its approval ran out of time
	DeniedCancelled  = "cancelled"  // its approval was withdrawn
	DeniedUnattended = "unattended" // it needed an approval that nobody could give
)

// Approval is the data of the events of one approval.
type Approval struct {
	ApprovalID    string          `json:"approvalId"`
	SubagentRunID string          `json:"subagentRunId,omitempty"`
	CallID        string          `json:"callId"`
	Tool          string          `json:"tool"`
	Plugin        string          `json:"plugin"`
	Input         json.RawMessage `json:"input,omitempty"`
	Status        string          `json:"status"`
	Decision      string          `json:"decision,omitempty"`
	DecidedBy     string          `json:"decidedBy,omitempty"`
	Message       string          `json:"message,omitempty"`
}

// Compaction tells that a summary now stands for the start of the conversation.
type Compaction struct {
	Messages int `json:"messages"`
	// The sizes of the request are estimates.
	TokensBefore int    `json:"tokensBefore"`
	TokensAfter  int    `json:"tokensAfter"`
	Text         string `json:"text"`
}

// Hook tells of a hook that ran, or a skill that was loaded.
type Hook struct {
	Plugin  string `json:"plugin,omitempty"`
	Name    string `json:"name"`
	Message string `json:"message,omitempty"`
	Output  string `json:"output,omitempty"`
}

// Origin is the call of a plugin that an event came from.
type Origin struct {
	Plugin string `json:"plugin"`
	CallID string `json:"callId"`
}

// Failure reports a context provider, a subscriber or a policy that failed.
type Failure struct {
	Plugin string `json:"plugin"`
	Name   string `json:"name"`
	Error  string `json:"error"`
	Stack  string `json:"stack,omitempty"`
	// Sequence is that of the event that a subscriber could not take.
	Sequence int64 `json:"sequence,omitempty"`
}

// LogLine is a plugin's log message, or what it printed.
type LogLine struct {
	Origin
	Level   string `json:"level"`
	Message string `json:"message"`
}

// Denial is a refused attempt to reach something.
type Denial struct {
	Origin
	Kind    string `json:"kind"`
	Target  string `json:"target"`
	Message string `json:"message"`
}

// HTTP is a request that the host made for a plugin.
type HTTP struct {
	Origin
	Method     string  `json:"method"`
	Target     string  `json:"target"`
	Status     int     `json:"status,omitempty"`
	Error      string  `json:"error,omitempty"`
	DurationMS float64 `json:"durationMs"`
}

// Draft is an event that the store has yet to number and tie to its run.
type Draft struct {
	ID   string
	Time time.Time
	Type string
	Data json.RawMessage
	// RunID, if set, is the run that the event belongs to, in place of the one that writes it.
	RunID string
}

// New drafts an event. The data is one of this package's structs, or valid JSON.
func New(eventType string, data any) Draft {
	return Draft{ID: ids.New("evt"), Time: time.Now(), Type: eventType, Data: Marshal(data)}
}

// Marshal encodes the host's own data, with no HTML escapes. JSON inside it must
// have been validated on its way in.
func Marshal(data any) json.RawMessage {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(data); err != nil {
		panic(err)
	}
	encoded := bytes.TrimSuffix(buf.Bytes(), []byte("\n"))
	if utf8.Valid(encoded) {
		return slices.Clip(encoded)
	}
	return bytes.ToValidUTF8(encoded, []byte("\uFFFD"))
}

// Category returns the first word of an event's type.
func Category(eventType string) string {
	category, _, _ := strings.Cut(eventType, ".")
	return category
}

// Settles reports whether the run has no worker after this event: it is over, or waits.
func Settles(e api.Event) bool {
	return e.Type == RunCompleted || e.Type == RunFailed || e.Type == RunCancelled || e.Type == RunWaiting
}

// Millis returns a duration as events give it: in milliseconds, to the microsecond.
func Millis(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
