package sdktest

import (
	"slices"

	"foundry/sdk"
	"foundry/sdk/api"
)

// Hook calls a hook as the message "/NAME ARGUMENTS" would.
func (h *Host) Hook(name, arguments string) (sdk.HookResult, error) {
	defer h.tend()
	return dispatch[sdk.HookResult](h, api.KindHook, name, sdk.HookRequest{Message: "/" + name + " " + arguments, Arguments: arguments}, false)
}

// Rule asks a policy about a call of a tool, whose input is given like that of
// [Host.Call]. The tool need not be the plugin's own.
func (h *Host) Rule(policy, tool string, input any) (sdk.Ruling, error) {
	arguments, err := toJSON(input)
	if err != nil {
		return sdk.Ruling{}, err
	}
	readOnly := slices.ContainsFunc(h.plugin.Manifest.Tools, func(t api.Tool) bool { return t.Name == tool && t.ReadOnly })
	return dispatch[sdk.Ruling](h, api.KindPolicy, policy, sdk.PolicyCall{Tool: tool, ReadOnly: readOnly, Input: arguments}, true)
}
