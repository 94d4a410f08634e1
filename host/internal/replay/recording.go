// Package replay turns a stored run into a recording, and plays one back: the real
// engine and the plugins' real code run against what came from outside, and each
// step is compared. It also holds the written cases of foundry test.
//
// It imports no SQL and no config: a [Journal] and the modules are handed in.
package replay

import (
	"encoding/json"
	"fmt"
	"iter"
	"time"

	"foundry/host/internal/compact"
	"foundry/host/internal/guidance"
	"foundry/host/internal/loop"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// Version is that of the recordings that this Foundry writes, and the newest that it reads.
const Version = 1

const (
	formatName = "foundry.recording"
	notice     = "This file holds the conversation, and all that its plugins read: files, settings, state and HTTP responses. It holds no secret that Foundry was given."
)

// Recording is a run and its subagents. It is a stored format, which docs/recordings.md describes.
type Recording struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	Notice  string `json:"notice,omitempty"`
	// Project is the way up from the file's folder to the one that sources are relative to.
	Project string `json:"project,omitempty"`
	// Plugins are the modules, by the plugin's name.
	Plugins map[string]*Build `json:"plugins,omitempty"`
	Run     Run               `json:"run"`
	// Modules are those that the file carries, in gzip, by their hash. They come last, so that the rest can be read.
	Modules map[string][]byte `json:"modules,omitempty"`
}

// Build is a plugin's module.
type Build struct {
	SHA256 string `json:"sha256"`
	// Source is a path in the project, or a first-party plugin as foundry:NAME.
	Source    string `json:"source,omitempty"`
	MemoryMiB int    `json:"memoryMiB,omitempty"`
	// ID is the plugin's identity on the machine that ran it, and is never written.
	ID string `json:"-"`
}

// Run is one run of the tree.
type Run struct {
	ID             string    `json:"id"`
	ConversationID string    `json:"conversationId"`
	InstanceID     string    `json:"instanceId"`
	Owner          string    `json:"owner,omitempty"`
	OneShot        bool      `json:"oneShot,omitempty"`
	Setup          run.Setup `json:"request"`
	// History is the conversation before the run.
	History []loop.Message `json:"history,omitempty"`
	// Results are the whole texts of results in the history that were cut, if the run reads any.
	Results map[string]Body `json:"results,omitempty"`
	Start   Start           `json:"start"`
	// Steps end with an [End].
	Steps []Step `json:"steps"`
}

// Start is how a worker found the run: the first, or one after a wait or a crash.
type Start struct {
	// Agent is nil if it is the same as at the start before.
	Agent  *run.Outline       `json:"agent,omitempty"`
	Models []run.ModelsRecord `json:"models,omitempty"`
	Limits Limits             `json:"limits"`
	// Attended is set if somebody was there to approve.
	Attended   bool           `json:"attended,omitempty"`
	Started    bool           `json:"started,omitempty"`
	Messages   int            `json:"messages,omitempty"`
	Compaction compact.State  `json:"compaction,omitzero"`
	Assembly   *api.Assembly  `json:"assembly,omitempty"`
	Checkpoint run.Checkpoint `json:"checkpoint,omitzero"`
	Guidance   guidance.Past  `json:"guidance,omitzero"`
}

// Limits are those that do not depend on time.
type Limits struct {
	Turns       int `json:"turns"`
	Depth       int `json:"depth"`
	Repeats     int `json:"repeats"`
	ResultBytes int `json:"resultBytes"`
}

// Step has its number, and one of its other fields.
type Step struct {
	// Number counts from 1 through the whole file, a subagent's steps included.
	Number   int               `json:"step"`
	Model    *Turn             `json:"model,omitempty"`
	Call     *Call             `json:"call,omitempty"`
	Approval *run.GateRecord   `json:"approval,omitempty"`
	Nested   *run.NestedRecord `json:"nested,omitempty"`
	Image    []byte            `json:"image,omitempty"`
	Subagent *Run              `json:"subagent,omitempty"`
	Resume   *Start            `json:"resume,omitempty"`
	End      *End              `json:"end,omitempty"`

	place place
}

// Turn is a request to a model, and what came of it. With neither a reply nor an
// error, the run was stopped while it waited.
type Turn struct {
	Name string `json:"name"`
	// Aside marks a request that is apart from the conversation, as one for a summary is.
	Aside bool `json:"aside,omitempty"`
	Request
	Reply    *loop.Reply `json:"reply,omitempty"`
	Error    string      `json:"error,omitempty"`
	Overflow bool        `json:"overflow,omitempty"`
}

