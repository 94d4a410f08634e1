package sdktest

import (
	"fmt"
	"slices"

	"foundry/internal/rules"
	"foundry/sdk"
	"foundry/sdk/api"
)

// Assemble returns what an agent would use for the host's run: its defaults,
// after its Assemble function, if it has one. It does not limit the plugin's own
// tools in [Host.Call], but its choice of guidance holds for the conversation from then on.
func (h *Host) Assemble(agent string) (sdk.Assembly, error) {
	manifest := h.plugin.Manifest
	i := slices.IndexFunc(manifest.Agents, func(a api.Agent) bool { return a.Name == agent })
	if i < 0 {
		return sdk.Assembly{}, fmt.Errorf("the plugin has no agent named %q", agent)
	}
	offered := defaults(manifest, manifest.Agents[i])
	chosen := offered
	if manifest.Agents[i].Assemble {
		as := *h
		as.Run.Agent = agent
		var err error
		if chosen, err = dispatch[api.Assembly](&as, api.KindAssemble, agent, offered, true); err != nil {
			return sdk.Assembly{}, err
		}
	}
	for _, lists := range [][2][]string{{chosen.Tools, offered.Tools}, {chosen.ContextProviders, offered.ContextProviders}, {chosen.Guidance, offered.Guidance}} {
		for _, name := range lists[0] {
			if !slices.Contains(lists[1], name) {
				return sdk.Assembly{}, fmt.Errorf("agent %q added %q, but Assemble may only leave names out", agent, name)
			}
		}
	}
	if agent == h.Run.Agent {
		h.shelf.Lock()
		h.shelf.parts[h.Run.ConversationID] = chosen.Guidance
		h.shelf.Unlock()
	}
	return sdk.Assembly{
		Guidance:         chosen.Guidance,
		Context:          sdk.RunOf(h.Context()).Context,
		Prompt:           chosen.Prompt,
		Model:            chosen.Model,
		Tools:            chosen.Tools,
		ContextProviders: chosen.ContextProviders,
	}, nil
}

// defaults gives an agent the parts that it lists, and those that no agent does.
func defaults(manifest api.Manifest, agent api.Agent) api.Assembly {
	var listedTools, listedProviders []string
	for _, a := range manifest.Agents {
		listedTools = append(listedTools, a.Tools...)
		listedProviders = append(listedProviders, a.ContextProviders...)
	}
	assembly := api.Assembly{Prompt: agent.Prompt, Model: agent.Model}
	for _, tool := range manifest.Tools {
		if slices.Contains(agent.Tools, tool.Name) || !slices.Contains(listedTools, tool.Name) {
			assembly.Tools = append(assembly.Tools, tool.Name)
		}
	}
	if agent.Guidance != nil {
		assembly.Guidance = rules.Parts(agent.Guidance)
		for _, tool := range rules.Tools(agent.Guidance) {
			assembly.Tools = append(assembly.Tools, tool.Name)
		}
	}
	assembly.Tools = append(assembly.Tools, agent.Subagents...)
	for _, provider := range manifest.ContextProviders {
		if slices.Contains(agent.ContextProviders, provider.Name) || !slices.Contains(listedProviders, provider.Name) {
			assembly.ContextProviders = append(assembly.ContextProviders, provider.Name)
		}
	}
	return assembly
}
