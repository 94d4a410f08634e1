package build

import (
	"path/filepath"
	"regexp"
	"slices"

	"github.com/BurntSushi/toml"
)

var goLine = regexp.MustCompile(`(?m)^go .*\n`)

// StandApart makes the files of a new project in dir a workspace of their own, if dir
// is inside one of Go or Cargo. Neither builds what the workspace around it does not list.
func StandApart(dir string, files map[string][]byte) {
	if module := files["go.mod"]; module != nil && slices.ContainsFunc(above(filepath.Dir(dir), "go.work"), exists) {
		files["go.work"] = slices.Concat(goLine.Find(module), []byte("\nuse .\n"))
	}
	if crate := files["Cargo.toml"]; crate != nil && slices.ContainsFunc(above(filepath.Dir(dir), "Cargo.toml"), isCargoWorkspace) {
		files["Cargo.toml"] = slices.Concat(crate, []byte("\n# To join the workspace around this folder, remove this table and list the crate there.\n[workspace]\n"))
	}
}

func isCargoWorkspace(file string) bool {
	meta, _ := toml.DecodeFile(file, &struct{}{}) // what cannot be read is none
	return meta.IsDefined("workspace")
}
