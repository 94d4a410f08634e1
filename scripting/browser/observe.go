package browser

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

const (
	defaultText, maxText         = 4000, 1 << 20
	defaultElements, maxElements = 100, 5000
	// bytesPerElement bounds a list of elements by their number, on average.
	bytesPerElement = 120
	maxNearShown    = 60
	maxHrefShown    = 300
	maxOptionsShown = 40
)

// Query says what to observe. Its zero value is the start of the whole page.
type Query struct {
	// Within limits it to one element.
	Within *Target
	// Search keeps the lines and the elements that hold this, in any case.
	Search string
	// CSS lists what matches a selector, in place of what can be acted on.
	CSS string
	// All also lists each element that shows text or a picture.
	All bool
	// Detail adds each element's box, colours and attributes.
	Detail bool
	// MaxText is in bytes: 4,000 for nil. Limit is in elements: 100 for nil.
	MaxText, Limit *int
	// TextOffset and Offset skip that many bytes of text, and elements.
	TextOffset, Offset int
}

// Observation is what a page says and offers.
type Observation struct {
	URL      string    `json:"url"`
	Title    string    `json:"title"`
	Text     string    `json:"text"`
	Elements []Element `json:"elements"`
	// Truncated says what was left out, and how to get it.
	Truncated string `json:"truncated,omitempty"`
	// UnreadFrames are the frames that are shown and could not be read.
	UnreadFrames []string `json:"unreadFrames,omitempty"`
	News
}

// Element is something on a page.
type Element struct {
	Ref string `json:"ref"`
	// Role is ARIA's; or an SVG shape's tag; or "generic".
	Role string `json:"role"`
	Name string `json:"name"`
	// Near is the text around one of several look-alikes.
	Near string `json:"near,omitempty"`
	// Hint is the tag, id and classes of what has no name to tell it by.
	Hint       string   `json:"hint,omitempty"`
	Type       string   `json:"type,omitempty"`
	Value      string   `json:"value,omitempty"`
	Href       string   `json:"href,omitempty"`
	Options    []string `json:"options,omitempty"`
	Min        string   `json:"min,omitempty"`
	Max        string   `json:"max,omitempty"`
	Checked    *bool    `json:"checked,omitempty"`
	Expanded   *bool    `json:"expanded,omitempty"`
	Selected   bool     `json:"selected,omitempty"`
	Multiple   bool     `json:"multiple,omitempty"`
	Disabled   bool     `json:"disabled,omitempty"`
	ReadOnly   bool     `json:"readonly,omitempty"`
	Scrollable bool     `json:"scrollable,omitempty"`

	// The rest is for [Query.Detail]. Of a shape, Color is the stroke and Background the fill.
	Tag        string            `json:"tag,omitempty"`
	Box        *Box              `json:"box,omitempty"`
	Color      string            `json:"color,omitempty"`
	Background string            `json:"background,omitempty"`
	Attributes map[string]string `json:"attributes,omitempty"`
}

// Box is a rectangle in the window, in CSS pixels.
type Box struct {
	X      float64 `json:"x"`
	Y      float64 `json:"y"`
	Width  float64 `json:"width"`
	Height float64 `json:"height"`
}

// entry is an element as the helpers describe it: whole, and not yet scrubbed.
type entry struct {
	Element
	ID     int
	Anchor *string
	Frame  bool
	w      *world
}

type reading struct {
	Title, Text string
	Entries     []entry
	unread      []string
}

var framePlace = regexp.MustCompile("\x00[0-9]+\x00")

// read returns a document, with each of its frames in its place.
func (w *world) read(ctx context.Context, scope int, q Query) (whole reading, err error) {
	if err := w.discover(ctx); err != nil {
		return whole, err
	}
	if err := w.checkAttributes(ctx, q.CSS); err != nil {
		return whole, err
	}
	var own reading
	if err := w.call(ctx, &own, "observe", object{"scope": scope, "css": q.CSS, "all": q.All, "detail": q.Detail}); err != nil {
		return whole, err
	}
	texts := map[string]string{}
	for _, e := range own.Entries {
		if e.w = w; !e.Frame {
			whole.Entries = append(whole.Entries, e)
			continue
		}
		var inner reading
		err := node{w, e.ID}.enter(ctx, func(ctx context.Context, w *world) (err error) {
			inner, err = w.read(ctx, 0, q)
			return err
		})
		if err == nil && q.Detail {
			err = node{w, e.ID}.placeBoxes(ctx, inner.Entries)
		}
		if err != nil {
			whole.unread = keep(whole.unread, w.tab.s.secrets.show(cmp.Or(e.Name, "a frame"), maxNameShown)+": "+err.Error())
			continue
		}
		texts["\x00"+strconv.Itoa(e.ID)+"\x00"] = inner.Text
		whole.Entries, whole.unread = append(whole.Entries, inner.Entries...), append(whole.unread, inner.unread...)
	}
	whole.Title = own.Title
	whole.Text = strings.TrimSpace(framePlace.ReplaceAllStringFunc(own.Text, func(place string) string { return texts[place] }))
	return whole, nil
}

// placeBoxes moves boxes from the frame in an element to the page around it.
func (n node) placeBoxes(ctx context.Context, entries []entry) error {
	var view struct{ X, Y, Scale float64 }
	if err := n.call(ctx, &view, "frameView"); err != nil {
		return err
	}
	for _, e := range entries {
		b := e.Box
		*b = Box{view.X + b.X*view.Scale, view.Y + b.Y*view.Scale, b.Width * view.Scale, b.Height * view.Scale}
	}
	return nil
}

