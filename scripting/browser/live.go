package browser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
)

// Frame is a picture of the current tab, for a person.
type Frame struct {
	URL string
	// Width and Height are the page's, in the pixels that an [Input] is in.
	Width, Height int
	// Image is a JPEG.
	Image []byte
}

// Input is something that a person does in a live view.
type Input struct {
	// Type is click, down, up, move, wheel, key or text.
	Type string `json:"type"`
	Point
	// Button is left, right or middle, and Clicks is 2 for a double click.
	Button string  `json:"button,omitempty"`
	Clicks int     `json:"clicks,omitempty"`
	DeltaX float64 `json:"deltaX,omitempty"`
	DeltaY float64 `json:"deltaY,omitempty"`
	// Key is a key or a chord, such as "Enter" or "Control+a".
	Key  string `json:"key,omitempty"`
	Text string `json:"text,omitempty"`
}

func (t *tab) painted(from string, e *event) {
	var frame struct{ SessionID int }
	_ = json.Unmarshal(e.raw, &frame) // it has been read once already
	t.s.conn.post(from, "Page.screencastFrameAck", object{"sessionId": frame.SessionID})
	t.painting = e
}

// Watch calls show with a picture whenever the current tab changes, until ctx
// ends. A tab that opens meanwhile becomes current, as a sign-in's pop-up must.
// A slow show misses pictures, but never the last.
func (s *Session) Watch(ctx context.Context, show func(Frame)) error {
	var watched *tab
	stop := func() {
		if watched != nil {
			watched.send("Page.stopScreencast", nil)
		}
	}
	defer stop()
	newest := locked(s, func() int { return s.lastTab })
	for {
		var current *tab
		var painting *event
		var frame Frame
		err := s.await(ctx, func() bool {
			if n := len(s.tabs); n > 0 && s.tabs[n-1].number > newest {
				s.current = s.tabs[n-1]
				newest, s.news.switched = s.current.number, s.current.id()
			}
			if current = s.current; current != nil {
				painting, current.painting, frame.URL = current.painting, nil, current.address()
			}
			return current != nil && (current != watched || painting != nil)
		})
		if ctx.Err() != nil {
			return nil // that is how a view ends
		} else if err != nil {
			return err
		}
		if current != watched {
			stop()
			watched = current
			watched.send("Page.bringToFront", nil)
			watched.send("Page.startScreencast", object{"format": "jpeg", "quality": 70, "maxWidth": maxImageSide, "maxHeight": maxImageSide})
		} else if json.Unmarshal(painting.Data, &frame.Image) == nil {
			frame.Width, frame.Height = int(painting.Metadata.DeviceWidth), int(painting.Metadata.DeviceHeight)
			show(frame)
		}
	}
}

// Send gives the current tab what a person did.
func (s *Session) Send(ctx context.Context, in Input) error {
	button, err := checkButton(in.Button)
	if err != nil {
		return err
	}
	if len(in.Text) > maxValueBytes || in.Clicks < 0 || in.Clicks > 3 {
		return fmt.Errorf("an input has up to 3 clicks, or %d bytes of text", maxValueBytes)
	}
	_, err = onTab(ctx, s, actionTimeout, func(ctx context.Context, t *tab) (none struct{}, err error) {
		var replies []*reply
		switch clicks := max(in.Clicks, 1); in.Type {
		case "click":
			replies = t.clicks(in.Point, button, clicks, 0)
		case "down":
			s.held = button
			replies = append(replies, t.mouse("mousePressed", in.Point, button, clicks, 0))
		case "up":
			s.held = "none"
			replies = append(replies, t.mouse("mouseReleased", in.Point, button, clicks, 0))
		case "move":
			replies = append(replies, t.mouse("mouseMoved", in.Point, s.held, 0, 0))
		case "wheel":
			replies = append(replies, t.wheel(in.Point, Point{in.DeltaX, in.DeltaY}))
		case "key":
			keys, err := parseChord(in.Key)
			if err != nil {
				return none, errors.New("the key is not known") // it is not quoted, as it may be of a password
			}
			replies = t.strike(keys...)
		case "text":
			if in.Text != "" {
				replies = t.replaceSelection(in.Text)
			}
		default:
			return none, errors.New("an input's type is click, down, up, move, wheel, key or text")
		}
		return none, delivered(ctx, replies...)
	})
	return err
}

// Attend leaves a headed browser to a person, with its dialogs and file
// choosers, and returns once they have closed its tabs.
func (s *Session) Attend(ctx context.Context) error {
	s.update(func() {
		s.attended = true
		for session := range s.targets {
			s.conn.post(session, "Page.setInterceptFileChooserDialog", object{"enabled": false})
		}
	})
	if err := s.await(ctx, func() bool { return len(s.tabs) == 0 }); !errors.Is(err, errGone) {
		return err
	}
	return nil
}
