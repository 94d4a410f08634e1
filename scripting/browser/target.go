package browser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	maxRefs        = 50_000 // that are kept; older ones are stale
	maxTargetBytes = 8 << 10
	maxCandidates  = 8 // named in an error
	// partly is the closeness of a text that holds what was wanted, and more.
	partly = 1
)

// Target names one element: by a ref, or by all of its other fields together.
// A text matches what is the same; failing that, the same in another case; and
// failing that, what holds it. Only what is visible counts.
type Target struct {
	Ref         string `json:"ref,omitempty"`
	Role        string `json:"role,omitempty"`
	Name        string `json:"name,omitempty"`
	Label       string `json:"label,omitempty"`
	Text        string `json:"text,omitempty"`
	Placeholder string `json:"placeholder,omitempty"`
	CSS         string `json:"css,omitempty"`
	// Exact allows only the same text.
	Exact bool `json:"exact,omitempty"`
	// Nth picks among several matches, from 0, or from the end if it is negative.
	Nth *int `json:"nth,omitempty"`
	// Within limits the search to what is inside another element.
	Within *Target `json:"within,omitempty"`
}

// String returns the target as JSON.
func (t Target) String() string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(t) // its fields always encode
	return strings.TrimSpace(b.String())
}

func (t *Target) validate(secrets *secrets) error {
	if t == nil {
		return nil
	}
	if len(t.String()) > maxTargetBytes {
		return fmt.Errorf("the target is over the limit of %d bytes", maxTargetBytes)
	}
	described := strings.TrimSpace(t.Role+t.Name+t.Label+t.Text+t.Placeholder+t.CSS) != ""
	if described == (t.Ref != "") {
		return errors.New("a target is either {ref}, or one or more of role, name, label, text, placeholder and css")
	}
	return errors.Join(secrets.checkSelector(t.CSS), t.Within.validate(secrets))
}

// identity is what an element was when it was given a ref.
type identity struct {
	Role, Name string
	// Anchor is the start of a look-alike's row. It is nil for any other element.
	Anchor *string
}

type binding struct {
	node
	identity
}

// refTable numbers elements. A number is given once in a session.
type refTable struct {
	last   int
	bound  map[int]binding
	latest map[node]int
}

func (i identity) equals(other identity) bool {
	return i.Role == other.Role && i.Name == other.Name &&
		(i.Anchor == nil) == (other.Anchor == nil) && (i.Anchor == nil || *i.Anchor == *other.Anchor)
}

// refOf returns an element's ref, which is new if the element has become something else.
func (r *refTable) refOf(n node, is identity) string {
	number, ok := r.latest[n]
	if !ok || !r.bound[number].equals(is) {
		if r.bound == nil {
			r.bound, r.latest = map[int]binding{}, map[node]int{}
		}
		r.last++
		number = r.last
		r.bound[number], r.latest[n] = binding{n, is}, number
		if old := r.bound[number-maxRefs]; r.latest[old.node] == number-maxRefs {
			delete(r.latest, old.node)
		}
		delete(r.bound, number-maxRefs)
	}
	return "e" + strconv.Itoa(number)
}

// staleError is for a ref whose element is no longer what was observed.
type staleError string

func (e staleError) Error() string { return "the ref is stale: " + string(e) + "; observe again" }

func (t *tab) byRef(ctx context.Context, ref string) (node, error) {
	number, _ := strconv.Atoi(strings.TrimPrefix(ref, "e"))
	b, ok := t.s.refs.bound[number]
	if !ok {
		return node{}, errors.New("this session has no such ref; take one from observe")
	}
	if b.w.tab != t && !locked(t.s, func() bool { return b.w.tab.closed }) {
		return node{}, fmt.Errorf("the ref is of the tab %s; switch to it first", b.w.tab.id())
	}
	var now identity
	err := b.call(ctx, &now, "identify", b.Anchor != nil)
	_, gone := errors.AsType[notYet](err)
	switch show := t.s.secrets.show; {
	case vanished(err):
		return node{}, staleError("its page has been left")
	case gone:
		return node{}, staleError("its element has left the page")
	case err != nil:
		return node{}, err
	case now.Role != b.Role || now.Name != b.Name:
		return node{}, staleError(fmt.Sprintf("the %s %q is now the %s %q", b.Role, show(b.Name, maxNameShown), now.Role, show(now.Name, maxNameShown)))
	case !now.equals(b.identity):
		return node{}, staleError(fmt.Sprintf("it was by %q, and is now by %q", show(*b.Anchor, maxNameShown), show(*now.Anchor, maxNameShown)))
	}
	return b.node, nil
}

// search is one look for a target through a page and its frames.
type search struct {
	target      *Target
	hiddenFiles bool // a file input counts though it is hidden
	thorough    bool // closed shadow roots are looked for first

	closeness int
	matches   []node
	controls  []node // the matches that are controls, or in one, or show a hand
	inert     []node // those that the page has put out of use, as behind a modal dialog
	hidden    int
	folded    bool // one that is hidden is an option of a native list
}

