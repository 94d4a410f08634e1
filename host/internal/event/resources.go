package event

// The event of the notice that tells an agent of a [Loss].
const (
	ResourcesLost = "resources.lost"
)

// Loss is what a conversation had in a process that has stopped, or that it has left.
type Loss struct {
	Browser bool `json:"browser"`
	Sandbox bool `json:"sandbox"`
	// Files are those of its workspaces and its downloads.
	Files bool `json:"files"`
	// Message is what the agent was told.
	Message string `json:"message"`
}
