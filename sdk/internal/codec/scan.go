package codec

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// decoder reads JSON. A method that reports false has met something that is wrong or
// not plain, and the decoder is then of no more use.
type decoder struct {
	data  []byte
	at    int
	depth int
	// exact makes a number in an interface a json.Number.
	exact bool
	// spaced says that there was white space between tokens.
	spaced bool
}

// peek passes white space, and returns the next byte, or 0 at the end.
func (d *decoder) peek() byte {
	for ; d.at < len(d.data); d.at++ {
		if c := d.data[d.at]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
		d.spaced = true
	}
	return 0
}

func (d *decoder) ended() bool { return d.peek() == 0 && d.at == len(d.data) }

// take passes a token if it is next.
func (d *decoder) take(token byte) bool {
	if d.peek() != token {
		return false
	}
	d.at++
	return true
}

// word passes a text if it is next, with no space before it.
func (d *decoder) word(text string) bool {
	if end := d.at + len(text); end <= len(d.data) && string(d.data[d.at:end]) == text {
		d.at = end
		return true
	}
	return false
}

// list reads the items between two brackets.
func (d *decoder) list(opening, closing byte, item func() bool) bool {
	if d.depth++; d.depth > maxDepth || !d.take(opening) {
		return false
	}
	for first := true; !d.take(closing); first = false {
		if !first && !d.take(',') || !item() {
			return false
		}
	}
	d.depth--
	return true
}

// key reads the name of an object's member, and its colon.
func (d *decoder) key() ([]byte, bool) {
	key, ok := d.text()
	return key, ok && d.take(':')
}

// raw passes a value, and returns it in place.
func (d *decoder) raw() ([]byte, bool) {
	var ok bool
	next := d.peek()
	start := d.at
	switch next {
	case '"':
		_, _, ok = d.quoted()
	case '{':
		ok = d.list('{', '}', func() bool { _, ok := d.key(); return ok && d.skip() })
	case '[':
		ok = d.list('[', ']', d.skip)
	case 't', 'f', 'n':
		ok = d.word("true") || d.word("false") || d.word("null")
	default:
		_, ok = d.number()
	}
	return d.data[start:d.at], ok
}

func (d *decoder) skip() bool {
	_, ok := d.raw()
	return ok
}

// number passes a number with no space before it, and returns it in place.
func (d *decoder) number() ([]byte, bool) {
	start := d.at
	d.either('-', '-')
	ok := d.either('0', '0') || d.digits()
	if ok && d.either('.', '.') {
		ok = d.digits()
	}
	if ok && d.either('e', 'E') {
		d.either('+', '-')
		ok = d.digits()
	}
	return d.data[start:d.at], ok
}

func (d *decoder) either(a, b byte) bool {
	if d.at < len(d.data) && (d.data[d.at] == a || d.data[d.at] == b) {
		d.at++
		return true
	}
	return false
}

func (d *decoder) digits() bool {
	start := d.at
	for d.at < len(d.data) && d.data[d.at]-'0' < 10 {
		d.at++
	}
	return d.at > start
}

// The letters that may follow a backslash, besides u, and what they stand for.
const escapeLetters, escapedBytes = `"\nrtbf/`, "\"\\\n\r\t\b\f/"

// quoted passes a string, and returns what is between its quotes, in place.
func (d *decoder) quoted() (body []byte, escaped, ok bool) {
	if !d.take('"') {
		return nil, false, false
	}
	rest := d.data[d.at:]
	for i := plain(rest, 0); i < len(rest); i = plain(rest, i) {
		switch c := rest[i]; {
		case c == '"':
			d.at += i + 1
			return rest[:i], escaped, true
		case c == '\\' && i+1 < len(rest) && strings.IndexByte(escapeLetters, rest[i+1]) >= 0:
			i, escaped = i+2, true
		case codeUnit(rest[i:]) >= 0:
			i, escaped = i+6, true
		default:
			return nil, false, false
		}
	}
	return nil, false, false
}

// text reads a string, which is in place if it has no escapes.
func (d *decoder) text() ([]byte, bool) {
	body, escaped, ok := d.quoted()
	if !escaped {
		return body, ok
	}
	text := make([]byte, 0, len(body))
	for {
		i := plain(body, 0)
		if text, body = append(text, body[:i]...), body[i:]; len(body) == 0 {
			return text, true
		}
		if body[1] != 'u' {
			text, body = append(text, escapedBytes[strings.IndexByte(escapeLetters, body[1])]), body[2:]
			continue
		}
		r := codeUnit(body)
		body = body[6:]
		if pair := utf16.DecodeRune(r, codeUnit(body)); pair != utf8.RuneError {
			r, body = pair, body[6:]
		}
		text = utf8.AppendRune(text, r)
	}
}

// codeUnit returns the value of the \uXXXX that data begins with, or -1.
func codeUnit(data []byte) rune {
	if len(data) >= 6 && data[0] == '\\' && data[1] == 'u' {
		if unit, err := strconv.ParseUint(string(data[2:6]), 16, 16); err == nil {
			return rune(unit)
		}
	}
	return -1
}

// plain returns where the text from i on first has a character that encoding/json
// does not write as it is, or else its length.
func plain(text []byte, i int) int {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for i < len(text) {
		if i+8 <= len(text) {
			// The lowest byte whose top bit is set here is the first that needs a look.
			w := binary.LittleEndian.Uint64(text[i:])
			marks := (w | (w - ' '*ones) | ((w ^ '"'*ones) - ones) | ((w ^ '\\'*ones) - ones)) & tops
			if marks == 0 {
				i += 8
				continue
			}
			i += bits.TrailingZeros64(marks) / 8
		}
		switch c := text[i]; {
		case c < ' ' || c == '"' || c == '\\':
			return i
		case c < utf8.RuneSelf:
			i++
		default:
			r, size := utf8.DecodeRune(text[i:])
			if size == 1 || r == '\u2028' || r == '\u2029' {
				return i
			}
			i += size
		}
	}
	return i
}
