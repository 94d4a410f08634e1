package main

import (
	"context"
	"fmt"
	"io/fs"
	"strings"
)

const maxListed = 500

type listInput struct {
	Path   string `json:"path,omitempty" jsonschema:"the folder; the working folder by default"`
	Glob   string `json:"glob,omitempty" jsonschema:"list only names that match, at any depth, such as *.go or src/**/*.{js,ts}"`
	Depth  uint   `json:"depth,omitempty" jsonschema:"how many levels to show; 1 by default, or all with a glob"`
	Offset uint   `json:"offset,omitempty" jsonschema:"how many entries to skip"`
}

func list(_ context.Context, in listInput) (string, error) {
	rel, info, err := locate(in.Path)
	if err != nil {
		return "", err
	}
	if !info.IsDir() {
		return describe(entry{DirEntry: fs.FileInfoToDirEntry(info), path: rel}), nil
	}
	only, err := parseFilter(in.Glob)
	if err != nil {
		return "", err
	}

	var out strings.Builder
	var seen uint
	w := walker{maxDepth: int(min(in.Depth, 1000))}
	if in.Depth == 0 && in.Glob == "" {
		w.maxDepth = 1
	}
	w.visit = func(e entry) bool {
		if !only.passes(e) {
			return true
		}
		if seen >= in.Offset {
			if seen-in.Offset == maxListed || out.Len() > maxOutput {
				fmt.Fprintf(&out, "[There are more entries. Continue with offset=%d.]\n", seen)
				return false
			}
			out.WriteString(describe(e) + "\n")
		}
		seen++
		return true
	}
	if err := w.walk(rel); err != nil {
		return "", err
	}
	switch {
	case out.Len() > 0:
	case seen > 0:
		fmt.Fprintf(&out, "The offset is past the last entry, which is number %d.\n", seen)
	case in.Glob != "":
		fmt.Fprintf(&out, "Nothing in %s matches %s.\n", rel, in.Glob)
	default:
		fmt.Fprintf(&out, "%s is empty.\n", rel)
	}
	return strings.TrimSuffix(out.String()+w.notes(), "\n"), nil
}

func describe(e entry) string {
	name, details := e.path, []string{}
	if e.IsDir() {
		name += "/"
	} else if e.Type()&fs.ModeSymlink != 0 {
		details = append(details, "link")
	} else if info, err := e.Info(); err == nil {
		details = append(details, formatSize(info.Size()))
	}
	if e.ignored {
		details = append(details, "ignored")
	}
	if len(details) == 0 {
		return name
	}
	return name + " (" + strings.Join(details, ", ") + ")"
}
