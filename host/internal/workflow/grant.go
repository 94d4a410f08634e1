// Package workflow gives scripts a browser, a sandbox or an agent's other tools. It
// holds the tables of operations, the tools that run scripts against them, and the
// manager of what they start.
//
// It imports scripting and its drivers, run and grant, and no config or storage.
package workflow

import (
	"time"

	"foundry/host/internal/grant"
)

// Grant is what the scripts of one agent or one plugin may use. It does not change.
type Grant struct {
	// Holder tells the agent or plugin from all others. No two share a browser or a workspace.
	Holder string
	// Browser and Sandbox are nil unless they are granted.
	Browser *BrowserGrant
	Sandbox *SandboxGrant
	// Tools lets a script call the agent's other tools.
	Tools bool
	// Network is what both may reach, and the secrets that may be typed.
	Network *grant.Network
	// Remedy says how the user would grant more net rules, or more secrets as NAME@HOST.
	Remedy func(net, secrets []string) string

	// Direct marks a script that the user runs, which may choose any profile.
	Direct bool
	// Workspace, if set, names a folder that every conversation has in place of its own.
	Workspace string
	// Out, if set, is the folder for downloads, uploads and screenshots.
	Out string
}

// BrowserGrant says which browser to use, and how.
type BrowserGrant struct {
	// Path is the program. Remote is a CDP address, whose risk the user has accepted.
	Path, Remote string
	Proxy        string
	Args         []string
	// Profile is the name of a persistent profile, or "" for a fresh one.
	Profile          string
	Headed, Evaluate bool
}

// SandboxGrant says which sandbox to use. A zero field has the driver's default.
type SandboxGrant struct {
	Backend, Image string
	MemoryBytes    int64
	Processes      int
	Timeout        time.Duration
	// Read maps a path in the sandbox to a folder of the host.
	Read map[string]string
	Env  map[string]string
	// CacheDir is a private folder for what is slow to make.
	CacheDir string
}
