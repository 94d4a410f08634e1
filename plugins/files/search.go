package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

const (
	defaultMatches = 100
	maxShownLine   = 240
	// A file that is named in the call may be larger than one that a walk finds.
	maxSearchedFile = 1 << 20
	maxNamedFile    = 32 << 20
)

type searchInput struct {
	Pattern    string `json:"pattern" jsonschema:"a regular expression (RE2), matched against each line"`
	Path       string `json:"path,omitempty" jsonschema:"the folder or file to search; the working folder by default"`
	Glob       string `json:"glob,omitempty" jsonschema:"search only files that match, such as *.go or src/**/*.{js,ts}"`
	IgnoreCase bool   `json:"ignore_case,omitempty"`
	Limit      uint   `json:"limit,omitempty" jsonschema:"the most lines to return; 100 by default"`
}

// searcher is one search in progress.
type searcher struct {
	walker
	matcher *matcher
	limit   uint
	maxSize int64

	buffer   []byte
	out      strings.Builder
	matches  uint
	searched int
	tooLarge int
	ignored  int
}

func search(_ context.Context, in searchInput) (string, error) {
	if in.Pattern == "" {
		return "", errors.New("the pattern is empty; to find files by name, use list with a glob")
	}
	m, err := newMatcher(in.Pattern, in.IgnoreCase)
	if err != nil {
		return "", err
	}
	only, err := parseFilter(in.Glob)
	if err != nil {
		return "", err
	}
	rel, info, err := locate(in.Path)
	if err != nil {
		return "", err
	}

	s := &searcher{matcher: m, limit: cmp.Or(in.Limit, defaultMatches), maxSize: maxSearchedFile}
	s.visit = func(e entry) bool {
		if e.ignored && e.Name() != ".git" {
			s.ignored++
		}
		return e.ignored || !e.Type().IsRegular() || !only.passes(e) || s.searchFile(e.path)
	}
	if info.Mode().IsRegular() {
		s.maxSize = maxNamedFile
		s.searchFile(rel)
	} else if err := s.walk(rel); err != nil {
		return "", err
	}

	if s.matches == 0 {
		fmt.Fprintf(&s.out, "No match in %s.\n", plural(s.searched, "text file"))
	}
	if s.matches == 0 && s.ignored > 0 {
		fmt.Fprintf(&s.out, "[Skipped %s that Git ignores. To search one, give it as the path.]\n", plural(s.ignored, "path"))
	}
	if s.tooLarge > 0 {
		fmt.Fprintf(&s.out, "[Skipped %s over %s.]\n", plural(s.tooLarge, "text file"), formatSize(s.maxSize))
	}
	return strings.TrimSuffix(s.out.String()+s.notes(), "\n"), nil
}

// searchFile adds a file's matches, and reports whether the search goes on.
func (s *searcher) searchFile(rel string) (more bool) {
	data, err := s.load(rel)
	if err != nil {
		s.unreadable++
	}
	passes := int64(1 + len(s.matcher.literals)/4)
	if !s.spend(costOfOpen+costOfByte*passes*int64(len(data)), rel) {
		return false
	}
	for number, line := range s.matcher.candidates(data) {
		if !s.spend(costOfRegexpStep*s.matcher.steps*int64(len(line)+1), rel) {
			return false
		}
		match := s.matcher.re.FindIndex(line)
		if match == nil {
			continue
		}
		if s.matches == s.limit || s.out.Len() > maxOutput {
			fmt.Fprintf(&s.out, "[Stopped after %s; more match. Narrow the pattern, path or glob.]\n", plural(int(s.matches), "line"))
			return false
		}
		s.matches++
		fmt.Fprintf(&s.out, "%s:%d: %s\n", rel, number, excerpt(line, match[0]))
	}
	return true
}

// load returns a file's text, which lasts until the next load. It returns none
// for a file that is binary or too large, of which it reads only the start.
func (s *searcher) load(rel string) ([]byte, error) {
	file, err := os.Open(onDisk(rel))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if size := int(min(info.Size(), s.maxSize)); size > len(s.buffer) {
		s.buffer = make([]byte, max(size, maxSearchedFile))
	}
	head := s.buffer[:min(info.Size(), sniffSize)]
	if _, err := io.ReadFull(file, head); err != nil || isBinary(head) {
		return nil, err
	}
	if info.Size() > s.maxSize {
		s.tooLarge++
		return nil, nil
	}
	data := s.buffer[:info.Size()]
	if _, err := io.ReadFull(file, data[len(head):]); err != nil {
		return nil, err
	}
	s.searched++
	return bytes.TrimPrefix(data, []byte("\ufeff")), nil
}

// excerpt shortens a long line to the part around a match.
func excerpt(line []byte, match int) string {
	if trimmed := bytes.TrimSpace(line); len(trimmed) <= maxShownLine {
		return string(trimmed)
	}
	start := runeStart(line, max(0, match-maxShownLine/4))
	end := runeStart(line, min(len(line), start+maxShownLine))
	text := string(line[start:end])
	if start > 0 {
		text = "…" + text
	}
	if end < len(line) {
		text += "…"
	}
	return text
}
