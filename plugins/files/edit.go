package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

const (
	maxEditedFile = 8 << 20
	maxPlaces     = 10
)

type editInput struct {
	Path string `json:"path" jsonschema:"the file, relative to the working folder"`
	Old  string `json:"old" jsonschema:"the exact text to replace, without line numbers; it must occur once"`
	New  string `json:"new" jsonschema:"the text to put in its place; empty to delete it"`
	All  bool   `json:"all,omitempty" jsonschema:"replace every occurrence"`
}

func edit(_ context.Context, in editInput) (string, error) {
	switch in.Old {
	case "":
		return "", errors.New("old is empty; to create a file or replace all of it, use write")
	case in.New:
		return "", errors.New("old and new are the same, so there is nothing to change")
	}
	rel, text, err := loadForEdit(in.Path)
	if err != nil {
		return "", err
	}
	old, replacement := in.Old, in.New
	// The read tool hides carriage returns, so the model cannot know to write them.
	if crlf := strings.Count(text, "\r\n"); crlf > 0 &&
		(crlf == strings.Count(text, "\n") || !strings.Contains(text, old)) {
		old, replacement = toCRLF(old), toCRLF(replacement)
	}

	lines := linesOf(text, old)
	switch {
	case len(lines) == 0:
		return "", fmt.Errorf("old does not occur in %s; %s", rel, explainMiss(text, old))
	case len(lines) > 1 && !in.All:
		return "", fmt.Errorf("old occurs more than once in %s, at lines %s; add the lines around the one you mean, or set all", rel, strings.Join(lines, ", "))
	}
	if err := save(rel, strings.ReplaceAll(text, old, replacement)); err != nil {
		return "", err
	}
	if in.All {
		return fmt.Sprintf("Replaced %s in %s.", plural(strings.Count(text, old), "occurrence"), rel), nil
	}
	return fmt.Sprintf("Edited %s at line %s.", rel, lines[0]), nil
}

func loadForEdit(name string) (rel, text string, err error) {
	rel, info, err := locateFile(name)
	if err != nil {
		return "", "", err
	}
	if info.Size() > maxEditedFile {
		return "", "", fmt.Errorf("%s is too large to edit: the limit is %s", rel, formatSize(maxEditedFile))
	}
	data, err := os.ReadFile(onDisk(rel))
	if err != nil {
		return "", "", readError(rel, err)
	}
	if isBinary(data) {
		return "", "", fmt.Errorf("%s is a binary file, not UTF-8 text", rel)
	}
	return rel, string(data), nil
}

func toCRLF(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\n", "\r\n")
}

// linesOf returns the lines on which the first occurrences of part begin.
// Overlapping ones count, since each is a place that the model may have meant.
func linesOf(text, part string) (lines []string) {
	for from := 0; ; from++ {
		at := strings.Index(text[from:], part)
		if at < 0 {
			return lines
		}
		if len(lines) == maxPlaces {
			return append(lines, "…")
		}
		from += at
		lines = append(lines, strconv.Itoa(1+strings.Count(text[:from], "\n")))
	}
}

// explainMiss finds where old comes closest to the text, and says what differs.
func explainMiss(text, old string) string {
	have, want := squeezeLines(text), squeezeLines(strings.TrimSpace(old))
	best, agreeing := 0, 0
	for start := range have {
		n := 0
		for n < len(want) && start+n < len(have) && want[0] != "" && agrees(have[start+n], want, n) {
			n++
		}
		if n > agreeing {
			best, agreeing = start, n
		}
		if n == len(want) {
			return fmt.Sprintf("the text at line %d differs from it only in white space, so read that and copy it exactly", start+1)
		}
	}
	if agreeing > 0 {
		return fmt.Sprintf("its start is at line %d, but line %d differs, so read the file again from there", best+1, best+agreeing+1)
	}
	if number, _, tabbed := strings.Cut(old, "\t"); tabbed && number != "" && strings.Trim(number, "0123456789") == "" {
		return "leave out the line numbers that read shows"
	}
	return "read the file again, and copy the text exactly"
}

// agrees compares a line with the nth of want, which may begin and end mid-line.
func agrees(line string, want []string, n int) bool {
	switch {
	case len(want) == 1:
		return strings.Contains(line, want[0])
	case n == 0:
		return strings.HasSuffix(line, want[0])
	case n == len(want)-1:
		return strings.HasPrefix(line, want[n])
	}
	return line == want[n]
}

// squeezeLines returns the lines of text without their white space.
func squeezeLines(text string) []string {
	return strings.Split(string(slices.DeleteFunc([]byte(text), func(c byte) bool { return c == ' ' || c == '\t' || c == '\r' })), "\n")
}
