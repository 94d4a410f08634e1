package sdk

import (
	"context"
	"fmt"

	"foundry/sdk/api"
)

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
