package main

import (
	"fmt"
	"path"
	"strings"
)

// pattern is a glob, split at its slashes. "**" stands for any number of folders.
type pattern []string

// parsePattern reads a glob as .gitignore does: one without a slash matches a
// name at any depth, and one with a slash matches the whole path.
func parsePattern(text string) pattern {
	if !strings.Contains(text, "/") {
		text = "**/" + text
	}
	if strings.HasSuffix(text, "/**") {
		text += "/*" // everything inside, but not the folder itself
	}
	return strings.Split(strings.ReplaceAll(strings.TrimPrefix(text, "/"), "[!", "[^"), "/")
}

// matches needs to go back only to the latest "**", so it is never exponential.
func (p pattern) matches(names []string) bool {
	if last := p[len(p)-1]; last != "**" && !matchName(last, names[len(names)-1]) {
		return false
	}
	star, resume, i := -1, 0, 0
	for n := 0; n < len(names); {
		switch {
		case i < len(p) && p[i] == "**":
			star, resume = i, n
			i++
		case i < len(p) && matchName(p[i], names[n]):
			i++
			n++
		case star >= 0:
			resume++
			i, n = star+1, resume
		default:
			return false
		}
	}
	for i < len(p) && p[i] == "**" {
		i++
	}
	return i == len(p)
}

func matchName(glob, name string) bool {
	ok, _ := path.Match(glob, name) // a malformed glob matches nothing, as in Git
	return ok
}

// filter is a tool's glob, with a pattern for each choice in its braces. The
// empty filter passes everything.
type filter []pattern

const maxChoices = 64

func parseFilter(glob string) (filter, error) {
	if glob == "" {
		return nil, nil
	}
	var f filter
	for pending := []string{strings.TrimPrefix(glob, "./")}; len(pending) > 0; pending = pending[1:] {
		text := pending[0]
		end := strings.IndexByte(text, '}')
		if start := strings.LastIndexByte(text[:max(end, 0)], '{'); start >= 0 {
			for choice := range strings.SplitSeq(text[start+1:end], ",") {
				pending = append(pending, text[:start]+choice+text[end+1:])
			}
		} else if _, err := path.Match(text, ""); err != nil {
			return nil, fmt.Errorf("the glob %q is malformed; write one like *.go or src/**/*.{js,ts}", glob)
		} else {
			f = append(f, parsePattern(text))
		}
		if len(f)+len(pending)-1 > maxChoices {
			return nil, fmt.Errorf("the glob %q has more than %d choices", glob, maxChoices)
		}
	}
	return f, nil
}

// passes tries the path from the root, and from where the walk began, since a
// model may mean either.
func (f filter) passes(e entry) bool {
	for _, p := range f {
		if p.matches(e.names) || p.matches(e.names[len(e.names)-e.depth:]) {
			return true
		}
	}
	return len(f) == 0
}
