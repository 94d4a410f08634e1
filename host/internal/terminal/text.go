// Package terminal writes untrusted text so that a terminal shows it and does not
// obey it, and reads lines with editing.
package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// obeyed reports whether a terminal would act on a character: move, hide or reorder text.
func obeyed(r rune) bool {
	return unicode.IsControl(r) || r >= '\u202a' && r <= '\u202e' || r >= '\u2066' && r <= '\u2069'
}

func escape(text string, needs func(rune) bool) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, needs) {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		if needs(r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Text escapes the control characters in a text, but for its newlines and tabs.
func Text(text string) string {
	return escape(strings.ReplaceAll(text, "\r\n", "\n"), func(r rune) bool { return obeyed(r) && r != '\n' && r != '\t' })
}

// Line puts a text on one line of at most width characters.
func Line(text string, width int) string {
	runes := []rune(Text(strings.Join(strings.Fields(text[:min(len(text), 64*width)]), " ")))
	if len(runes) > width || len(text) > 64*width {
		return string(runes[:min(len(runes), width-1)]) + "…"
	}
	return string(runes)
}

// Indent escapes a text, and puts a margin before each line so that none can pass for the host's.
func Indent(text, margin string) string {
	return margin + strings.ReplaceAll(Text(strings.TrimRight(text, "\n")), "\n", "\n"+margin)
}

// JSON escapes the control characters that JSON allows inside strings. The value is the same.
func JSON(doc []byte) string {
	return escape(string(doc), func(r rune) bool { return r >= 0x7f && obeyed(r) })
}

// Is reports whether a stream is a terminal.
func Is(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// Width returns a terminal's width, or a usual one for any other stream.
func Width(stream io.Writer) int {
	if f, ok := stream.(*os.File); ok {
		if width, _, err := term.GetSize(int(f.Fd())); err == nil && width > 20 {
			return width
		}
	}
	return 160
}
