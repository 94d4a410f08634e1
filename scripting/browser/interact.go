package browser

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	maxValueBytes = 1 << 20
	maxRepeat     = 1000
)

// Action is one thing to do on a page.
type Action struct {
	// Op is click, dblclick, hover, drag, fill, type, press, select, check, uncheck, upload, scroll or wait.
	Op     string
	Target *Target
	// Value is the text to fill or type, the key to press, the direction to
	// scroll in, or the text to wait for.
	Value string
	// Values are the options to select, or the files to upload.
	Values []string
	// Secret is filled in place of Value.
	Secret *Secret

	// Position is a point from the target's top left corner, or without a target from the window's.
	Position *Point
	// Button is left, right or middle. Modifiers are held during a click.
	Button    string
	Modifiers []string
	// Count is how often to click, or to press.
	Count int
	// To and ToPosition are where a drag ends, as Target and Position are where it starts.
	To         *Target
	ToPosition *Point
	// By is how far to drag or to scroll.
	By *Point
	// Via are points that a drag passes through first, as distances from its start.
	Via []Point

	// State is what to wait for a target to be: visible, hidden or enabled.
	State string
	// URL is a part of the address to wait for, and Pause a time to wait in any case.
	URL   string
	Pause time.Duration

	// Dialog answers each confirm or prompt that the action opens.
	Dialog *Answer
	// TimeoutMS is how long the target may take to be ready: 10 s for 0.
	TimeoutMS int
}

// Point is a place or a distance, in CSS pixels.
type Point struct {
	X float64 `json:"x,omitempty"`
	Y float64 `json:"y,omitempty"`
}

// Scroll is how far something is scrolled, and can be.
type Scroll struct {
	X    int `json:"x"`
	Y    int `json:"y"`
	MaxX int `json:"maxX"`
	MaxY int `json:"maxY"`
}

// act is an action under way.
type act struct {
	Action
	tab     *tab
	timeout time.Duration
	before  mark
	on      node // what it found
	drawn   bool // the page has drawn since
	result  Result
}

var ops = map[string]struct {
	do          func(*act, context.Context) error
	needsTarget bool
}{
	"click":    {do: (*act).click},
	"dblclick": {do: (*act).click},
	"hover":    {do: (*act).hover},
	"drag":     {do: (*act).drag},
	"scroll":   {do: (*act).scroll},
	"press":    {do: (*act).press},
	"type":     {do: (*act).typeText},
	"wait":     {do: (*act).wait},
	"fill":     {(*act).fill, true},
	"select":   {(*act).choose, true},
	"check":    {(*act).check, true},
	"uncheck":  {(*act).check, true},
	"upload":   {(*act).upload, true},
}

// Interact waits until an action's target can take it, does it with the input
// events that a person would cause, and waits for what it sets off.
func (s *Session) Interact(ctx context.Context, action Action) (Result, error) {
	op, known := ops[action.Op]
	timeout, err := timeoutOf(action.TimeoutMS, actionTimeout)
	switch {
	case !known:
		err = fmt.Errorf("there is no op %q; use one of %s", clip(action.Op, 40), strings.Join(slices.Sorted(maps.Keys(ops)), ", "))
	case op.needsTarget && action.Target == nil:
		err = fmt.Errorf("%s needs a target", action.Op)
	case action.Secret != nil && action.Op != "fill":
		err = errors.New("only fill takes a secret")
	case len(action.Value) > maxValueBytes:
		err = fmt.Errorf("the value is over the limit of %d bytes", maxValueBytes)
	case action.Count < 0 || max(action.Count, len(action.Via)) > maxRepeat:
		err = fmt.Errorf("a count, or the points of a drag, may be up to %d", maxRepeat)
	case action.Pause < 0 || action.Pause > maxTimeout:
		err = fmt.Errorf("a pause is at most %s", maxTimeout)
	default:
		err = cmp.Or(err, action.Target.validate(&s.secrets), action.To.validate(&s.secrets))
	}
	if err != nil {
		return Result{}, err
	}
	return onTab(ctx, s, timeout+action.Pause+navigationTimeout+actionTimeout, func(ctx context.Context, t *tab) (Result, error) {
		s.update(func() { s.answer = action.Dialog })
		defer s.update(func() { s.answer = nil })
		a := &act{Action: action, tab: t, timeout: timeout, before: t.begin()}
		if err := op.do(a, ctx); err != nil {
			if a.Target != nil {
				return Result{}, fmt.Errorf("%s %s: %w", a.Op, clip(a.Target.String(), 200), err)
			}
			return Result{}, fmt.Errorf("%s: %w", a.Op, err)
		}
		r, err := a.settle(ctx)
		r.Value, r.Scroll = a.result.Value, a.result.Scroll
		return r, err
	})
}

