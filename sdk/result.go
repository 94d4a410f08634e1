package sdk

import (
	"errors"
	"fmt"

	"foundry/sdk/api"
	"foundry/sdk/internal/codec"
)

// Result is a tool's answer in several parts:
//
//	sdk.Result{sdk.Text("Sales by month:"), sdk.Image("image/png", chart)}
type Result []Content

// Content is one part of a [Result]. Make it with [Text], [JSON] or [Image].
type Content struct {
	wire api.Content
	err  error
}

// Text returns a part that the model reads as it is.
func Text(text string) Content {
	return Content{wire: api.Content{Type: api.ContentText, Text: text}}
}

// JSON returns a part that holds v as JSON. If v cannot be encoded, the call
// that returns the part fails.
func JSON(v any) Content {
	data, err := codec.Marshal(v)
	if err != nil {
		return Content{err: fmt.Errorf("the result cannot be sent as JSON: %w", err)}
	}
	return Content{wire: api.Content{Type: api.ContentJSON, JSON: data}}
}

// Image returns a part that holds an image of type image/png, image/jpeg,
// image/gif or image/webp.
func Image(mimeType string, data []byte) Content {
	return Content{wire: api.Content{Type: api.ContentImage, MIMEType: mimeType, Data: data}}
}

func resultOf(out any) Result {
	switch out := out.(type) {
	case string:
		return Result{Text(out)}
	case Content:
		return Result{out}
	case []Content:
		return out
	case Result:
		return out
	}
	return Result{JSON(out)}
}

func (r Result) wire() (api.Result, error) {
	content := make([]api.Content, len(r))
	for i, part := range r {
		if part.err != nil {
			return api.Result{}, part.err
		}
		if part.wire.Type == "" {
			return api.Result{}, errors.New("the result has an empty part; make each with sdk.Text, sdk.JSON or sdk.Image")
		}
		content[i] = part.wire
	}
	return api.Result{Content: content}, nil
}
