// Fetch is a plugin that reads web pages as text, a page at a time.
package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"

	"foundry/sdk"
)

const (
	pageSize = 20_000
	// maxExcerpt is how much of an error page goes into the error.
	maxExcerpt = 500
)

func init() {
	sdk.Register(
		sdk.Info{Name: "fetch", Description: "Reads web pages as text."},
		sdk.Net{Rule: "GET *", Reason: "to read the pages that the model names"},
		sdk.NewTool("fetch", "Read a URL. HTML comes back as Markdown, and JSON and other text as they are. Long documents come in pages.", fetch, sdk.ReadOnly()),
	)
}

type fetchInput struct {
	URL  string `json:"url" jsonschema:"an http or https address"`
	Page uint   `json:"page,omitempty" jsonschema:"which page of a long document, from 1"`
	Raw  bool   `json:"raw,omitempty" jsonschema:"return HTML as its source"`
}

func fetch(ctx context.Context, in fetchInput) (string, error) {
	target, err := normalize(in.URL)
	if err != nil {
		return "", err
	}
	page := max(in.Page, 1)
	key := documentKey{sdk.RunOf(ctx).ID, target, in.Raw}
	if page == 1 || latest.key != key {
		text, err := download(ctx, target, in.Raw)
		if err != nil {
			return "", err
		}
		latest.key, latest.pages = key, paginate(text, pageSize)
	}

	switch last := uint(len(latest.pages)); {
	case page > last:
		return "", fmt.Errorf("%s has no page %d; the last is %d", target, page, last)
	case last == 1:
		return latest.pages[0], nil
	case page == last:
		return fmt.Sprintf("%s\n\n[Page %d of %d.]", latest.pages[page-1], page, last), nil
	default:
		return fmt.Sprintf("%s\n\n[Page %d of %d. Continue with page=%d.]", latest.pages[page-1], page, last, page+1), nil
	}
}

type documentKey struct {
	run, url string
	raw      bool
}

// latest is the document last downloaded, so that its later pages cost no
// request and fit together. An instance answers one call at a time.
var latest struct {
	key   documentKey
	pages []string
}

// normalize takes an address without a scheme as https, and drops a fragment.
func normalize(address string) (string, error) {
	full := strings.TrimSpace(address)
	if scheme, _, found := strings.Cut(full, "://"); !found || strings.ContainsAny(scheme, "/?#") {
		full = "https://" + full
	}
	u, err := url.Parse(full)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return "", fmt.Errorf("%q is not an http or https address", address)
	}
	u.Fragment = ""
	return u.String(), nil
}

func download(ctx context.Context, target string, raw bool) (string, error) {
	resp, err := sdk.Fetch(ctx, sdk.Request{URL: target, Headers: map[string][]string{
		"Accept":     {"text/markdown, text/html;q=0.9, text/plain;q=0.8, application/json;q=0.8, */*;q=0.1"},
		"User-Agent": {"foundry-fetch"},
	}})
	if err != nil {
		return "", err
	}
	text, err := readable(resp, raw)
	switch {
	case resp.Status < 200 || resp.Status > 299:
		message := fmt.Sprintf("%s answered with status %d\n%s", resp.URL, resp.Status, paginate(text, maxExcerpt)[0])
		return "", errors.New(strings.TrimSpace(message))
	case err != nil:
		return "", fmt.Errorf("%s: %w", resp.URL, err)
	case strings.TrimSpace(text) == "":
		return fmt.Sprintf("[%s answered with status %d and no text.]", resp.URL, resp.Status), nil
	}
	return text, nil
}

// paginate splits text into at least one page, between paragraphs, lines or
// words where the second half of a page has such a place.
func paginate(text string, size int) (pages []string) {
	for len(text) > size {
		end := size
		for end > size-utf8.UTFMax && !utf8.RuneStart(text[end]) {
			end--
		}
		next := end
		for _, gap := range []string{"\n\n", "\n", " "} {
			if at := strings.LastIndex(text[size/2:size], gap); at >= 0 {
				end, next = size/2+at, size/2+at+len(gap)
				break
			}
		}
		pages, text = append(pages, text[:end]), text[next:]
	}
	return append(pages, text)
}

func main() {}
