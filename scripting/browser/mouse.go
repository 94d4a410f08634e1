package browser

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"runtime"
)

const dragSteps = 6

var buttonBits = map[string]int{"none": 0, "left": 1, "right": 2, "middle": 4}

func checkButton(button string) (string, error) {
	if button = cmp.Or(button, "left"); buttonBits[button] == 0 {
		return "", errors.New("the button is left, right or middle")
	}
	return button, nil
}

// mouse sends an event. For a move, button is the one that is held, or "none".
func (t *tab) mouse(kind string, at Point, button string, clicks, modifiers int) *reply {
	t.pointer, t.typed = at, false
	held := buttonBits[button]
	if kind == "mouseReleased" {
		held = 0
	}
	return t.send("Input.dispatchMouseEvent", object{
		"type": kind, "x": at.X, "y": at.Y, "button": button, "buttons": held, "clickCount": clicks, "modifiers": modifiers,
		"force": min(float64(held), 0.5),
	})
}

func (t *tab) wheel(at, by Point) *reply {
	return t.send("Input.dispatchMouseEvent", object{"type": "mouseWheel", "x": at.X, "y": at.Y, "deltaX": by.X, "deltaY": by.Y})
}

// clicks sends a move and its presses together, since a move alone waits for the next frame.
func (t *tab) clicks(at Point, button string, count, modifiers int) []*reply {
	replies := []*reply{t.mouse("mouseMoved", at, "none", 0, modifiers)}
	for n := 1; n <= count; n++ {
		replies = append(replies, t.mouse("mousePressed", at, button, n, modifiers), t.mouse("mouseReleased", at, button, n, modifiers))
	}
	return replies
}

// aiming is how a point on an element is chosen.
type aiming struct {
	Position *Point `json:"position"`
	Enabled  bool   `json:"enabled"` // the element must be
	Scroll   bool   `json:"scroll"`  // even if it is in view within its own frame
	Covered  bool   `json:"covered"` // the point may be
}

// aim returns a point in the window that hits the element, or the label that stands in for it.
func (n node) aim(ctx context.Context, how aiming) (Point, node, error) {
	var aimed struct {
		Point
		ID int
	}
	how.Scroll = how.Scroll && n.w.owner.w != nil
	err := n.call(ctx, &aimed, "aim", how)
	at := aimed.Point
	for frame := n.w.owner; frame.w != nil && err == nil; frame = frame.w.owner {
		inner := object{"x": at.X, "y": at.Y}
		err = frame.call(ctx, &at, "through", inner)
	}
	return at, node{n.w, aimed.ID}, err
}

// guarded is what an element's page has seen of the pointer.
type guarded struct{ Arrived, Missed, Dragging bool }

// approach brings the pointer to an element, and has its page keep a press from
// anything else until unguard is called.
func (n node) approach(ctx context.Context, how aiming) (Point, error) {
	t := n.w.tab
	at, aimed, err := n.aim(ctx, how)
	if err == nil && t.typed {
		// A hand starts from where it rests, which a menu that has opened there counts on.
		err = t.mouse("mouseMoved", Point{t.pointer.X + 1, t.pointer.Y}, "none", 0, 0).wait(ctx, nil)
	}
	if err == nil {
		err = aimed.call(ctx, nil, "guard")
	}
	if err == nil {
		err = t.mouse("mouseMoved", at, "none", 0, 0).wait(ctx, nil)
	}
	if err == nil && n.w.session != t.session {
		// Input reaches a frame in another process by where that was last drawn.
		var seen guarded
		if err = n.w.call(ctx, &seen, "guarded"); err == nil && !seen.Arrived {
			err = notYet("its frame is not under the pointer")
		}
	}
	if err != nil {
		n.w.start("unguard")
	}
	return at, err
}

const errMissed = notYet("something else came under the pointer")

// clickOn returns a reason to wait only if the page has had no click.
func (n node) clickOn(ctx context.Context, how aiming, button string, count, modifiers int) error {
	how.Enabled = true
	if _, err := n.approach(ctx, how); err != nil {
		return err
	}
	// Being hovered over may have moved or resized it.
	how.Scroll = false
	at, _, err := n.aim(ctx, how)
	if err != nil {
		n.w.start("unguard")
		return err
	}
	err = delivered(ctx, n.w.tab.clicks(at, button, count, modifiers)...)
	verdict := n.w.start("unguard")
	if err != nil {
		return final(err)
	}
	// During a navigation the verdict is held back, and the click has plainly arrived.
	limited, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		t := n.w.tab
		_ = t.s.await(limited, func() bool { return t.loading && !t.parsed })
		cancel()
	}()
	var seen guarded
	if verdict(limited, &seen) == nil && seen.Missed {
		return errMissed
	}
	return ctx.Err()
}

// final keeps an error from being taken for a reason to try again.
func final(err error) error {
	if _, passing := errors.AsType[notYet](err); passing || vanished(err) {
		return errors.New(err.Error())
	}
	return err
}

func (a *act) windowPoint() (Point, error) {
	if a.Position == nil {
		return Point{}, errors.New("it needs a target or a position")
	}
	return *a.Position, nil
}

