package api

import "encoding/json"

// Form collects answers, each of which is validated alone.
type Form struct {
	Name  string `json:"name"`
	Title string `json:"title,omitempty"`
	// Description tells the model when to start the form.
	Description string `json:"description,omitempty"`
	// Version, when it changes, makes the unfinished copies of the form stale.
	Version     int              `json:"version"`
	Steps       []FormStep       `json:"steps"`
	Checkpoints []FormCheckpoint `json:"checkpoints,omitempty"`
	// OnComplete, like each On field, asks for a hook.
	OnComplete bool `json:"onComplete,omitempty"`
}

// FormStep orders questions. It is complete when one of its fields is answered, and
// so is each that is required and applies.
type FormStep struct {
	ID         string      `json:"id"`
	Title      string      `json:"title,omitempty"`
	Fields     []FormField `json:"fields"`
	OnComplete bool        `json:"onComplete,omitempty"`
}

// FormField is one question. Its id is unique in the form.
type FormField struct {
	ID       string          `json:"id"`
	Question string          `json:"question"`
	Schema   json.RawMessage `json:"schema"`
	Optional bool            `json:"optional,omitempty"`
	// When says whether the field applies. It may name only earlier fields.
	When     *Condition    `json:"when,omitempty"`
	Evidence *EvidenceRule `json:"evidence,omitempty"`
	OnFilled bool          `json:"onFilled,omitempty"`
}

// FormCheckpoint calls a hook once When holds and its fields are complete, as those of a step are.
type FormCheckpoint struct {
	Name   string     `json:"name"`
	Fields []string   `json:"fields"`
	When   *Condition `json:"when,omitempty"`
	// Blocking makes the form await the hook, and calls it again when one of the answers changes.
	Blocking bool `json:"blocking,omitempty"`
}

// Condition holds when all that it sets does. It sees only the answers that apply.
type Condition struct {
	// Field must be answered, with one of In, and a number Above and Below these.
	Field string            `json:"field,omitempty"`
	In    []json.RawMessage `json:"in,omitempty"`
	Above *float64          `json:"above,omitempty"`
	Below *float64          `json:"below,omitempty"`

	All []Condition `json:"all,omitempty"`
	Any []Condition `json:"any,omitempty"`
	Not *Condition  `json:"not,omitempty"`
}

// FormStatus is how a form stands.
type FormStatus string

// The statuses of a form.
const (
	FormUnstarted FormStatus = "unstarted"
	FormActive    FormStatus = "active"
	FormAwaiting  FormStatus = "awaiting"
	FormComplete  FormStatus = "complete"
	FormAbandoned FormStatus = "abandoned"
	FormStale     FormStatus = "stale"
)

// FormState is a form and its answers.
type FormState struct {
	Form   string     `json:"form"`
	Status FormStatus `json:"status"`
	// Version counts the writes, and is what the next must name. It is 0 until the form starts.
	Version int64 `json:"version"`
	// Round counts the starts.
	Round int `json:"round"`
	// Step is the one whose questions come next.
	Step   string       `json:"step,omitempty"`
	Fields []FieldState `json:"fields"`
	// Problems are the failures that hooks have reported, and Reason is why the form was abandoned.
	Problems []string `json:"problems,omitempty"`
	Reason   string   `json:"reason,omitempty"`
	CanUndo  bool     `json:"canUndo,omitempty"`
	CanRedo  bool     `json:"canRedo,omitempty"`
}

// FieldState is a field and its answer. An answer to a field that does not apply is held.
type FieldState struct {
	ID      string          `json:"id"`
	Step    string          `json:"step"`
	Applies bool            `json:"applies"`
	Value   json.RawMessage `json:"value,omitempty"`
	Claim   *Claim          `json:"claim,omitempty"`
}

// FormAction says what a [FormUpdate] does.
type FormAction string

// The actions. Starting a stale form carries over the answers that are still valid.
const (
	ActionStart   FormAction = "start"   // Answers, if there are any yet
	ActionAnswer  FormAction = "answer"  // Answers
	ActionRetract FormAction = "retract" // Fields
	ActionUndo    FormAction = "undo"
	ActionRedo    FormAction = "redo"
	ActionAbandon FormAction = "abandon" // Reason
)

// FormUpdate is one write to a form, all or nothing.
type FormUpdate struct {
	Form        string     `json:"form"`
	Version     int64      `json:"version"`
	Action      FormAction `json:"action"`
	Answers     []Answer   `json:"answers,omitempty"`
	Fields      []string   `json:"fields,omitempty"`
	Reason      string     `json:"reason,omitempty"`
	OperationID string     `json:"operationId,omitempty"`
}

// Answer is a value for a field. With Fact it makes a claim.
type Answer struct {
	Field string          `json:"field"`
	Value json.RawMessage `json:"value,omitempty"`
	Fact  *FactRef        `json:"fact,omitempty"`
}
