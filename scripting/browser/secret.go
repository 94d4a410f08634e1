package browser

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"
)

// Secret is a value that goes into a page and never comes back out.
type Secret struct {
	Name string
	// Value returns it for the address of the field's own frame, or refuses.
	Value func(ctx context.Context, address string) (string, error)
}

// secrets are the values that a session has filled in.
type secrets struct {
	mu     sync.Mutex
	hidden []hiddenValue
}

type hiddenValue struct {
	spellings *regexp.Regexp
	mask      string
}

// add hides a value as pages repeat it: in any case, with its spaces changed,
// with any of its characters escaped for a URL, JSON or a file's name, or in base64.
func (s *secrets) add(name, value string) {
	var pattern strings.Builder
	for _, r := range strings.TrimSpace(value) {
		spellings := regexp.QuoteMeta(string(r)) + "|"
		for _, b := range []byte(string(r)) {
			spellings += fmt.Sprintf("%%%02x", b)
		}
		if strings.TrimSpace(string(r)) == "" {
			spellings += `|\s*|\+`
		}
		if strings.ContainsRune(`"\/:*?<>|~`, r) {
			spellings += `|_|\\` + regexp.QuoteMeta(string(r))
		}
		pattern.WriteString("(?:" + spellings + ")")
	}
	if pattern.Len() == 0 {
		return
	}
	encoded := regexp.QuoteMeta(base64.RawStdEncoding.EncodeToString([]byte(value)))
	hidden := hiddenValue{regexp.MustCompile("(?i)" + pattern.String() + "|" + encoded), "[secret " + name + "]"}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, known := range s.hidden {
		if known.spellings.String() == hidden.spellings.String() {
			return
		}
	}
	s.hidden = append(s.hidden, hidden)
}

func (s *secrets) any() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.hidden) > 0
}

func (s *secrets) scrub(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, h := range s.hidden {
		text = h.spellings.ReplaceAllLiteralString(text, h.mask)
	}
	return text
}

// show scrubs before it cuts, or the start of a secret would get through.
func (s *secrets) show(text string, limit int) string { return clip(s.scrub(text), limit) }

func (s *secrets) scrubError(err error) error {
	if err != nil && s.scrub(err.Error()) != err.Error() {
		return errors.New(s.scrub(err.Error()))
	}
	return err
}

// betrays reports whether a text holds what was wanted only within a secret. Such a
// match would let a script read the secret letter by letter.
func (s *secrets) betrays(compared [2]string) bool {
	scrubbed := s.scrub(compared[0])
	return scrubbed != compared[0] && !holds(scrubbed, compared[1])
}

// checkSelector refuses a selector that could test a secret letter by letter.
func (s *secrets) checkSelector(css string) error {
	if s.any() && strings.Contains(css, "[") && valueTest.MatchString(css) {
		return errors.New("a secret has been filled in, so a selector may not test part of a value, or hold an escape or a comment")
	}
	return nil
}

var valueTest = regexp.MustCompile(`(?i)value\s*[~|^$*]=|\\|/\*`)

var partTest = regexp.MustCompile(`([^\s\[|]+)\s*[~|^$*]=`)

// checkAttributes refuses a selector that tests part of an attribute into which this document has copied a secret.
func (w *world) checkAttributes(ctx context.Context, css string) error {
	secrets := &w.tab.s.secrets
	if !secrets.any() {
		return nil
	}
	for _, test := range partTest.FindAllStringSubmatch(css, -1) {
		var values string
		if err := w.call(ctx, &values, "attributeValues", test[1]); err != nil {
			return err
		}
		if secrets.scrub(values) != values {
			return fmt.Errorf("the page has put a secret in the attribute %s, so a selector may not test part of that", clip(test[1], 40))
		}
	}
	return nil
}

// clip cuts text to a number of bytes, and marks the cut.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit] + "…"
}

const maxSecretBytes = 8 << 10

func (n node) fillSecret(ctx context.Context, secret *Secret) error {
	var address string
	if err := n.w.call(ctx, &address, "address"); err != nil {
		return err
	}
	if u, err := url.Parse(address); err != nil || u.Host == "" {
		return errors.New("its page has no host, so no secret is granted for it")
	}
	value, err := secret.Value(ctx, address)
	if err != nil {
		return err
	}
	if len(value) > maxSecretBytes || !utf8.ValidString(value) {
		return fmt.Errorf("the secret %s is not text of at most %d bytes", secret.Name, maxSecretBytes)
	}
	n.w.tab.s.secrets.add(secret.Name, value)
	return n.call(ctx, nil, "fillSecret", address, secret.Name, value)
}

// secretsHeld reports whether a field of the tab holds a secret, and whether that field has the focus.
func (t *tab) secretsHeld(ctx context.Context) (held, focused bool, err error) {
	if !t.s.secrets.any() {
		return false, false, nil
	}
	var worlds []*world
	t.s.mu.Lock()
	for _, w := range t.worlds {
		worlds = append(worlds, w)
	}
	t.s.mu.Unlock()
	for _, w := range worlds {
		var state struct {
			Any, Focused bool
			Value        string
		}
		if err := w.call(ctx, &state, "secretsHeld"); err != nil && !vanished(err) {
			return false, false, err
		}
		held, focused = held || state.Any, focused || state.Focused || t.s.secrets.scrub(state.Value) != state.Value
	}
	return held, focused, nil
}

// concealSecrets has each text that shows a secret drawn as dots. The texts
// come here, since a secret must not go to the frames of other hosts.
func (w *world) concealSecrets(ctx context.Context) error {
	var printed struct {
		Texts  []string
		Frames []int
	}
	if err := w.discover(ctx); err != nil {
		return err
	}
	if err := w.call(ctx, &printed, "printed"); err != nil {
		return err
	}
	telling := []int{}
	for i, text := range printed.Texts {
		if w.tab.s.secrets.scrub(text) != text {
			telling = append(telling, i)
		}
	}
	if err := w.call(ctx, nil, "conceal", telling); err != nil {
		return err
	}
	for _, id := range printed.Frames {
		if err := (node{w, id}).enter(ctx, func(ctx context.Context, w *world) error { return w.concealSecrets(ctx) }); err != nil {
			return fmt.Errorf("a frame may show a secret: %w", err)
		}
	}
	return nil
}
