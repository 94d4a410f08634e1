package main

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

func TestSearch(t *testing.T) {
	h := mount(t, map[string]string{
		"a.go":        "package a\r\n\t// TODO: one\r\n// todo: two",
		"docs/b.md":   "\n\nFIXME and TODO\n",
		".git/config": "TODO",
		"image.bin":   "TODO\x00",
	})
	wantText(t, h, "search", `{"pattern": "TODO"}`, "a.go:2: // TODO: one", "docs/b.md:3: FIXME and TODO")
	wantText(t, h, "search", `{"pattern": "TODO", "glob": "*.go", "ignore_case": true}`, "a.go:2: // TODO: one", "a.go:3: // todo: two")
	wantText(t, h, "search", `{"pattern": "one$|^FIX"}`, "a.go:2: // TODO: one", "docs/b.md:3: FIXME and TODO")
	wantText(t, h, "search", `{"pattern": "TODO", "path": "docs/b.md"}`, "docs/b.md:3: FIXME and TODO")
	wantText(t, h, "search", `{"pattern": "TODO", "limit": 1}`, "a.go:2: // TODO: one", "[Stopped after 1 line; more match. Narrow the pattern, path or glob.]")
	wantText(t, h, "search", `{"pattern": "absent"}`, "No match in 2 text files.")
	wantError(t, h, "search", `{"pattern": "f("}`, "RE2")
	wantError(t, h, "search", `{"pattern": ""}`, "empty")
}

func TestSearchReadsAHugeFileOnlyByName(t *testing.T) {
	padding := strings.Repeat("x", maxSearchedFile)
	h := mount(t, map[string]string{"huge": padding + "TODO" + padding})
	wantText(t, h, "search", `{"pattern": "TODO"}`, "No match in 0 text files.", "[Skipped 1 text file over 1.0 MiB.]")
	wantText(t, h, "search", `{"pattern": "TODO", "path": "huge"}`, "huge:1: …"+padding[:60]+"TODO"+padding[:176]+"…")
}

func TestSearchSaysWhereItsBudgetRanOut(t *testing.T) {
	h := mount(t, map[string]string{"a": "TODO", "b": "TODO"})
	set(t, &walkBudget, 2*costOfOpen)
	wantText(t, h, "search", `{"pattern": "TODO"}`, "a:1: TODO", "[Stopped at b: this is too much for one call. Narrow it with path or glob.]")
}

func TestSearchFollowsGitignore(t *testing.T) {
	kept := []string{"build", "docs/top", "keep.log", "lib/a.tmp", "src/again.log", "vendor/ours/a", "x1"}
	ignored := []string{"#hash", "a.log", "docs/a/b/draft.md", "docs/draft.md", "gen/a/b", "lib/build/a", "local", "src/a.tmp", "src/b.log", "top", "vendor/theirs/a", "xa"}
	files := map[string]string{
		".gitignore":        "# comment\r\n*.log  \r\n!keep.log\nbuild/\n/top\ndocs/**/draft.md\nvendor/*\n!vendor/ours\ngen/**\nx[!0-9]\n\\#hash\n",
		"src/.gitignore":    "*.tmp\n!again.log\n",
		".git/info/exclude": "local\n",
	}
	var want []string
	for _, name := range kept {
		files[name] = "TODO"
		want = append(want, name+":1: TODO")
	}
	for _, name := range ignored {
		files[name] = "TODO"
	}
	h := mount(t, files)
	wantText(t, h, "search", `{"pattern": "TODO"}`, want...)
	wantText(t, h, "search", `{"pattern": "TODO", "path": "src"}`, "src/again.log:1: TODO")
	wantText(t, h, "search", `{"pattern": "TODO", "path": "gen/a"}`, "gen/a/b:1: TODO")
	wantText(t, h, "search", `{"pattern": "TODO", "path": "gen"}`, "No match in 0 text files.", "[Skipped 1 path that Git ignores. To search one, give it as the path.]")
}

func TestLiteralsAreFoundInCommonPatterns(t *testing.T) {
	for expr, want := range map[string][]string{
		`TODO|FIXME`:      {"TODO", "FIXME"},
		`^func \w+Error`:  {"func "},
		`(?i)\bWarning\b`: {"warning"},
		`a?\d+`:           nil,
		`TODO|\d`:         nil,
	} {
		if m, err := newMatcher(expr, false); err != nil || !slices.Equal(m.literals, want) {
			t.Errorf("%s gave %+v, %v; want the literals %q", expr, m, err, want)
		}
	}
}

func FuzzLiteralsNeverHideAMatch(f *testing.F) {
	const text = "Straße \u212aelvin\r\nTODO: Été\n\nfoo\xffbar todo\nFIXME"
	for _, expr := range []string{"TODO", "fixme|todo", "kelvin", "été", "o\ufffdb", "^$", "(ab)*o+", "(?i:t)ODO", `x{0}foo`, "e\nF"} {
		f.Add(expr, text, true)
		f.Add(expr, strings.ReplaceAll(text, "\u212a", "K"), true)
		f.Add(expr, text, false)
	}
	f.Fuzz(func(t *testing.T, expr, text string, ignoreCase bool) {
		m, err := newMatcher(expr, ignoreCase)
		if err != nil {
			return
		}
		var got, want []int
		for number, line := range m.candidates([]byte(text)) {
			if m.re.Match(line) {
				got = append(got, number)
			}
		}
		for i, line := range slices.Collect(bytes.Lines([]byte(text))) {
			if m.re.Match(bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))) {
				want = append(want, i+1)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q in %q matches lines %v, want %v", expr, text, got, want)
		}
	})
}
