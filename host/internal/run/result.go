package run

import (
	"encoding/json"
	"fmt"
	"strings"

	"foundry/host/internal/loop"
	"foundry/sdk/api"
)

// Limits on the images of one result or message. Providers refuse larger ones,
// and an image that they refuse would spoil every later request.
const (
	maxImageBytes = 5 << 20
	maxImages     = 20
)

// readResult decodes a plugin's output.
func readResult(output []byte) (loop.Result, error) {
	var result api.Result
	if len(output) > 0 {
		if err := json.Unmarshal(output, &result); err != nil {
			return loop.Result{}, fmt.Errorf(`the plugin's output is not a result such as {"content":[{"type":"text","text":"..."}]}: %w`, err)
		}
	}
	var content, images []api.Content
	for _, c := range result.Content {
		switch {
		case c.Type == api.ContentText:
			content = append(content, api.Content{Type: c.Type, Text: c.Text})
		case c.Type == api.ContentJSON && len(c.JSON) > 0:
			content = append(content, api.Content{Type: c.Type, JSON: c.JSON})
		case c.Type == api.ContentImage:
			image, err := imageContent(c.Data)
			if err == nil && len(images) == maxImages {
				err = fmt.Errorf("a result has at most %d", maxImages)
			}
			if err != nil {
				content = append(content, api.Text(fmt.Sprintf("[An image was left out: %v.]", err))...)
			} else {
				images = append(images, image)
			}
		default:
			content = append(content, api.Text(fmt.Sprintf("[Content of the unknown type %.40q was left out.]", c.Type))...)
		}
	}
	return loop.Result{Content: append(content, images...), Pinned: result.Pin}, nil
}

// imageContent returns an image as content. Its type is read from its bytes, since a
// provider refuses one that is labelled wrongly.
func imageContent(data []byte) (api.Content, error) {
	head, mimeType := string(data[:min(len(data), 12)]), ""
	switch {
	case len(data) > maxImageBytes:
		return api.Content{}, fmt.Errorf("it is larger than %d MiB", maxImageBytes>>20)
	case strings.HasPrefix(head, "\x89PNG\r\n\x1a\n"):
		mimeType = "image/png"
	case strings.HasPrefix(head, "\xff\xd8\xff"):
		mimeType = "image/jpeg"
	case strings.HasPrefix(head, "GIF8"):
		mimeType = "image/gif"
	case strings.HasPrefix(head, "RIFF") && strings.HasSuffix(head, "WEBP"):
		mimeType = "image/webp"
	default:
		return api.Content{}, fmt.Errorf("it is not a PNG, JPEG, GIF or WebP")
	}
	return api.Content{Type: api.ContentImage, MIMEType: mimeType, Data: data}, nil
}

// cut keeps the start of a text that is over the limit, and says so.
func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return fmt.Sprintf("%s\n[Cut: this is the first %d of %d bytes.]", strings.ToValidUTF8(text[:limit], ""), limit, len(text))
}
