package sdktest

import (
	"encoding/json"

	"foundry/sdk/api"
	"foundry/sdk/internal/codec"
)

// runScript stands in for the interpreter, which only the real host has.
func (s *session) runScript(data json.RawMessage) (any, *api.Error) {
	h := &s.host
	var script api.Script
	_ = json.Unmarshal(data, &script) // the SDK has just encoded it
	switch asked := h.plugin.Manifest.Permissions; {
	case asked.Browser == nil && asked.Sandbox == nil:
		return nil, fail(api.CodeDenied, "the plugin runs a script, but passes neither sdk.Browser nor sdk.Sandbox to sdk.Register")
	case s.readOnly:
		return nil, fail(api.CodeDenied, "a read-only call cannot run a script")
	case h.Script == nil:
		return nil, fail(api.CodeDenied, "scripts are not granted; set the host's Script")
	}
	value, err := h.Script(script.Source, script.Args)
	if err == nil {
		data, err = codec.Marshal(value)
	}
	if err != nil {
		return nil, fail(api.CodeFailed, "%v", err)
	}
	return data, nil
}
