package build

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// OutputMark stands for the module's path in a build command.
const OutputMark = "{out}"

// custom is the language of a source that has a command of its own.
func custom(src Source) *language {
	return &language{
		name: "command",
		find: func(dir string) (string, error) {
			program := src.Command[0]
			if filepath.Base(program) == program {
				return onPath(program, program, "install it, or correct build in foundry.toml")
			}
			path, err := onPath(resolve(dir, program), "", "")
			if err != nil {
				return "", &MissingError{resolve(dir, program) + ", which is not a program", "make it executable, or correct build in foundry.toml"}
			}
			return path, nil
		},
		probe:    func(_ context.Context, j *job) (string, error) { return j.program, nil },
		inputs:   func(context.Context, string) ([]string, error) { return commandInputs(src) },
		runsFrom: func(dir string) []string { return append(rustTargetDirs(dir), above(dir, "node_modules")...) },
		build: func(ctx context.Context, j *job) error {
			var args []string
			for _, arg := range src.Command[1:] {
				args = append(args, strings.ReplaceAll(arg, OutputMark, j.out))
			}
			return j.show(ctx, j.program, args...)
		},
	}
}

// commandInputs are the files that the command names and, unless the config lists the
// rest, all in the folder that does not look made by a build.
func commandInputs(src Source) (paths []string, err error) {
	for _, arg := range src.Command {
		if info, err := os.Stat(resolve(src.Dir, arg)); err == nil && info.Mode().IsRegular() {
			paths = append(paths, resolve(src.Dir, arg))
		}
	}
	if len(src.Inputs) > 0 {
		return paths, nil
	}
	made := withExtension(".o", ".a", ".d", ".log", ".out", ".pyc")
	inside, err := survey{takes: func(name string) bool { return !made(name) }}.from(src.Dir)
	return slices.Concat(paths, inside), err
}
