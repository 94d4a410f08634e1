package config

import (
	"slices"
	"strings"

	"foundry/host/internal/build"
)

// FirstParty begins the source of a plugin that comes with Foundry, as in "foundry:files".
const FirstParty = "foundry:"

func (f *File) checkBuild(name string, p Plugin) error {
	at := func(key string) []string { return []string{"plugins", name, key} }
	marked := slices.ContainsFunc(p.Build, func(arg string) bool { return strings.Contains(arg, build.OutputMark) })
	switch {
	case len(p.Build) > 0 && (!marked || len(p.Build) == 1):
		return f.Errorf(at("build"), `build is a program and its arguments, with %s where the module is to be written, as in ["make", "OUT=%[1]s"]`, build.OutputMark)
	case slices.ContainsFunc(p.Inputs, func(path string) bool { return path == "" || strings.Contains(path, "*") }):
		return f.Errorf(at("inputs"), `inputs lists files and folders, with no wildcards, as in ["src", "Makefile"]`)
	}
	return nil
}
