//go:build !wasm

package sdk

import "embed"

// Sources holds the SDKs, their project templates and the JSON Schemas, so that the
// foundry command can write a project far from this repository. No plugin carries it,
// and its layout is not part of the API.
//
//go:embed *.go */*.go internal */template schemas
var Sources embed.FS
