package api

import "encoding/json"

// Op names what a [HostCall] asks of the host.
type Op string

// The operations, each with the fields that it reads and its output.
const (
	OpEmit        Op = "emit"         // Type, Data; no output
	OpStateGet    Op = "state.get"    // Scope, Key; an [Entry], with version 0 if there is none
	OpStateSet    Op = "state.set"    // Scope, Key, Value, IfVersion; an [Entry] without its value
	OpStateDelete Op = "state.delete" // Scope, Key, IfVersion; no output
	OpStateList   Op = "state.list"   // Scope, Prefix, After; an [EntryPage]
	OpHTTP        Op = "http"         // Request; an [HTTPResponse]
)

// HostCall is the input of the import "call" in foundry:host/v1, which answers
// with a [Reply].
type HostCall struct {
	Op Op `json:"op"`

	// Type is a dotted name, which the host puts behind "plugin.NAME.".
	Type string          `json:"type,omitempty"`
	Data json.RawMessage `json:"data,omitempty"`

	Scope Scope           `json:"scope,omitempty"`
	Key   string          `json:"key,omitempty"`
	Value json.RawMessage `json:"value,omitempty"`
	// IfVersion makes a write fail with [CodeConflict] unless the key is at this
	// version. Zero means that the key must not exist.
	IfVersion *int64 `json:"ifVersion,omitempty"`
	Prefix    string `json:"prefix,omitempty"`
	After     string `json:"after,omitempty"`

	Request *HTTPRequest `json:"request,omitempty"`
}

// Scope says how widely key-value state is shared. No scope is shared between plugins.
type Scope string

// The scopes of state.
const (
	ScopeConversation Scope = "conversation"
	ScopeInstance     Scope = "instance"
	ScopePlugin       Scope = "plugin"
)

// Entry is one key of state. A key's version only grows, also across a delete.
type Entry struct {
	Key     string          `json:"key"`
	Value   json.RawMessage `json:"value,omitempty"`
	Version int64           `json:"version"`
}

// EntryPage is part of a listing, in the byte order of its keys.
type EntryPage struct {
	Entries []Entry `json:"entries"`
	// Next is the After of the following page, and empty on the last.
	Next string `json:"next,omitempty"`
}

// HTTPRequest is a request that the host makes for a plugin, under its grants.
type HTTPRequest struct {
	Method  string              `json:"method,omitempty"`
	URL     string              `json:"url"`
	Headers map[string][]string `json:"headers,omitempty"`
	Body    []byte              `json:"body,omitempty"`
	// TimeoutMS, unless zero, fails the request after so many milliseconds.
	TimeoutMS int64 `json:"timeoutMs,omitempty"`
	// ManualRedirects returns a redirect to the plugin instead of following it.
	ManualRedirects bool `json:"manualRedirects,omitempty"`
}

// HTTPResponse is the answer to an [HTTPRequest], whatever its status.
type HTTPResponse struct {
	Status int `json:"status"`
	// URL is where the response came from, after redirects.
	URL string `json:"url"`
	// Headers have canonical names, such as Content-Type.
	Headers map[string][]string `json:"headers,omitempty"`
	Body    []byte              `json:"body,omitempty"`
}
