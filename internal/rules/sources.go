//go:build !wasm

package rules

import "embed"

// Sources holds this package, for the copy of the SDK that a new project gets.
//
//go:embed *.go
var Sources embed.FS
