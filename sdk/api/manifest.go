// Package api holds the JSON that crosses the plugin boundary, as Go types.
// docs/abi.md describes the same messages for other languages.
//
// Both sides ignore fields that they do not know. The package imports only the
// standard library, since it is compiled into every Go plugin.
package api

import "encoding/json"

// ABI is the version of the plugin interface that this package describes.
const ABI = 1

// Manifest lists everything in a plugin. The export foundry_manifest returns it.
type Manifest struct {
	ABI int `json:"abi"`
	// Name is for display only: grants and state follow the plugin's key in
	// foundry.toml, or its path.
	Name             string            `json:"name,omitempty"`
	Version          string            `json:"version,omitempty"`
	Description      string            `json:"description,omitempty"`
	Agents           []Agent           `json:"agents,omitempty"`
	Tools            []Tool            `json:"tools,omitempty"`
	ContextProviders []ContextProvider `json:"contextProviders,omitempty"`
	Subscribers      []Subscriber      `json:"subscribers,omitempty"`
	Hooks            []Hook            `json:"hooks,omitempty"`
	Skills           []Skill           `json:"skills,omitempty"`
	Policies         []Policy          `json:"policies,omitempty"`
	Webhooks         []Handler         `json:"webhooks,omitempty"`
	Deliveries       []Handler         `json:"deliveries,omitempty"`
	Settings         []Setting         `json:"settings,omitempty"`
	Permissions      Permissions       `json:"permissions,omitzero"`
	// Snapshot, if false, has each instance initialised anew, not restored from a snapshot.
	Snapshot *bool `json:"snapshot,omitempty"`
}

// Agent defines an agent. It gets the parts of its manifest that it names, the
// parts that no agent there names, and all parts of the other attached plugins.
type Agent struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Prompt      string `json:"prompt,omitempty"`
	// Model is the key of a configured model to prefer over the default.
	Model            string   `json:"model,omitempty"`
	Tools            []string `json:"tools,omitempty"`
	ContextProviders []string `json:"contextProviders,omitempty"`
	Subscribers      []string `json:"subscribers,omitempty"`
	Hooks            []string `json:"hooks,omitempty"`
	Skills           []string `json:"skills,omitempty"`
	// Subagents are agents of this manifest that it may call as tools.
	Subagents []string `json:"subagents,omitempty"`
	// OutputSchema is a JSON Schema for an object, which the answer must fit.
	OutputSchema json.RawMessage `json:"outputSchema,omitempty"`
	// CompactionPrompt instructs the model that summarises a long conversation.
	CompactionPrompt string `json:"compactionPrompt,omitempty"`
	// MaxTurns lowers the host's limit on model requests in one run.
	MaxTurns int `json:"maxTurns,omitempty"`
	// Guidance declares the agent's goals, facts and forms.
	Guidance *Guidance `json:"guidance,omitempty"`
	// Assemble asks for a call of kind "assemble" at the start of each run.
	Assemble bool `json:"assemble,omitempty"`
}

// Tool is a function that the model may call.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// InputSchema is a JSON Schema for an object. Absent, any object is valid.
	InputSchema json.RawMessage `json:"inputSchema,omitempty"`
	// ReadOnly promises no effects. The host refuses writes from such a call.
	ReadOnly bool `json:"readOnly,omitempty"`
	// Idempotent promises that a repeat with the same call id does no harm.
	Idempotent bool `json:"idempotent,omitempty"`
	// NeedsApproval makes a person agree to each call before it runs.
	NeedsApproval bool `json:"needsApproval,omitempty"`
	// ApprovalCheck asks for a call of kind "approval" before each call, to
	// decide from the input whether a person must agree.
	ApprovalCheck bool `json:"approvalCheck,omitempty"`
	// AlwaysAsk forbids the decision allow_always.
	AlwaysAsk bool `json:"alwaysAsk,omitempty"`
}

// ContextProvider supplies text for one model request. It is read-only.
type ContextProvider struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Required fails the run when the provider fails. Otherwise it is skipped.
	Required bool `json:"required,omitempty"`
}

// Subscriber receives an agent's events, in order and at least once.
type Subscriber struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Events are patterns for [MatchEvent]. None means every event.
	Events []string `json:"events,omitempty"`
}

// Hook is called by /NAME in a user's message, before the model is asked.
type Hook struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
}

// Skill is instructions that the user loads with /NAME, or the model by its description.
type Skill struct {
	Name         string `json:"name"`
	Description  string `json:"description,omitempty"`
	Instructions string `json:"instructions"`
}

// Policy rules on each tool call of every agent that its plugin is attached to,
// and of their subagents. It is read-only, and if it fails the call is denied.
type Policy struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
}

// Setting is a value that the user gives the plugin. The plugin reads it with
// Extism's config_get, and the host supplies the default.
type Setting struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Default     string `json:"default,omitempty"`
	Required    bool   `json:"required,omitempty"`
}

// Permissions are what a plugin asks for. Asking grants nothing.
type Permissions struct {
	Net     []NetPermission    `json:"net,omitempty"`
	Files   []FilePermission   `json:"files,omitempty"`
	Secrets []SecretPermission `json:"secrets,omitempty"`
	// Payloads asks that the plugin's subscribers and policies see the messages,
	// inputs and outputs that belong to other plugins.
	Payloads *PayloadPermission `json:"payloads,omitempty"`
	// Browser and Sandbox ask for what the plugin's scripts use.
	Browser *BrowserPermission `json:"browser,omitempty"`
	Sandbox *SandboxPermission `json:"sandbox,omitempty"`
}

// NetPermission asks for HTTP access.
type NetPermission struct {
	// Rule is "[METHOD,... ]HOST[:PORT][/PATH]", as in foundry.toml.
	Rule   string `json:"rule"`
	Reason string `json:"reason,omitempty"`
}

// FilePermission asks for a folder of the user's choice at Path in the guest.
type FilePermission struct {
	Path   string `json:"path"`
	Write  bool   `json:"write,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// SecretPermission asks for a secret. The plugin reads a placeholder with
// config_get, and the host puts the value into requests to Hosts.
type SecretPermission struct {
	Name  string   `json:"name"`
	Hosts []string `json:"hosts,omitempty"`
	// Raw asks for the value itself, for a plugin that must sign with it.
	Raw    bool   `json:"raw,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// PayloadPermission gives the reason for [Permissions.Payloads].
type PayloadPermission struct {
	Reason string `json:"reason,omitempty"`
}
