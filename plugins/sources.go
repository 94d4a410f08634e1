//go:build !wasm

// Package plugins holds the sources of the first-party plugins, so that the foundry
// command can build one on first use. Its layout is not an API.
package plugins

import "embed"

// Sources has a folder for each plugin, and the go.mod and go.sum that build them alone.
//
//go:embed */*.go go.mod.txt go.sum.txt
var Sources embed.FS
