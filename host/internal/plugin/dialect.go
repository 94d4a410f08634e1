package plugin

import (
	"encoding/json"
	"errors"
	"fmt"

	"foundry/host/internal/event"
	"foundry/sdk/api"
)

// dialect is an interface that a module may speak, put into Foundry's own terms.
type dialect interface {
	name() string
	// describe returns the export that lists the module's parts, its input, and
	// whether it may read settings.
	describe() (export string, input []byte, showSettings bool)
	manifest(output []byte) (api.Manifest, error)
	callExport() string
	encode(call api.Call) []byte
	decode(output []byte) (json.RawMessage, error)
}

var dialects = []dialect{native{}, servlet{}, hyper{}}

const (
	exportManifest = "foundry_manifest"
	exportCall     = "foundry_call"
)

// FormatNative is the [Module.Format] of a plugin made for Foundry.
const FormatNative = "foundry"

// native is Foundry's own ABI.
type native struct{}

func (native) name() string                     { return FormatNative }
func (native) describe() (string, []byte, bool) { return exportManifest, nil, false }
func (native) callExport() string               { return exportCall }
func (native) encode(call api.Call) []byte      { return event.Marshal(call) }

func (native) manifest(output []byte) (api.Manifest, error) {
	// A newer ABI may have changed the rest, so its number is read first.
	var version struct {
		ABI int `json:"abi"`
	}
	var m api.Manifest
	err := json.Unmarshal(output, &version)
	switch {
	case err == nil && version.ABI > api.ABI:
		return m, fmt.Errorf("it needs plugin ABI %d and this Foundry has ABI %d; upgrade Foundry, or build the plugin with an older SDK", version.ABI, api.ABI)
	case err == nil && version.ABI < 1:
		return m, fmt.Errorf(`its manifest does not give its ABI; add "abi": %d`, api.ABI)
	case err == nil:
		err = json.Unmarshal(output, &m)
	}
	if err != nil {
		return m, fmt.Errorf("its manifest cannot be read (%w); make it the JSON object that docs/abi.md describes", err)
	}
	if err := checkManifest(m); err != nil {
		return m, fmt.Errorf("its manifest is wrong: %w", err)
	}
	return m, nil
}

func (native) decode(output []byte) (json.RawMessage, error) {
	var reply api.Reply
	if len(output) == 0 {
		return nil, nil
	}
	if err := json.Unmarshal(output, &reply); err != nil {
		return nil, fmt.Errorf(`the plugin's reply is neither {"output": ...} nor {"error": {"message": "..."}}: %w`, err)
	}
	switch {
	case reply.Error == nil:
		return reply.Output, nil
	case reply.Error.Message == "":
		return nil, errors.New("the plugin returned an error with no message")
	default:
		return nil, errors.New(reply.Error.Message)
	}
}
