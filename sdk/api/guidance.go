package api

import (
	"encoding/json"
	"time"
)

// Guidance declares an agent's goals, facts and forms. The host keeps their state,
// for the plugin that defines the agent, and gives the model its tools.
type Guidance struct {
	// Scope is conversation, the default, or instance.
	Scope Scope `json:"scope,omitempty"`
	// Programs are alternatives. The first that assembly keeps starts, where none is saved.
	Programs []GoalProgram `json:"programs,omitempty"`
	Facts    bool          `json:"facts,omitempty"`
	Forms    []Form        `json:"forms,omitempty"`
	// Preparer needs Facts.
	Preparer *Preparer `json:"preparer,omitempty"`
	// Sharing is what the agent's other plugins may do. By default, nothing.
	Sharing Sharing `json:"sharing,omitempty"`
}

// Sharing opens guidance to the other plugins of its agent.
type Sharing string

// The degrees of sharing.
const (
	ShareRead  Sharing = "read"
	ShareWrite Sharing = "write"
)

// The names in [Assembly.Guidance]. Those of a program and a form are prefixes.
const (
	PartProgram  = "goals:"
	PartFacts    = "facts"
	PartForm     = "form:"
	PartPreparer = "preparer"
)

// Preparer is the agent that proposes claims. It sees the facts and what is still
// open, and has neither the conversation nor tools.
type Preparer struct {
	// Prompt is added to the host's instructions.
	Prompt string `json:"prompt,omitempty"`
	// Model is the key of a configured model to prefer over the run's.
	Model string `json:"model,omitempty"`
}

// KindGuidance is the call of a hook of goals or forms: a [GuidanceHook] in, a
// [GuidanceOutcome] out. Its name is the agent's, and its call id is the effect's key.
const KindGuidance Kind = "guidance"

// The operations on guidance. Each takes its request in the Data of a [HostCall].
const (
	OpGoalsGet    Op = "goals.get"    // nothing; a [GoalsState]
	OpGoalsUpdate Op = "goals.update" // a [GoalsUpdate]; a [GoalsState]
	OpGoalsRevise Op = "goals.revise" // a [GoalsRevision]; a [GoalsState]
	OpFactsList   Op = "facts.list"   // a [FactQuery]; a [FactPage]
	OpFactsGet    Op = "facts.get"    // a [FactRef], whose revision 0 is the latest; a [Fact]
	OpFactsRecord Op = "facts.record" // a [FactRecord]; a [Fact]
	OpFactsVerify Op = "facts.verify" // a [FactVerification]; a [Fact]
	OpFormsGet    Op = "forms.get"    // a [FormUpdate], of which only Form is read; a [FormState]
	OpFormsUpdate Op = "forms.update" // a [FormUpdate]; a [FormState]
)

// HookKind says what has become true.
type HookKind string

// The kinds of hook.
const (
	HookGoalEntered   HookKind = "goal.entered"
	HookGoalCompleted HookKind = "goal.completed"
	HookFieldFilled   HookKind = "field.filled"
	HookStepCompleted HookKind = "step.completed"
	HookCheckpoint    HookKind = "checkpoint"
	HookFormCompleted HookKind = "form.completed"
)

// Effect is a call of a hook that is owed.
type Effect struct {
	// Key is the same at every attempt, and is no other effect's.
	Key  string   `json:"key"`
	Hook HookKind `json:"hook"`
	Form string   `json:"form,omitempty"`
	// Target is the goal's key, the field's or step's id, or the checkpoint's name.
	Target string `json:"target,omitempty"`
	// Attempts counts those that have failed.
	Attempts int `json:"attempts,omitempty"`
}

// GuidanceHook is the input of a hook. But for Attempts, it is the same at every attempt.
type GuidanceHook struct {
	Effect
	// Program and Goals are set for a hook of goals.
	Program string      `json:"program,omitempty"`
	Goals   *GoalsState `json:"goals,omitempty"`
	// Round counts the starts of the form, and Answers are those that apply.
	Round   int                        `json:"round,omitempty"`
	Answers map[string]json.RawMessage `json:"answers,omitempty"`
}

// GuidanceOutcome is what a hook decides. An error is no outcome: the hook is called again.
type GuidanceOutcome struct {
	// HideTools and ShowTools, from a hook of goals, change what the model is offered
	// from now on. No tool is shown that assembly has left out.
	HideTools []string `json:"hideTools,omitempty"`
	ShowTools []string `json:"showTools,omitempty"`

	// Patch sets answers, and retracts those that have no value. It passes over
	// an answer that has changed since the hook's input was taken.
	Patch []Answer `json:"patch,omitempty"`
	// Fail is a problem for the model to put right. From a blocking checkpoint it
	// also keeps the form from completing, until the checkpoint passes.
	Fail string `json:"fail,omitempty"`
	// Jump is the step whose questions come next.
	Jump string `json:"jump,omitempty"`
	// Complete completes the form, whatever is unanswered.
	Complete bool `json:"complete,omitempty"`
	// End abandons the form, for this reason.
	End string `json:"end,omitempty"`
}

// Author says who made a change.
type Author struct {
	Kind AuthorKind `json:"kind"`
	// Name is that of the plugin, or of the API's caller.
	Name string    `json:"name,omitempty"`
	At   time.Time `json:"at"`
}

// AuthorKind says how far an [Author] is trusted: only a plugin and an API caller verify.
type AuthorKind string

// The kinds of author. The host starts the declared program.
const (
	ByModel    AuthorKind = "model"
	ByPreparer AuthorKind = "preparer"
	ByPlugin   AuthorKind = "plugin"
	ByAPI      AuthorKind = "api"
	ByHost     AuthorKind = "host"
)
