package run

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"foundry/host/internal/event"
	"foundry/host/internal/loop"
	"foundry/sdk/api"
)

type policy = part[api.Policy]

// policies returns those of the runs above, and then this agent's own.
func (w *worker) policies() []policy {
	all := slices.Clone(w.tree.policies)
	for _, p := range w.agent.policies {
		if !slices.ContainsFunc(all, func(q policy) bool { return q.plugin.ID == p.plugin.ID && q.spec.Name == p.spec.Name }) {
			all = append(all, p)
		}
	}
	return all
}

// consultPolicies returns the strictest ruling on a call. A policy that fails denies it.
func (w *worker) consultPolicies(ctx context.Context, tool Tool, call loop.Call) api.Ruling {
	strictest := api.Ruling{Decision: api.Allow}
	for _, p := range w.policies() {
		ruling, err := w.consult(ctx, p, tool, call)
		switch {
		case err != nil:
			w.journal.note(event.New(event.PolicyFailed, event.Failure{Plugin: p.plugin.Name, Name: p.spec.Name, Error: cut(err.Error(), maxEventBytes), Stack: StackOf(err)}))
			return api.Ruling{Decision: api.Deny, Reason: fmt.Sprintf("The policy %s failed, so the call was denied and did not run.", p.name)}
		case ruling.Decision == api.Deny:
			ruling.Reason = fmt.Sprintf("The policy %s denied the call, so it did not run. %s", p.name, cut(ruling.Reason, maxEventBytes))
			return ruling
		case ruling.Decision == api.Ask && strictest.Decision == api.Allow:
			strictest = api.Ruling{Decision: api.Ask, Reason: fmt.Sprintf("The policy %s asks: %s", p.name, cut(cmp.Or(ruling.Reason, "may this call run?"), 1000))}
		}
	}
	return strictest
}

func (w *worker) consult(ctx context.Context, p policy, tool Tool, call loop.Call) (ruling api.Ruling, err error) {
	subject := api.PolicyCall{Tool: tool.Name, Plugin: tool.Plugin.Name, ReadOnly: tool.Spec.ReadOnly}
	if p.plugin.ID == tool.Plugin.ID || p.plugin.SeesPayloads || (tool.Plugin == builtins || tool.Plugin.Keep != nil) && p.plugin == w.agent.Home {
		subject.Input = call.Input
	}
	request := api.Call{Kind: api.KindPolicy, Name: p.spec.Name, Input: event.Marshal(subject)}
	output, err := w.invoke(ctx, request, &callHost{plugin: p.plugin, callID: call.ID, readOnly: true})
	if err != nil {
		return ruling, err
	}
	if json.Unmarshal(output, &ruling) != nil || !slices.Contains([]api.Decision{api.Allow, api.Deny, api.Ask}, ruling.Decision) {
		return ruling, fmt.Errorf(`its output is not {"decision": "allow"}, "deny" or "ask"`)
	}
	return ruling, nil
}
