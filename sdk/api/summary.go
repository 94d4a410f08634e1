package api

// GuidanceSummary is counts and states. It holds no answer, no note and no fact's text.
type GuidanceSummary struct {
	// Scope is absent for an agent that has no guidance.
	Scope Scope `json:"scope,omitempty"`
	// Changes counts the entries of the history.
	Changes int           `json:"changes"`
	Goals   *GoalsSummary `json:"goals,omitempty"`
	Facts   *FactsSummary `json:"facts,omitempty"`
	// Forms are those that have been started.
	Forms          []FormSummary `json:"forms"`
	PendingEffects []Effect      `json:"pendingEffects"`
	// FailedEffects have used up their attempts.
	FailedEffects []Effect `json:"failedEffects"`
}

// GoalsSummary is the progress of a program.
type GoalsSummary struct {
	Program string        `json:"program"`
	Version int64         `json:"version"`
	Goals   []GoalSummary `json:"goals"`
}

// GoalSummary counts a goal's live items by their status.
type GoalSummary struct {
	Key string `json:"key"`
	// Title is the manifest's, and absent for a goal that a revision has added.
	Title    string     `json:"title,omitempty"`
	Status   GoalStatus `json:"status"`
	Pending  int        `json:"pending"`
	Done     int        `json:"done"`
	Deferred int        `json:"deferred"`
	Declined int        `json:"declined"`
}

// FactsSummary counts facts, and the claims that stand.
type FactsSummary struct {
	Facts    int `json:"facts"`
	Verified int `json:"verified"`
	Claims   int `json:"claims"`
	// Review counts those of the claims whose fact has been corrected.
	Review int `json:"review"`
}

// FormSummary counts a form's fields.
type FormSummary struct {
	Form    string     `json:"form"`
	Title   string     `json:"title,omitempty"`
	Status  FormStatus `json:"status"`
	Version int64      `json:"version"`
	Step    string     `json:"step,omitempty"`
	// Answered and Missing count fields that apply; Missing only the required ones.
	Answered int `json:"answered"`
	Missing  int `json:"missing"`
	Held     int `json:"held"`
	// Problems counts the hooks whose last word was a failure.
	Problems int `json:"problems"`
}
