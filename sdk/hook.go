package sdk

import (
	"context"
	"fmt"

	"foundry/sdk/api"
)

// Hook is called by /NAME in a user's message, before the model is asked.
type Hook struct {
	Name        string
	Description string
	// Handle may rewrite the message or answer it. Its error fails the run.
	Handle func(ctx context.Context, req HookRequest) (HookResult, error)
}

// HookRequest holds the whole Message, and the Arguments that follow /NAME in it.
type HookRequest = api.HookRequest

// HookResult holds a Message to send in place of the user's, or an Answer that
// ends the run. With neither, the message goes on as it is.
type HookResult = api.HookResult

func (h Hook) addTo(r *registry) {
	if h.Handle == nil {
		panic(fmt.Sprintf("sdk: hook %q has no Handle function", h.Name))
	}
	spec := api.Hook{Name: h.Name, Description: h.Description}
	if r.claim("hook or skill", h.Name, spec, funcID(h.Handle)) {
		r.Manifest.Hooks = append(r.Manifest.Hooks, spec)
		handle(r, api.KindHook, h.Name, h.Handle)
	}
}

// Skill is instructions that are loaded on demand: by the user with /NAME, or by
// the model, which goes by the description. They survive compaction.
type Skill struct {
	Name         string
	Description  string
	Instructions string
}

func (s Skill) addTo(r *registry) {
	if s.Instructions == "" {
		panic(fmt.Sprintf("sdk: skill %q has no Instructions", s.Name))
	}
	if r.claim("hook or skill", s.Name, s) {
		r.Manifest.Skills = append(r.Manifest.Skills, api.Skill(s))
	}
}

// Policy rules on each tool call before it runs, for every agent that the plugin
// is attached to and for their subagents. It is read-only, as with [ReadOnly].
type Policy struct {
	Name        string
	Description string
	// Check returns [Allow], [Deny] or [Ask]. If it fails, the call is denied.
	Check func(ctx context.Context, call PolicyCall) (Ruling, error)
}

// PolicyCall is a tool call that is about to run. Its Input is nil for another
// plugin's tool, unless [Payloads] is granted.
type PolicyCall = api.PolicyCall

// Ruling is what a [Policy] says to a call.
type Ruling = api.Ruling

// Allow lets a call go on. It waives no approval that the tool itself needs.
func Allow() Ruling { return Ruling{Decision: api.Allow} }

// Deny refuses a call, and tells the model why.
func Deny(reason string) Ruling { return Ruling{Decision: api.Deny, Reason: reason} }

// Ask sends a call for approval, and tells the approver why.
func Ask(reason string) Ruling { return Ruling{Decision: api.Ask, Reason: reason} }

func (p Policy) addTo(r *registry) {
	if p.Check == nil {
		panic(fmt.Sprintf("sdk: policy %q has no Check function", p.Name))
	}
	spec := api.Policy{Name: p.Name, Description: p.Description}
	if r.claim("policy", p.Name, spec, funcID(p.Check)) {
		r.Manifest.Policies = append(r.Manifest.Policies, spec)
		handle(r, api.KindPolicy, p.Name, p.Check)
	}
}
