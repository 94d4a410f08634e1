package grant

import (
	"maps"
	"slices"
	"strings"
)

// MinScrubbedBytes is the length below which [NewScrubber] ignores a value.
// Shorter ones are mostly stand-ins such as "test" or "ollama", and replacing
// those would corrupt ordinary text. A [Network] still scrubs its own Secrets,
// however short, from its responses.
const MinScrubbedBytes = 8

// Scrubber replaces secret values with their placeholders. It finds a value as
// it is, escaped wholly or in part for a URL, JSON or HTML, and inside base64,
// where up to four bits of its first and last bytes stay in the neighbouring
// characters. It does not find part of a value: that would let a plugin guess
// one a character at a time.
//
// A Scrubber is safe for concurrent use. A nil *Scrubber scrubs nothing.
type Scrubber struct {
	forms []form
	// opens has a bit for each pair of bytes that can start a form, which rules
	// out nearly every position with one look-up.
	opens  [1 << 16 / 64]uint64
	byPair map[uint16][]opening
	// lowered holds the values in lower case, for host and header names.
	lowered []string
}

// opening is how some forms can start: one spelling of their first character,
// or two bytes where that is longer.
type opening struct {
	text  string
	forms []*form
}

// NewScrubber returns a Scrubber for values, which maps names to values.
func NewScrubber(values map[string]string) *Scrubber {
	var secrets []Secret
	for _, name := range slices.Sorted(maps.Keys(values)) {
		secrets = append(secrets, Secret{Name: name, Value: values[name]})
	}
	return (*Scrubber)(nil).with(secrets, MinScrubbedBytes)
}

// with returns a Scrubber for secrets and for all that s scrubs. Where two
// have one value, the first of secrets names it.
func (s *Scrubber) with(secrets []Secret, minBytes int) *Scrubber {
	out := &Scrubber{byPair: map[uint16][]opening{}}
	sp := speller{}
	for _, secret := range secrets {
		// HTTP trims the space around a header's value.
		for _, value := range slices.Compact([]string{secret.Value, strings.TrimSpace(secret.Value)}) {
			if len(value) >= minBytes {
				out.forms = append(out.forms, sp.forms(value, Placeholder(secret.Name))...)
				out.lowered = append(out.lowered, strings.ToLower(value))
			}
		}
	}
	if len(out.forms) == 0 {
		return s
	}
	if s != nil {
		out.forms = append(out.forms, s.forms...)
		out.lowered = append(out.lowered, s.lowered...)
	}
	for i := range out.forms {
		out.index(&out.forms[i])
	}
	return out
}

func (s *Scrubber) index(f *form) {
	for _, text := range f.openings() {
		first, last := 0, 255
		if len(text) > 1 {
			first, last = int(text[1]), int(text[1])
		}
		for second := first; second <= last; second++ {
			pair := uint16(text[0])<<8 | uint16(second)
			s.opens[pair/64] |= 1 << (pair % 64)
			if i := slices.IndexFunc(s.byPair[pair], func(o opening) bool { return o.text == text }); i >= 0 {
				s.byPair[pair][i].forms = append(s.byPair[pair][i].forms, f)
			} else {
				s.byPair[pair] = append(s.byPair[pair], opening{text, []*form{f}})
			}
		}
	}
}

// Bytes returns b scrubbed, or b itself if there is nothing to scrub.
func (s *Scrubber) Bytes(b []byte) []byte {
	if out, _ := scrub(s, b, true); out != nil {
		return out
	}
	return b
}

// String returns text scrubbed.
func (s *Scrubber) String(text string) string {
	if out, _ := scrub(s, text, true); out != nil {
		return string(out)
	}
	return text
}

// inName reports whether a name, whose case HTTP may change, holds a value.
func (s *Scrubber) inName(name string) bool {
	if s == nil {
		return false
	}
	lower := strings.ToLower(name)
	return s.String(name) != name ||
		slices.ContainsFunc(s.lowered, func(value string) bool { return strings.Contains(lower, value) })
}

// scrub replaces the forms in in[:end], and returns nil if there are none.
// Unless in is final, it ends before what more text could make into a form, or
// into a longer one.
//
// Forms that overlap are all replaced. Otherwise a plugin that knows one value
// could have it swallow the start of another, and read the rest.
func scrub[T text](s *Scrubber, in T, final bool) (out []byte, end int) {
	if s == nil {
		return nil, len(in)
	}
	var (
		copied   int    // out stands for in[:copied]
		last     string // the last placeholder in out
		runStart int    // where the last run of overlapping forms starts in in
		runOut   int    // and in out
	)
	for ; end < len(in); end++ {
		pair := uint16(in[end]) << 8
		if end+1 < len(in) {
			pair |= uint16(in[end+1])
		} else if !final && s.mayOpen(in[end]) {
			break
		}
		if s.opens[pair/64]&(1<<(pair%64)) == 0 {
			continue
		}
		length, placeholder, cut := longestForm(s.byPair[pair], in[end:])
		if cut && !final {
			break
		}
		if length == 0 || end+length <= copied {
			continue
		}
		if end >= copied {
			out = append(out, in[copied:end]...)
			runStart, runOut, last = end, len(out), ""
		}
		if placeholder != last {
			out = append(out, placeholder...)
		}
		copied, last = end+length, placeholder
	}
	switch {
	case end < copied:
		return out[:runOut], runStart
	case out != nil:
		out = append(out, in[copied:end]...)
	}
	return out, end
}

func (s *Scrubber) mayOpen(first byte) bool {
	return [4]uint64(s.opens[int(first)*4:]) != [4]uint64{}
}

func longestForm[T text](openings []opening, in T) (length int, placeholder string, cut bool) {
	for _, o := range openings {
		if n := min(len(o.text), len(in)); in[n-1] != o.text[n-1] || string(in[:n]) != o.text[:n] {
			continue
		}
		for _, f := range o.forms {
			n, formCut := matchForm(f, in)
			cut = cut || formCut
			if n > length {
				length, placeholder = n, f.placeholder
			}
		}
	}
	return length, placeholder, cut
}

// Stream scrubs text that arrives in pieces. What it returns adds up to what
// [Scrubber.String] gives for the whole. It is not safe for concurrent use.
type Stream struct {
	scrubber *Scrubber
	held     string
}

// Stream starts a new text.
func (s *Scrubber) Stream() *Stream { return &Stream{scrubber: s} }

// Write takes the next piece and returns the text that is now safe to show. It
// holds back only what may be the start of a secret.
func (s *Stream) Write(piece string) (safe string) {
	in := s.held + piece
	out, end := scrub(s.scrubber, in, false)
	s.held = in[end:]
	if out != nil {
		return string(out)
	}
	return in[:end]
}

// Flush ends the text and returns what was held back. The Stream can then take
// another text.
func (s *Stream) Flush() string {
	rest := s.scrubber.String(s.held)
	s.held = ""
	return rest
}
