//go:build !wasm

package sdk

import "embed"

// Sources holds the SDKs, their project templates and the JSON Schemas, so that the
// foundry command can write a project far from this repository. No plugin carries it,
// and its layout is not part of the API.
//
//go:embed *.go */*.go internal */template schemas
//go:embed c/foundry.h rust/Cargo.toml rust/src assemblyscript/asconfig.json assemblyscript/assembly
var Sources embed.FS