func (s *search) in(ctx context.Context, w *world, scope int) error {
	if s.thorough {
		if err := w.discover(ctx); err != nil {
			return err
		}
	}
	if err := w.checkAttributes(ctx, s.target.CSS); err != nil {
		return err
	}
	var found struct {
		Closeness, Hidden int
		Folded            bool
		Frames            []int
		Matches           []struct {
			ID             int
			Control, Inert bool
			Compared       [][2]string
		}
	}
	secrets := &w.tab.s.secrets
	if err := w.call(ctx, &found, "find", s.target, scope, object{"hiddenFiles": s.hiddenFiles, "evidence": secrets.any()}); err != nil {
		return err
	}
	s.hidden, s.folded = s.hidden+found.Hidden, s.folded || found.Folded
	if found.Closeness > s.closeness {
		s.closeness, s.matches, s.controls = found.Closeness, nil, nil
	}
	for _, m := range found.Matches {
		if found.Closeness == s.closeness && !slices.ContainsFunc(m.Compared, secrets.betrays) {
			s.matches = append(s.matches, node{w, m.ID})
			if m.Control {
				s.controls = append(s.controls, node{w, m.ID})
			}
			if m.Inert {
				s.inert = append(s.inert, node{w, m.ID})
			}
		}
	}
	for _, id := range found.Frames {
		// A frame that cannot be read has no match. observe says which those are.
		_ = node{w, id}.enter(ctx, func(ctx context.Context, w *world) error { return s.in(ctx, w, 0) })
	}
	return nil
}

// findAll returns every match of a target, which may be none.
func (t *tab) findAll(ctx context.Context, target *Target, hiddenFiles bool) (s *search, err error) {
	s = &search{target: target, hiddenFiles: hiddenFiles}
	if target.Ref != "" {
		n, err := t.byRef(ctx, target.Ref)
		s.matches = []node{n}
		return s, err
	}
	var scope node
	if target.Within != nil {
		scope, err = t.find(ctx, target.Within)
	} else {
		scope.w, err = t.mainWorld(ctx)
	}
	if err == nil {
		err = s.in(ctx, scope.w, scope.id)
	}
	if err == nil && len(s.matches) == 0 {
		s.thorough, s.hidden = true, 0
		err = s.in(ctx, scope.w, scope.id)
	}
	if nth := target.Nth; nth != nil {
		i := *nth
		if i < 0 {
			i += len(s.matches)
		}
		if i < 0 || i >= len(s.matches) {
			s.matches = nil
		} else {
			s.matches = s.matches[i : i+1]
		}
	}
	return s, err
}

// dropInert leaves the matches that are in use, if there are any.
func (s *search) dropInert() {
	isInert := func(n node) bool { return slices.Contains(s.inert, n) }
	if live := slices.DeleteFunc(slices.Clone(s.matches), isInert); len(live) > 0 {
		s.matches, s.controls = live, slices.DeleteFunc(s.controls, isInert)
	}
}

// pattern is a regular expression as a script's JSON has it.
var pattern = regexp.MustCompile(`^/.+/[gimsu]*$`)

func (s *search) absence() error {
	switch t := s.target; {
	case s.folded:
		return notYet("it is an option of a closed list; use the op select on the list, with this as the value")
	case s.hidden > 0:
		return notYet("it matches only what is not visible")
	case slices.ContainsFunc([]string{t.Name, t.Label, t.Text, t.Placeholder}, pattern.MatchString):
		return notYet("nothing matches it; give a part of the text, since a regular expression is not understood")
	}
	return notYet("nothing matches it; observe shows what is there")
}

// find returns the one element that a target names. Of a text that is both on
// one control and elsewhere, as on a form's heading and its button, it takes the control.
func (t *tab) find(ctx context.Context, target *Target) (node, error) {
	s, err := t.findAll(ctx, target, false)
	if err != nil {
		return node{}, err
	}
	return t.only(ctx, s)
}

// isWeak reports whether a text was found only as a part of one that is on no control.
func (s *search) isWeak() bool {
	return s.target.Text != "" && s.target.Role == "" && s.target.CSS == "" && s.closeness == partly && len(s.controls) == 0
}

func (t *tab) only(ctx context.Context, s *search) (node, error) {
	switch s.dropInert(); {
	case len(s.matches) == 0:
		return node{}, s.absence()
	case len(s.matches) == 1:
		return s.matches[0], nil
	case len(s.controls) == 1 && s.target.CSS == "" && s.target.Role == "":
		return s.controls[0], nil
	}
	var candidates []string
	for _, n := range s.matches[:min(len(s.matches), maxCandidates)] {
		var is struct {
			identity
			Near string
		}
		if err := n.call(ctx, &is, "identify", true); err != nil {
			return node{}, err
		}
		candidate := fmt.Sprintf("%s %s %q", t.s.refs.refOf(n, is.identity), is.Role, t.s.secrets.show(is.Name, maxNearShown))
		if is.Near != "" {
			candidate += fmt.Sprintf(" near %q", t.s.secrets.show(is.Near, maxNearShown))
		}
		candidates = append(candidates, candidate)
	}
	return node{}, fmt.Errorf("it is ambiguous: %d elements match; give a ref, nth or within: %s", len(s.matches), strings.Join(candidates, "; "))
}

// retry calls attempt until it succeeds, or fails for good, or the time is up.
// However short that is, an attempt has time to finish.
func retry(ctx context.Context, timeout time.Duration, attempt func(ctx context.Context, again bool) error) error {
	end := time.Now().Add(timeout)
	ctx, cancel := context.WithTimeout(ctx, timeout+actionTimeout)
	defer cancel()
	for pause := time.Duration(0); ; {
		err := attempt(ctx, pause > 0)
		if _, passing := errors.AsType[notYet](err); !passing && !vanished(err) {
			return err
		}
		if !time.Now().Before(end) {
			return fmt.Errorf("%s (waited %s)", err.Error(), timeout)
		}
		pause = min(pause+10*time.Millisecond, 100*time.Millisecond)
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
