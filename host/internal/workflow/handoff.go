package workflow

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
)

// Frame is one picture of a page that has been handed to a person.
type Frame struct {
	// Sequence counts the frames of a hand-off, from 1.
	Sequence int64  `json:"sequence"`
	URL      string `json:"url"`
	// Width and Height are those of the space in which input is given.
	Width  int `json:"width"`
	Height int `json:"height"`
	// Image is a JPEG.
	Image []byte `json:"image"`
}

// liveView is a page that a person can see and use.
type liveView interface {
	// Watch gives frames until its context ends.
	Watch(ctx context.Context, frame func(Frame)) error
	Send(ctx context.Context, input json.RawMessage) error
}

// ErrHandedBack means that a hand-off is over.
var ErrHandedBack = errors.New("the hand-off is over")

// View is a hand-off that is under way. It is safe for concurrent use.
type View struct {
	page liveView
	// over ends with the hand-off, or when the page cannot be watched.
	over context.Context

	mu      sync.Mutex
	frame   Frame
	changed chan struct{}
}

// View returns the hand-off of a tool call, or nil if this process has none.
func (m *Manager) View(callID string) *View {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.views[callID]
}

// Next returns the latest frame once it is later than after, or else when ctx ends.
func (v *View) Next(ctx context.Context, after int64) (Frame, error) {
	for {
		v.mu.Lock()
		frame, changed := v.frame, v.changed
		v.mu.Unlock()
		if frame.Sequence > after {
			return frame, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return frame, nil
		case <-v.over.Done():
			return Frame{}, context.Cause(v.over)
		}
	}
}

// Send gives the page a person's input, which is kept nowhere.
func (v *View) Send(ctx context.Context, input json.RawMessage) error {
	if err := context.Cause(v.over); err != nil {
		return err
	}
	return v.page.Send(ctx, input)
}

func (v *View) show(frame Frame) {
	v.mu.Lock()
	defer v.mu.Unlock()
	frame.Sequence = v.frame.Sequence + 1
	close(v.changed)
	v.frame, v.changed = frame, make(chan struct{})
}

// handOff gives a page to a person, and returns when they hand it back.
func (c *call) handOff(ctx context.Context, reason string, page liveView) error {
	over, end := context.WithCancelCause(ctx)
	view := &View{page: page, over: over, changed: make(chan struct{})}
	var watching sync.WaitGroup
	watching.Go(func() {
		if err := page.Watch(over, view.show); err != nil {
			end(err)
		}
	})
	m, callID := c.manager, c.script.origin.CallID
	m.mu.Lock()
	m.views[callID] = view
	m.mu.Unlock()
	defer func() {
		m.mu.Lock()
		delete(m.views, callID)
		m.mu.Unlock()
		end(ErrHandedBack)
		watching.Wait()
	}()
	defer c.script.clock.pause()()
	hasWindow := c.Browser.Headed || c.Browser.Remote != ""
	return c.script.host.HandOff(ctx, clip(c.script.scrubber.String(reason), 1000), hasWindow)
}

// Login shows a window on the grant's profile, and returns when the person has closed it.
func (m *Manager) Login(ctx context.Context, g *Grant, url string) (blocked string, err error) {
	s := m.enter(g, "", "")
	defer m.leave(s)
	err = browserKit.login(ctx, &call{scope: s}, url)
	if refusals := s.browserNet.unlisted(); len(refusals) > 0 {
		blocked = describeRefusals(refusals, g.Remedy)
	}
	return blocked, err
}
