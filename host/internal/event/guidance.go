package event

import "foundry/sdk/api"

// The events of goals, facts and forms. Their data is a [Guidance].
const (
	GuidanceLoaded        = "guidance.loaded"
	GuidanceChanged       = "guidance.changed"
	GuidancePrepared      = "guidance.prepared"
	GuidanceHookCompleted = "guidance.hook.completed"
	GuidanceHookFailed    = "guidance.hook.failed"
)

// Guidance is counts and states. It must never hold an answer, a note, a fact's text,
// or what a hook has said, since that may quote them.
type Guidance struct {
	Plugin string         `json:"plugin"`
	Op     api.Op         `json:"op,omitempty"`
	By     api.AuthorKind `json:"by,omitempty"`
	Effect *api.Effect    `json:"effect,omitempty"`
	// Accepted and Refused count the preparer's proposals.
	Accepted int                 `json:"accepted,omitempty"`
	Refused  int                 `json:"refused,omitempty"`
	Summary  api.GuidanceSummary `json:"summary"`
}