// Observe reads the current tab, through its frames and shadow roots.
func (s *Session) Observe(ctx context.Context, q Query) (Observation, error) {
	textLimit, limit := *cmp.Or(q.MaxText, new(defaultText)), *cmp.Or(q.Limit, new(defaultElements))
	if min(textLimit, limit, q.TextOffset, q.Offset) < 0 || textLimit > maxText || limit > maxElements {
		return Observation{}, fmt.Errorf("maxText is from 0 to %d, limit is from 0 to %d, and no offset is negative", maxText, maxElements)
	}
	return onTab(ctx, s, navigationTimeout, func(ctx context.Context, t *tab) (o Observation, err error) {
		if err := cmp.Or(q.Within.validate(&s.secrets), s.secrets.checkSelector(q.CSS)); err != nil {
			return o, err
		}
		var page reading
		err = retry(ctx, actionTimeout, func(ctx context.Context, _ bool) (err error) {
			var scope node
			if q.Within == nil {
				scope.w, err = t.mainWorld(ctx)
			} else if scope, err = t.find(ctx, q.Within); err != nil {
				err = fmt.Errorf("within %s: %w", q.Within, err)
			}
			if err == nil {
				page, err = scope.w.read(ctx, scope.id, q)
			}
			return err
		})
		if err != nil {
			return o, err
		}
		o = Observation{URL: locked(s, t.address), Title: s.secrets.show(page.Title, maxNameShown), UnreadFrames: page.unread, News: s.takeNews()}
		var moreText, moreElements string
		o.Text, moreText = excerpt(s.secrets.scrub(page.Text), q, textLimit)
		o.Elements, moreElements = s.list(page.Entries, q, limit)
		o.Truncated = strings.TrimSpace(moreText + " " + moreElements)
		return o, nil
	})
}

func holds(text, search string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(search))
}

// excerpt returns the part of a text that was asked for, and a note on the rest.
func excerpt(text string, q Query, limit int) (part, more string) {
	if q.Search != "" {
		// A match comes with the end of its line, and with what leads up to it.
		around := regexp.MustCompile(`(?i).{0,200}` + regexp.QuoteMeta(strings.ToValidUTF8(clip(q.Search, maxTextShown), "")) + `.{0,300}`)
		var found []string
		for line := range strings.Lines(text) {
			if holds(line, q.Search) {
				found = append(found, around.FindAllString(line, 100)...)
			}
		}
		text = strings.Join(found, "\n")
	}
	rest := strings.ToValidUTF8(text[min(q.TextOffset, len(text)):], "")
	if limit == 0 {
		return "", ""
	}
	if len(rest) <= limit {
		return rest, ""
	}
	part = clip(rest, limit)
	left := len(rest) - len(part) + len("…")
	return part, fmt.Sprintf("%d more bytes of text: use search, target or textOffset: %d.", left, len(text)-left)
}

// list returns the elements that were asked for, and a note on the rest.
func (s *Session) list(entries []entry, q Query, limit int) (elements []Element, more string) {
	elements = []Element{}
	room := limit * bytesPerElement
	if q.Limit != nil || q.Detail {
		room = 4 << 20
	}
	matched := 0
	for _, e := range entries {
		shown := s.present(e.Element, q)
		if q.Search != "" && !holds(strings.Join(append([]string{shown.Role, shown.Name, shown.Near, shown.Hint, shown.Value, shown.Href}, shown.Options...), "\n"), q.Search) {
			continue
		}
		if matched++; matched <= q.Offset || len(elements) >= limit || room <= 0 {
			continue
		}
		shown.Ref = s.refs.refOf(node{e.w, e.ID}, identity{e.Role, e.Name, e.Anchor})
		elements = append(elements, shown)
		encoded, _ := json.Marshal(shown) // its fields always encode
		room -= len(encoded)
	}
	if next := q.Offset + len(elements); next < matched && limit > 0 {
		more = fmt.Sprintf("%d more elements: use search, target or offset: %d.", matched-next, next)
	}
	return elements, more
}

// present scrubs an element, and cuts it less if it was singled out.
func (s *Session) present(e Element, q Query) Element {
	scale := 1
	if q.Within != nil || q.CSS != "" || q.Detail {
		scale = 10
	}
	for field, limit := range map[*string]int{
		&e.Role: maxNameShown, &e.Name: maxNameShown, &e.Near: maxNearShown, &e.Hint: maxNearShown, &e.Value: maxTextShown,
		&e.Href: maxHrefShown, &e.Min: maxNearShown, &e.Max: maxNearShown, &e.Tag: maxNearShown,
	} {
		*field = s.secrets.show(*field, limit*scale)
	}
	options := e.Options
	e.Options = nil
	for i, option := range options {
		if i == maxOptionsShown*scale {
			e.Options = append(e.Options, fmt.Sprintf("… %d more", len(options)-i))
			break
		}
		e.Options = append(e.Options, s.secrets.show(option, maxNameShown))
	}
	attributes := e.Attributes
	e.Attributes = map[string]string{}
	for name, value := range attributes {
		e.Attributes[s.secrets.show(name, maxNearShown)] = s.secrets.show(value, maxHrefShown)
	}
	if b := e.Box; b != nil {
		round := func(v float64) float64 { return math.Round(v*10) / 10 }
		e.Box = &Box{round(b.X), round(b.Y), round(b.Width), round(b.Height)}
	}
	return e
}
