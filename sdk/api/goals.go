package api

// GoalProgram is what a conversation is to achieve, in order.
type GoalProgram struct {
	Name  string `json:"name"`
	Goals []Goal `json:"goals"`
	// Revisable lets the model revise the program too.
	Revisable bool `json:"revisable,omitempty"`
	// OnEnter and OnComplete ask for a hook when any goal becomes active, or completed.
	OnEnter    bool `json:"onEnter,omitempty"`
	OnComplete bool `json:"onComplete,omitempty"`
}

// Goal is a group of obligations.
type Goal struct {
	Key   string     `json:"key"`
	Title string     `json:"title"`
	Items []GoalItem `json:"items"`
	// Locked keeps every revision from changing or removing the goal and its items.
	Locked bool `json:"locked,omitempty"`
}

// GoalItem is one obligation. Its key is unique in the program, and its progress follows that key.
type GoalItem struct {
	Key      string        `json:"key"`
	Title    string        `json:"title"`
	Locked   bool          `json:"locked,omitempty"`
	Evidence *EvidenceRule `json:"evidence,omitempty"`
}

// ItemStatus is how an item stands. All but pending settle it.
type ItemStatus string

// The statuses of an item.
const (
	ItemPending  ItemStatus = "pending"
	ItemDone     ItemStatus = "done"
	ItemDeferred ItemStatus = "deferred"
	ItemDeclined ItemStatus = "declined"
)

// GoalStatus is derived from a goal's items and its place.
type GoalStatus string

// The statuses of a goal. One that a revision leaves out is retired.
const (
	GoalPending   GoalStatus = "pending"
	GoalActive    GoalStatus = "active"
	GoalCompleted GoalStatus = "completed"
	GoalRetired   GoalStatus = "retired"
)

// GoalsState is a saved program and its progress. Its version is 0 until it starts.
type GoalsState struct {
	Program string      `json:"program,omitempty"`
	Version int64       `json:"version"`
	Goals   []GoalState `json:"goals"`
	// Deferred lists the keys of the deferred items, retired ones too.
	Deferred []string `json:"deferred,omitempty"`
}

// GoalState is a goal and its progress.
type GoalState struct {
	Key    string      `json:"key"`
	Title  string      `json:"title"`
	Locked bool        `json:"locked,omitempty"`
	Status GoalStatus  `json:"status"`
	Items  []ItemState `json:"items"`
}

// ItemState is an item and its progress.
type ItemState struct {
	GoalItem
	Status  ItemStatus `json:"status"`
	Note    string     `json:"note,omitempty"`
	Retired bool       `json:"retired,omitempty"`
	Claim   *Claim     `json:"claim,omitempty"`
}

// GoalsUpdate changes the status of items, all or none.
type GoalsUpdate struct {
	Version int64        `json:"version"`
	Items   []ItemUpdate `json:"items"`
	// OperationID, on any write, makes a repeat with the same input change nothing.
	OperationID string `json:"operationId,omitempty"`
}

// ItemUpdate is the new status of one item.
type ItemUpdate struct {
	Key    string     `json:"key"`
	Status ItemStatus `json:"status"`
	Note   string     `json:"note,omitempty"`
	// Fact, with the status done, makes a claim.
	Fact *FactRef `json:"fact,omitempty"`
}

// GoalsRevision replaces the goals of a program. What it leaves out is retired.
type GoalsRevision struct {
	Version     int64  `json:"version"`
	Reason      string `json:"reason"`
	Goals       []Goal `json:"goals"`
	OperationID string `json:"operationId,omitempty"`
}
