package main

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"

	"foundry/sdk"
)

// maxBody is as much as a guest can convert well within a call's time and memory.
const maxBody = 4 << 20

// readable returns a response's body as UTF-8 text, and HTML as Markdown unless raw.
func readable(resp *sdk.Response, raw bool) (string, error) {
	contentType := resp.Header("Content-Type")
	mediaType, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	mediaType = strings.TrimSpace(mediaType)

	body, note := resp.Body, ""
	if len(body) > maxBody {
		end := maxBody
		for end > maxBody-utf8.UTFMax && !utf8.RuneStart(body[end]) {
			end--
		}
		body, note = body[:end], fmt.Sprintf("\n\n[Only the first %d MiB of this document were read.]", maxBody>>20)
	}
	if !isText(mediaType, body) {
		return "", fmt.Errorf("it is not text, but %d bytes of %s", len(resp.Body), cmp.Or(mediaType, "an unknown type"))
	}
	text, err := decode(body, contentType)
	if err == nil && !raw && isHTML(mediaType, text) {
		text, err = markdown(text, resp.URL)
	}
	if err != nil {
		return "", err
	}
	return text + note, nil
}

// isText looks at the bytes of any type that it does not know, since servers
// give source files and logs all sorts of types.
func isText(mediaType string, body []byte) bool {
	if strings.HasPrefix(mediaType, "text/") || strings.HasSuffix(mediaType, "json") || strings.HasSuffix(mediaType, "xml") {
		return true
	}
	if bytes.HasPrefix(body, []byte("%PDF-")) || bytes.IndexByte(body, 0) >= 0 {
		return false
	}
	return mediaType == "" || utf8.Valid(body)
}

func isHTML(mediaType, text string) bool {
	if mediaType != "" {
		return mediaType == "text/html" || mediaType == "application/xhtml+xml"
	}
	start := strings.ToLower(strings.TrimSpace(text[:min(len(text), 256)]))
	return strings.HasPrefix(start, "<!doctype html") || strings.HasPrefix(start, "<html")
}

// decode goes by a byte-order mark, the header, or a meta tag, in that order.
func decode(body []byte, contentType string) (string, error) {
	encoding, name, certain := charset.DetermineEncoding(body, contentType)
	// Windows-1252 is also the guess for anything whose first kilobyte is ASCII.
	if isUTF8 := name == "utf-8" || name == "windows-1252" && !certain; !isUTF8 || !utf8.Valid(body) {
		var err error
		if body, err = encoding.NewDecoder().Bytes(body); err != nil {
			return "", fmt.Errorf("it cannot be read as %s: %w", name, err)
		}
	}
	return strings.TrimPrefix(string(body), "\ufeff"), nil
}
