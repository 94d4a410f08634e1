package api

import "encoding/json"

// OpScript runs the [Script] in Data, and its output is the script's value.
const OpScript Op = "script"

// Script is JavaScript that the host runs with the browser and the sandbox that the
// plugin has asked for and been granted.
type Script struct {
	Source string `json:"source"`
	// Args is the script's variable args.
	Args json.RawMessage `json:"args,omitempty"`
}

// BrowserPermission asks to drive a browser, under the plugin's net and secret grants.
type BrowserPermission struct {
	// Evaluate also asks to run JavaScript inside pages.
	Evaluate bool   `json:"evaluate,omitempty"`
	Reason   string `json:"reason,omitempty"`
}

// SandboxPermission asks to run commands in a sandbox, under the plugin's net grants.
type SandboxPermission struct {
	Reason string `json:"reason,omitempty"`
}
