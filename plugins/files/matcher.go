package main

import (
	"bytes"
	"fmt"
	"iter"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// matcher finds matching lines. In a guest, package regexp is some hundred times
// slower than a search for bytes, so it is run only on lines that hold a literal
// which every match needs.
type matcher struct {
	re *regexp.Regexp
	// literals are in lower case if folded is set. With none, every line is tried.
	literals []string
	folded   bool
	// steps estimates the regexp's work for each byte.
	steps int64
}

func newMatcher(expr string, ignoreCase bool) (*matcher, error) {
	tree, err := syntax.Parse(expr, syntax.Perl)
	if err == nil && ignoreCase {
		expr = "(?i)" + expr
		tree, err = syntax.Parse(expr, syntax.Perl)
	}
	m := &matcher{}
	if err == nil {
		m.re, err = regexp.Compile(expr)
	}
	if err != nil {
		return nil, fmt.Errorf(`%w; the syntax is RE2, and a \ makes a character such as ( literal`, err)
	}
	tree = tree.Simplify()
	if m.literals = m.required(tree); m.folded {
		for i, literal := range m.literals {
			m.literals[i] = string(lowerASCII([]byte(literal)))
		}
	}
	program, err := syntax.Compile(tree)
	if err != nil {
		return nil, err
	}
	m.steps = 4 + int64(len(program.Inst))/4
	return m, nil
}

// required returns strings of which every match holds at least one, or nil.
func (m *matcher) required(re *syntax.Regexp) (literals []string) {
	switch re.Op {
	case syntax.OpLiteral:
		fold := re.Flags&syntax.FoldCase != 0
		m.folded = m.folded || fold
		// A search for bytes cannot stand in for case beyond ASCII, nor for U+FFFD,
		// which matches any invalid byte.
		pieces := strings.FieldsFunc(string(re.Rune), func(r rune) bool {
			return r == utf8.RuneError || fold && r >= utf8.RuneSelf && unicode.SimpleFold(r) != r
		})
		if len(pieces) > 0 {
			return []string{slices.MaxFunc(pieces, byLength)}
		}
	case syntax.OpCapture, syntax.OpPlus:
		return m.required(re.Sub[0])
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			if candidate := m.required(sub); shortest(candidate) > shortest(literals) {
				literals = candidate
			}
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			choice := m.required(sub)
			if choice == nil {
				return nil
			}
			literals = append(literals, choice...)
		}
	}
	return literals
}

func byLength(a, b string) int { return len(a) - len(b) }

func shortest(literals []string) int {
	if len(literals) == 0 {
		return 0
	}
	return len(slices.MinFunc(literals, byLength))
}

// candidates yields the lines that may match, with their numbers.
func (m *matcher) candidates(data []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		next := m.finder(data)
		for number, from := 1, 0; from < len(data); number++ {
			at := next(from)
			if at == len(data) {
				return
			}
			start := from + bytes.LastIndexByte(data[from:at], '\n') + 1
			number += bytes.Count(data[from:start], []byte("\n"))
			line, _, _ := bytes.Cut(data[start:], []byte("\n"))
			if !yield(number, bytes.TrimSuffix(line, []byte("\r"))) {
				return
			}
			from = start + len(line) + 1
		}
	}
}

// finder returns a function that gives the place of the first literal at or
// after from, or len(data). From must not decrease.
func (m *matcher) finder(data []byte) func(from int) int {
	if len(m.literals) == 0 || m.folded && foldsToASCII(data) {
		return func(from int) int { return from }
	}
	if m.folded {
		data = lowerASCII(data)
	}
	places := slices.Repeat([]int{-1}, len(m.literals))
	return func(from int) int {
		for i, literal := range m.literals {
			if places[i] >= from {
				continue
			}
			places[i] = len(data)
			if at := bytes.Index(data[from:], []byte(literal)); at >= 0 {
				places[i] = from + at
			}
		}
		return slices.Min(places)
	}
}

// foldsToASCII reports whether data has the Kelvin sign or the long s, which
// match k and s when case is ignored.
func foldsToASCII(data []byte) bool {
	return bytes.Contains(data, []byte("\u212a")) || bytes.Contains(data, []byte("\u017f"))
}

// lowerASCII keeps every byte in its place, which bytes.ToLower does not.
func lowerASCII(data []byte) []byte {
	lower := make([]byte, len(data))
	for i, c := range data {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		lower[i] = c
	}
	return lower
}
