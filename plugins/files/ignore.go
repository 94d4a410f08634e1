package main

import (
	"os"
	"slices"
	"strings"
)

// ignoreRule is one line of a .gitignore.
type ignoreRule struct {
	pattern pattern
	// base is how deep the rule's own folder is.
	base        int
	negated     bool
	foldersOnly bool
}

// ignoreRules are in rising order of precedence.
type ignoreRules []ignoreRule

// with adds the rules of a file, if it can be read, for a folder at depth base.
func (rules ignoreRules) with(file string, base int) ignoreRules {
	if info, err := os.Stat(onDisk(file)); err != nil || !info.Mode().IsRegular() || info.Size() > maxSearchedFile {
		return rules
	}
	data, err := os.ReadFile(onDisk(file))
	if err != nil {
		return rules
	}
	rules = slices.Clip(rules)
	for raw := range strings.Lines(strings.TrimPrefix(string(data), "\ufeff")) {
		line := strings.TrimRight(raw, " \r\n")
		if strings.HasPrefix(raw[len(line):], " ") && strings.HasSuffix(line, `\`) {
			line += " "
		}
		if strings.HasPrefix(line, "#") {
			continue
		}
		rule := ignoreRule{base: base}
		line, rule.negated = strings.CutPrefix(line, "!")
		line, rule.foldersOnly = strings.CutSuffix(line, "/")
		if line != "" {
			rule.pattern = parsePattern(line)
			rules = append(rules, rule)
		}
	}
	return rules
}

func (rules ignoreRules) ignores(names []string, folder bool) bool {
	for _, rule := range slices.Backward(rules) {
		if (folder || !rule.foldersOnly) && rule.pattern.matches(names[rule.base:]) {
			return !rule.negated
		}
	}
	return false
}

// above returns the rules that apply to a path of this many names.
func (rules ignoreRules) above(depth int) ignoreRules {
	return slices.DeleteFunc(slices.Clone(rules), func(rule ignoreRule) bool { return rule.base >= depth })
}
