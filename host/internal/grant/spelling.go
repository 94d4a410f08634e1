package grant

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// minBase64Chars keeps the base64 of a value of a byte or two, which would
// match most text, from being a form.
const minBase64Chars = 4

// lineBreaks may interrupt base64, as they are or escaped for JSON.
var lineBreaks = []string{"\n", "\r\n", `\n`, `\r\n`}

// form is one text that gives a secret away. Encoders disagree on which
// characters to escape, so each character is matched in any of its spellings.
type form struct {
	chars       [][]string
	wraps       bool // lineBreaks may come between its characters
	placeholder string
}

// speller remembers each character's spellings, for forms to share.
type speller map[string][]string

func (sp speller) forms(value, placeholder string) []form {
	var forms []form
	seen := map[string]bool{}
	add := func(text string, wraps bool) {
		if seen[text] {
			return
		}
		seen[text] = true
		f := form{wraps: wraps, placeholder: placeholder}
		for _, char := range strings.Split(text, "") {
			if sp[char] == nil {
				sp[char] = spellings(char)
			}
			f.chars = append(f.chars, sp[char])
		}
		forms = append(forms, f)
	}
	add(value, false)
	// A server may answer with the base64 of what it was sent, escapes included.
	for _, syn := range []syntax{plainSyntax, urlSyntax, jsonSyntax, xmlSyntax} {
		for _, text := range base64Texts(syn.escape(value)) {
			add(text, true)
		}
	}
	return forms
}

// base64Texts returns what value contributes to base64 in each alphabet and at
// each alignment: the characters that depend on it alone, and how they go on
// where it comes last.
func base64Texts(value string) []string {
	var texts []string
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		for before := range 3 {
			padded := encoding.EncodeToString(append(make([]byte, before), value...))
			start, end := (before*8+5)/6, (before+len(value))*8/6
			if end-start >= minBase64Chars {
				texts = append(texts, padded[start:end], strings.TrimRight(padded[start:], "="), padded[start:])
			}
		}
	}
	return texts
}

var namedSpellings = map[string][]string{
	" ":  {"+"},
	"+":  {" ", "%20"}, // read as a form by a server
	`"`:  {`\"`, `\\\"`, "&quot;"},
	`\`:  {`\\`, `\\\\`},
	"/":  {`\/`, `\\/`, `\\\/`},
	"\b": {`\b`, `\\b`},
	"\f": {`\f`, `\\f`},
	"\n": {`\n`, `\\n`},
	"\r": {`\r`, `\\r`},
	"\t": {`\t`, `\\t`},
	"&":  {"&amp;"},
	"'":  {"&apos;", "&#039;"},
	"<":  {"&lt;"},
	">":  {"&gt;"},
}

// spellings returns the ways to write a character in a URL, in JSON or in HTML.
func spellings(char string) []string {
	all := append([]string{char}, namedSpellings[char]...)
	r, _ := utf8.DecodeRuneInString(char)
	for _, verb := range []string{"X", "x"} {
		var percent, unicode string
		for _, b := range []byte(char) {
			percent += fmt.Sprintf("%%%02"+verb, b)
		}
		for _, unit := range utf16.Encode([]rune{r}) {
			unicode += fmt.Sprintf(`\u%04`+verb, unit)
		}
		all = append(all, percent, unicode)
		if !isWord(char) {
			all = append(all,
				strings.ReplaceAll(percent, "%", "%25"), strings.ReplaceAll(unicode, `\`, `\\`),
				fmt.Sprintf("&#x%"+verb+";", r), fmt.Sprintf("&#%d;", r))
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

type text interface{ string | []byte }

// matchForm returns the length of the longest spelling of f at the start of s,
// or 0, and whether s ends in the middle of one.
func matchForm[T text](f *form, s T) (length int, cut bool) {
	// One spelling can start another, so every position reached is followed.
	var a, b [8]int
	reached, next := append(a[:0], 0), b[:0]
	step := func(dst, from []int, spellings []string) []int {
		for _, at := range from {
			rest := s[at:]
			for _, sp := range spellings {
				switch {
				case len(rest) > 0 && rest[0] != sp[0]:
				case len(rest) < len(sp):
					cut = cut || string(rest) == sp[:len(rest)]
				case string(rest[:len(sp)]) == sp && !slices.Contains(dst, at+len(sp)):
					dst = append(dst, at+len(sp))
				}
			}
		}
		return dst
	}
	for i, char := range f.chars {
		if f.wraps && i > 0 {
			reached = step(reached, reached, lineBreaks)
		}
		if next = step(next[:0], reached, char); len(next) == 0 {
			return 0, cut
		}
		reached, next = next, reached
	}
	return slices.Max(reached), cut
}

// openings returns the spellings of f's first character. One of a single byte
// comes with each byte that can follow it.
func (f *form) openings() []string {
	var all []string
	for _, first := range f.chars[0] {
		if len(first) > 1 || len(f.chars) == 1 {
			all = append(all, first)
			continue
		}
		for _, second := range f.chars[1] {
			all = append(all, first+second[:1])
		}
		if f.wraps {
			for _, lineBreak := range lineBreaks {
				all = append(all, first+lineBreak[:1])
			}
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}