// Request is what a model was sent, as far as it differs from the request before.
type Request struct {
	Prompt *Body        `json:"prompt,omitempty"`
	Tools  *[]loop.Tool `json:"tools,omitempty"`
	// Keeps counts the messages that come first and are known already. A result among
	// Messages has no content if that is the output of its call's step.
	Keeps    int            `json:"keeps,omitempty"`
	Messages []loop.Message `json:"messages,omitempty"`
	Context  []api.Content  `json:"context,omitempty"`
}

// Call is a call of a plugin, or of another source of tools.
type Call struct {
	Plugin string          `json:"plugin"`
	Kind   api.Kind        `json:"kind"`
	Name   string          `json:"name"`
	ID     string          `json:"id"`
	Input  json.RawMessage `json:"input,omitempty"`
	// Answered marks a call that a replay does not make, but answers from here.
	Answered bool `json:"answered,omitempty"`
	// Instance is set if the call began a new one.
	Instance  *Instance  `json:"instance,omitempty"`
	Time      time.Time  `json:"time,omitzero"`
	Exchanges []Exchange `json:"exchanges,omitempty"`
	Output    Body       `json:"output,omitempty"`
	Error     string     `json:"error,omitempty"`
	Crashed   bool       `json:"crashed,omitempty"`
	// Effects are those that a call had begun when it crashed.
	Effects []string `json:"effects,omitempty"`
}

// Instance is what makes one instance of a module differ from another.
type Instance struct {
	Seed   []byte    `json:"seed"`
	Time   time.Time `json:"time"`
	Mounts []string  `json:"mounts,omitempty"`
}

// Exchange is a plugin's request to the host, and the answer.
type Exchange struct {
	Op       string `json:"op"`
	Request  Body   `json:"request,omitempty"`
	Response Body   `json:"response,omitempty"`
	Errno    uint16 `json:"errno,omitempty"`
	// After is the plugin's clock afterwards, in nanoseconds from the call's time.
	After int64 `json:"after"`
}

// End is how a run ended, or that it waits.
type End struct {
	Status run.Status `json:"status"`
	Output Body       `json:"output,omitempty"`
	Error  string     `json:"error,omitempty"`
	// Stopped is set if the run did not get there by itself, as when it is cancelled or its budget is spent.
	Stopped bool `json:"stopped,omitempty"`
	// Cost includes the subagents', and is nil if it was not measured.
	Cost *float64 `json:"cost,omitempty"`
}

// End returns the run's last step.
func (r *Run) End() *End { return r.Steps[len(r.Steps)-1].End }

// All yields every step in the order of their numbers.
func (r *Run) All() iter.Seq[*Step] { return func(yield func(*Step) bool) { r.walk(yield) } }

func (r *Run) walk(yield func(*Step) bool) bool {
	for i := range r.Steps {
		if s := &r.Steps[i]; !yield(s) || s.Subagent != nil && !s.Subagent.walk(yield) {
			return false
		}
	}
	return true
}

func (r *Run) number() {
	n := 0
	for s := range r.All() {
		n++
		s.Number = n
	}
}

// Title says in a few words what the step is.
func (s *Step) Title() string {
	switch {
	case s.Model != nil && s.Model.Aside:
		return "a side request to the model"
	case s.Model != nil:
		return "a request to the model"
	case s.Call != nil:
		return fmt.Sprintf("%s %s in %s", callTitle(s.Call.Kind), s.Call.Name, s.Call.Plugin)
	case s.Approval != nil && s.Approval.Status == run.GateDoubted:
		return "a repeat of an interrupted call of " + s.Approval.Tool
	case s.Approval != nil && s.Approval.Status == run.ApprovalPending:
		return "a wait for the approval of " + s.Approval.Tool
	case s.Approval != nil:
		return "the approval of " + s.Approval.Tool
	case s.Nested != nil:
		return "a script's call of " + s.Nested.Name
	case s.Subagent != nil:
		return "the subagent " + s.Subagent.Start.Agent.Definition.Name
	case s.Resume != nil:
		return "the resumption of the run"
	case s.End != nil:
		return "the end of the run"
	}
	return "an image"
}

func callTitle(kind api.Kind) string {
	switch kind {
	case api.KindAssemble:
		return "the assembly of the agent"
	case api.KindContext:
		return "the context provider"
	case api.KindApproval:
		return "the approval check"
	case api.KindGuidance:
		return "a guidance hook of the agent"
	}
	return "the " + string(kind)
}
