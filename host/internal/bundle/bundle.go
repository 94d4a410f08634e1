// Package bundle gives out what the binary carries so that it needs no checkout: the
// SDKs with their project templates, the first-party plugins, and the JSON Schemas.
package bundle

import (
	"io/fs"
	"path"
	"strings"

	"foundry/sdk"
)

// Files maps slash-separated paths to their content.
type Files = map[string][]byte

// Schemas names the JSON Schemas.
var Schemas = []string{"abi", "config"}

// Schema returns one of [Schemas].
func Schema(name string) ([]byte, error) { return sdk.Sources.ReadFile("schemas/" + name + ".json") }

// gather copies the files below a folder that keep accepts, by their paths within it.
func gather(into Files, to string, from fs.FS, dir string, keep func(name string) bool) {
	// An embedded file cannot fail to be read.
	_ = fs.WalkDir(from, dir, func(name string, entry fs.DirEntry, err error) error {
		if within := strings.TrimPrefix(name, dir+"/"); err == nil && !entry.IsDir() && keep(within) {
			into[path.Join(to, within)], _ = fs.ReadFile(from, name)
		}
		return err
	})
}

func isGoSource(name string) bool {
	return path.Ext(name) == ".go" && !strings.HasSuffix(name, "_test.go") && name != "sources.go"
}