func (a *act) click(ctx context.Context) error {
	button, err := checkButton(a.Button)
	if err != nil {
		return err
	}
	if button == "middle" && runtime.GOOS == "linux" && !a.tab.s.mayPaste() {
		return fmt.Errorf("the middle button can paste, and %w", errPaste)
	}
	modifiers := 0
	for _, name := range a.Modifiers {
		bit := modifierBits[keyName(name)]
		if modifiers |= bit; bit == 0 {
			return fmt.Errorf("%q is not a modifier; use Alt, Control, Meta or Shift", clip(name, 40))
		}
	}
	count := max(a.Count, 1)
	if a.Op == "dblclick" {
		count = 2
	}
	if a.Target == nil {
		at, err := a.windowPoint()
		if err != nil {
			return err
		}
		return delivered(ctx, a.tab.clicks(at, button, count, modifiers)...)
	}
	return a.onTarget(ctx, func(ctx context.Context, again bool) error {
		return a.on.clickOn(ctx, aiming{Position: a.Position, Scroll: again}, button, count, modifiers)
	})
}

// reach moves the pointer to the target or the position.
func (a *act) reach(ctx context.Context) (at Point, err error) {
	if a.Target != nil {
		err = a.onTarget(ctx, func(ctx context.Context, again bool) (err error) {
			at, err = a.on.approach(ctx, aiming{Position: a.Position, Scroll: again, Enabled: a.Op == "drag"})
			return err
		})
		return at, err
	}
	if at, err = a.windowPoint(); err != nil {
		return at, err
	}
	return at, delivered(ctx, a.tab.mouse("mouseMoved", at, "none", 0, 0))
}

func (a *act) unguard() {
	if a.on.w != nil {
		a.on.w.start("unguard")
	}
}

func (a *act) hover(ctx context.Context) error {
	defer a.unguard()
	_, err := a.reach(ctx)
	return err
}

// drag presses, moves and releases. If the page makes an HTML5 drag of that, the
// browser hands the drag over, and it is carried to the end with drag events.
func (a *act) drag(ctx context.Context) error {
	t := a.tab
	if (a.By != nil) == (a.To != nil || a.ToPosition != nil) {
		return errors.New("it needs one end: a target to drop on, a position, or a distance")
	}
	var goal node
	if a.To != nil {
		if err := retry(ctx, a.timeout, func(ctx context.Context, _ bool) (err error) {
			goal, err = t.find(ctx, a.To)
			return err
		}); err != nil {
			return fmt.Errorf("to %s: %w", a.To, err)
		}
	}
	defer a.unguard()
	from, err := a.reach(ctx)
	if err != nil {
		return err
	}
	t.s.update(func() { t.dragged = nil })
	t.send("Input.setInterceptDrags", object{"enabled": true})
	defer t.send("Input.setInterceptDrags", object{"enabled": false})
	at, dropped := from, false
	defer func() {
		if !dropped {
			t.send("Input.cancelDragging", nil)
			t.mouse("mouseReleased", at, "left", 1, 0)
		}
	}()
	if err := delivered(ctx, t.mouse("mousePressed", from, "left", 1, 0)); err != nil {
		return err
	}
	var data json.RawMessage
	move := func(to Point) {
		if data == nil && err == nil {
			at = to
			data, err = a.carry(ctx, to)
		}
	}
	for _, by := range a.Via {
		move(Point{from.X + by.X, from.Y + by.Y})
	}
	if a.To != nil && at == from {
		move(Point{from.X + 5, from.Y + 5}) // starts the drag before anything scrolls away
	}
	var to Point
	if err == nil {
		to, err = a.destination(ctx, from, goal)
	}
	for start, step := at, 1.0; step <= dragSteps; step++ {
		move(Point{start.X + (to.X-start.X)*step/dragSteps, start.Y + (to.Y-start.Y)*step/dragSteps})
	}
	if err != nil {
		return err
	}
	if at, dropped = to, true; data == nil {
		// Some pages act on where the pointer was at the move before the last.
		return delivered(ctx, t.mouse("mouseMoved", to, "left", 0, 0), t.mouse("mouseReleased", to, "left", 1, 0))
	}
	for _, kind := range []string{"dragEnter", "dragOver", "drop"} {
		if err := delivered(ctx, t.send("Input.dispatchDragEvent", object{"type": kind, "x": to.X, "y": to.Y, "data": data})); err != nil {
			return err
		}
	}
	return nil
}

func (a *act) destination(ctx context.Context, from Point, goal node) (to Point, err error) {
	switch {
	case a.By != nil:
		to = Point{from.X + a.By.X, from.Y + a.By.Y}
	case a.To == nil:
		to = *a.ToPosition
	default:
		// What is dragged may itself be over the goal.
		if err := retry(ctx, a.timeout, func(ctx context.Context, again bool) (err error) {
			to, _, err = goal.aim(ctx, aiming{Position: a.ToPosition, Scroll: again, Covered: true})
			return err
		}); err != nil {
			return to, fmt.Errorf("to %s: %w", a.To, err)
		}
	}
	if math.Hypot(to.X, to.Y) > 1e6 {
		return to, errors.New("it would end far outside the window")
	}
	return to, nil
}

// carry moves with the button held, and returns the data of an HTML5 drag once one has begun.
func (a *act) carry(ctx context.Context, to Point) (json.RawMessage, error) {
	t := a.tab
	if err := delivered(ctx, t.mouse("mouseMoved", to, "left", 0, 0)); err != nil {
		return nil, err
	}
	var seen guarded
	if a.on.w != nil {
		if err := a.on.w.call(ctx, &seen, "guarded"); err != nil {
			return nil, err
		}
	}
	if seen.Missed {
		return nil, errMissed
	}
	if seen.Dragging {
		t.s.allow(ctx, lateStart, func() bool { return t.dragged != nil })
	}
	return locked(t.s, func() json.RawMessage { return t.dragged }), nil
}
