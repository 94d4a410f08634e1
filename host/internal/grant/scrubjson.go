package grant

import (
	"bytes"
	"encoding/hex"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// JSON scrubs each key, string and number of doc on its own, and keeps every
// other byte, so valid JSON stays valid. A number that holds a value becomes a
// string. If there is nothing to scrub it returns doc itself.
//
// A []byte field that holds a value is no longer base64 afterwards: scrub such
// a field with [Scrubber.Bytes] before encoding it.
func (s *Scrubber) JSON(doc []byte) []byte {
	if s == nil {
		return doc
	}
	var out, scratch []byte
	copied := 0
	for at := 0; at < len(doc); {
		if isJSONSeparator(doc[at]) {
			at++
			continue
		}
		content, size := jsonToken(doc[at:])
		if bytes.IndexByte(content, '\\') >= 0 {
			scratch = appendUnescaped(scratch[:0], content)
			content = scratch
		}
		if clean, _ := scrub(s, content, true); clean != nil {
			out = append(out, doc[copied:at]...)
			out = append(out, `"`+escapeJSON(string(clean))+`"`...)
			copied = at + size
		}
		at += size
	}
	if out == nil {
		return doc
	}
	return append(out, doc[copied:]...)
}

func isJSONSeparator(c byte) bool {
	switch c {
	case '{', '}', '[', ']', ':', ',', ' ', '\t', '\r', '\n':
		return true
	}
	return false
}

// jsonToken returns the string, without its quotes, or the literal that doc
// starts with, and its size in doc.
func jsonToken(doc []byte) (content []byte, size int) {
	if doc[0] != '"' {
		for size < len(doc) && doc[size] != '"' && !isJSONSeparator(doc[size]) {
			size++
		}
		return doc[:size], size
	}
	for at := 1; at < len(doc); at++ {
		switch doc[at] {
		case '\\':
			at++
		case '"':
			return doc[1:at], at + 1
		}
	}
	return doc[1:], len(doc)
}

// appendUnescaped decodes the inside of a JSON string. Unlike encoding/json it
// reuses dst, and keeps what is not a valid escape.
func appendUnescaped(dst, s []byte) []byte {
	for {
		at := bytes.IndexByte(s, '\\')
		if at < 0 || at == len(s)-1 {
			return append(dst, s...)
		}
		dst, s = append(dst, s[:at]...), s[at:]
		if i := strings.IndexByte(`"\/bfnrt`, s[1]); i >= 0 {
			dst, s = append(dst, "\"\\/\b\f\n\r\t"[i]), s[2:]
			continue
		}
		r, ok := unicodeEscape(s)
		if !ok {
			dst, s = append(dst, '\\'), s[1:]
			continue
		}
		s = s[6:]
		if low, ok := unicodeEscape(s); ok {
			if both := utf16.DecodeRune(r, low); both != utf8.RuneError {
				r, s = both, s[6:]
			}
		}
		dst = utf8.AppendRune(dst, r)
	}
}

func unicodeEscape(s []byte) (rune, bool) {
	if len(s) < 6 || s[0] != '\\' || s[1] != 'u' {
		return 0, false
	}
	var unit [2]byte
	_, err := hex.Decode(unit[:], s[2:6])
	return rune(unit[0])<<8 | rune(unit[1]), err == nil
}