// settle waits for what an action set off: a navigation, a new tab, a download or a fetch.
func (a *act) settle(ctx context.Context) (Result, error) {
	t, s, before := a.tab, a.tab.s, a.before
	limited, cancel := context.WithTimeout(ctx, navigationTimeout)
	defer cancel()
	switch {
	case a.drawn:
	case a.on.w != nil:
		a.on.w.flush(limited)
	default:
		t.flush(limited)
	}
	loaded := true
	navigating := func() bool { return t.requested || t.starts > before.starts }
	if !locked(s, navigating) {
		t.awaitFetches(limited)
	}
	if locked(s, navigating) {
		loaded = t.awaitLoad(limited, navigationTimeout)
		t.awaitFetches(limited)
		// A navigation that came to nothing has usually become a download.
		s.allow(limited, lateFetch, func() bool {
			return t.commits > before.commits || t.moves > before.moves || len(s.downloads) > before.downloads || t.closed
		})
	}
	s.allow(limited, lateStart, func() bool { return !t.opening || t.closed })
	s.allow(limited, lateLoad, func() bool {
		for _, opened := range s.news.tabs {
			if opened.loading && opened.commits == 0 && !opened.closed {
				return false
			}
		}
		return true
	})
	s.allow(limited, lateLoad, func() bool { return !t.saving || len(s.downloads) > before.downloads || s.process == nil })
	s.awaitDownloads(limited, before.downloads)
	if err := t.loadFailure(before, ""); err != nil {
		return Result{}, fmt.Errorf("that was done, but the page that it led to did not load: %w", err)
	}
	if locked(s, func() bool { return !t.closed && (t.commits > before.commits || t.url != before.url) }) || !loaded {
		return t.arrival(ctx, loaded), nil
	}
	return Result{News: s.takeNews()}, ctx.Err()
}

// onTarget finds the target and calls attempt, until that no longer asks to wait.
// An attempt that has had an effect must not ask to.
func (a *act) onTarget(ctx context.Context, attempt func(ctx context.Context, again bool) error) error {
	settleAt := time.Now().Add(min(lateFetch, a.timeout/2))
	return retry(ctx, a.timeout, func(ctx context.Context, again bool) error {
		found, err := a.tab.findAll(ctx, a.Target, a.Op == "upload")
		if err != nil {
			return err
		}
		// A sentence may mention the item of a menu that is still opening.
		if found.isWeak() && time.Now().Before(settleAt) {
			return notYet("it is only a part of a longer text")
		}
		if a.on, err = a.tab.only(ctx, found); err != nil {
			return err
		}
		return attempt(ctx, again)
	})
}

// delivered waits for input to be handled. A page that the input has closed or left has handled it.
func delivered(ctx context.Context, replies ...*reply) error {
	if err := waitAll(ctx, replies...); !errors.Is(err, errDetached) {
		return err
	}
	return nil
}

var directions = map[string]object{
	"up": {"x": 0, "y": -1, "unit": "page"}, "down": {"x": 0, "y": 1, "unit": "page"},
	"left": {"x": -1, "y": 0, "unit": "page"}, "right": {"x": 1, "y": 0, "unit": "page"},
	"top": {"x": 0, "y": -1, "unit": "all"}, "bottom": {"x": 0, "y": 1, "unit": "all"},
}

func (a *act) scroll(ctx context.Context) error {
	how, known := directions[a.Value]
	switch {
	case a.By != nil:
		how = object{"x": a.By.X, "y": a.By.Y, "unit": "pixel"}
	case a.Value == "" && a.Target != nil:
		how = object{"unit": "pixel"}
	case a.Value == "":
		how = directions["down"]
	case !known:
		return errors.New("the value is up, down, left, right, top, bottom, or a distance")
	}
	var moved struct {
		Scroll *Scroll
		Unused *Point
	}
	at := Point{viewportWidth / 2, viewportHeight / 2}
	err := retry(ctx, a.timeout, func(ctx context.Context, _ bool) (err error) {
		if a.Target != nil {
			a.on, err = a.tab.find(ctx, a.Target)
		} else {
			a.on.w, err = a.tab.mainWorld(ctx)
		}
		if err == nil {
			err = a.on.call(ctx, &moved, "scroll", how)
		}
		if err == nil && moved.Unused != nil && a.Target != nil {
			at, _, err = a.on.aim(ctx, aiming{Covered: true})
		}
		return err
	})
	if a.result.Scroll = moved.Scroll; err != nil || moved.Unused == nil {
		return err
	}
	// The page may do its own scrolling, as a map does.
	return delivered(ctx, a.tab.wheel(at, *moved.Unused))
}

func (a *act) wait(ctx context.Context) error {
	if a.Target == nil && a.Value != "" {
		a.Target = &Target{Text: a.Value}
	} else if a.Value != "" {
		return errors.New("give a target or a text to wait for, not both; a target can have a text of its own")
	}
	if !slices.Contains([]string{"", "visible", "hidden", "enabled"}, a.State) {
		return errors.New("the state is visible, hidden or enabled")
	}
	if err := sleep(ctx, a.Pause); err != nil {
		return err
	}
	return retry(ctx, a.timeout, func(ctx context.Context, _ bool) error {
		if address := locked(a.tab.s, a.tab.address); !strings.Contains(address, a.URL) {
			return notYet("the address is still " + address)
		}
		if a.Target == nil {
			return nil
		}
		return a.checkState(ctx)
	})
}

// checkState is content with any match, since waiting changes nothing.
func (a *act) checkState(ctx context.Context) error {
	found, err := a.tab.findAll(ctx, a.Target, false)
	_, stale := errors.AsType[staleError](err)
	_, noScope := errors.AsType[notYet](err)
	if a.State == "hidden" && (stale || noScope) {
		return nil
	} else if err != nil {
		return err
	}
	visible := false
	for _, n := range found.matches {
		var state struct{ Visible, Disabled bool }
		if err := n.call(ctx, &state, "state"); err != nil {
			return err
		}
		if visible = visible || state.Visible; state.Visible && (a.State != "enabled" || !state.Disabled) {
			if a.State == "hidden" {
				return notYet("it is still visible")
			}
			return nil
		}
	}
	switch {
	case a.State == "hidden":
		return nil
	case visible:
		return notYet("it is still disabled")
	}
	return found.absence()
}
