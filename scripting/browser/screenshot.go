package browser

import (
	"bytes"
	"context"
	"errors"
	"image"
	_ "image/jpeg" // for DecodeConfig
	_ "image/png"
	"math"
)

const (
	// maxImageSide is the most that models take without scaling it themselves.
	maxImageSide = 1568
	// maxShotHeight is how much of a page can be scaled to that, and still be made out.
	maxShotHeight = 6000
	maxPNGBytes   = 1 << 20
)

// Shot says what to take a picture of. Its zero value is the window.
type Shot struct {
	Target   *Target
	FullPage bool
}

// Image is a screenshot.
type Image struct {
	// Data is a PNG, or a JPEG where that would be large.
	Data   []byte `json:"-"`
	Width  int    `json:"width"`
	Height int    `json:"height"`
	// Scale is the image's pixels to one of the page's, if that is not 1.
	Scale float64 `json:"scale,omitempty"`
	// Truncated says that the page goes on below.
	Truncated bool `json:"truncated,omitempty"`
}

// Screenshot takes a picture of the current tab, of at most 1,568 pixels a side.
// Secrets that were filled in are drawn as dots.
func (s *Session) Screenshot(ctx context.Context, shot Shot) (Image, error) {
	if err := shot.Target.validate(&s.secrets); err != nil {
		return Image{}, err
	}
	return onTab(ctx, s, navigationTimeout, func(ctx context.Context, t *tab) (img Image, err error) {
		err = retry(ctx, actionTimeout, func(ctx context.Context, _ bool) (err error) {
			img, err = t.screenshot(ctx, shot)
			return err
		})
		return img, err
	})
}

func (t *tab) screenshot(ctx context.Context, shot Shot) (img Image, err error) {
	w, err := t.mainWorld(ctx)
	if err != nil {
		return img, err
	}
	t.send("Page.bringToFront", nil)
	var area Box
	if shot.Target != nil {
		if area, err = t.boxOf(ctx, shot.Target); err != nil {
			return img, err
		}
	}
	if t.s.secrets.any() {
		if err := w.concealSecrets(ctx); err != nil {
			return img, err
		}
	}
	var view struct {
		Window, Page Box
		Density      float64
	}
	if err := w.call(ctx, &view, "view"); err != nil {
		return img, err
	}
	beyond := shot.FullPage
	switch {
	case shot.Target != nil:
		beyond = area.X < 0 || area.Y < 0 || area.X+area.Width > view.Window.Width || area.Y+area.Height > view.Window.Height
		area.X, area.Y = area.X+view.Window.X, area.Y+view.Window.Y
	case shot.FullPage:
		area = view.Page
	default:
		area = view.Window
	}
	if area.Width < 1 || area.Height < 1 {
		return img, errors.New("there is nothing to take a picture of")
	}
	img.Truncated = area.Height > maxShotHeight
	area.Width, area.Height = min(area.Width, maxShotHeight), min(area.Height, maxShotHeight)
	scale := min(1, maxImageSide/max(area.Width, area.Height))
	params := object{"captureBeyondViewport": beyond, "optimizeForSpeed": true}
	if shot != (Shot{}) || scale/view.Density != 1 {
		params["clip"] = object{"x": area.X, "y": area.Y, "width": area.Width, "height": area.Height, "scale": scale / view.Density}
	}
	var captured struct{ Data []byte }
	err = t.send("Page.captureScreenshot", params).wait(ctx, &captured)
	if err == nil && len(captured.Data) > maxPNGBytes {
		params["format"], params["quality"] = "jpeg", 75
		err = t.send("Page.captureScreenshot", params).wait(ctx, &captured)
	}
	if err != nil {
		return img, err
	}
	size, _, err := image.DecodeConfig(bytes.NewReader(captured.Data))
	img.Data, img.Width, img.Height = captured.Data, size.Width, size.Height
	if scale < 1 {
		img.Scale = math.Round(scale*1000) / 1000
	}
	return img, err
}

// boxOf scrolls to a target, and returns where it is in the window.
func (t *tab) boxOf(ctx context.Context, target *Target) (box Box, err error) {
	n, err := t.find(ctx, target)
	if err != nil {
		return box, err
	}
	err = n.call(ctx, &box, "box")
	for frame := n.w.owner; frame.w != nil && err == nil; frame = frame.w.owner {
		err = frame.placeBoxes(ctx, []entry{{Element: Element{Box: &box}}})
	}
	return box, err
}
