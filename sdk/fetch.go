package sdk

import (
	"context"
	"strings"
	"time"

	"foundry/sdk/api"
	"foundry/sdk/internal/guest"
)

// Request is an HTTP request for [Fetch].
type Request struct {
	// Method is GET if empty.
	Method  string
	URL     string
	Headers map[string][]string
	Body    []byte
	// ManualRedirects returns a redirect instead of following it.
	ManualRedirects bool
}

// Response is the whole answer to a [Request].
type Response struct {
	Status int
	// URL is where the response came from, after redirects.
	URL string
	// Headers have canonical names, such as Content-Type.
	Headers map[string][]string
	Body    []byte
}

// Header returns the first value of a header, in whatever case it is named, or "".
func (r *Response) Header(name string) string {
	for key, values := range r.Headers {
		if strings.EqualFold(key, name) && len(values) > 0 {
			return values[0]
		}
	}
	return ""
}

// Fetch has the host make an HTTP request. Any status is a response, not an
// error. An address that is not granted gives [ErrDenied], and a response that
// is too large gives [ErrLimit].
//
// A deadline on ctx bounds the request, and so does the host's time limit for the call.
func Fetch(ctx context.Context, req Request) (*Response, error) {
	var timeout time.Duration
	if deadline, ok := ctx.Deadline(); ok {
		timeout = max(time.Millisecond, time.Until(deadline))
	}
	resp, err := guest.Ask[api.HTTPResponse](ctx, api.HostCall{Op: api.OpHTTP, Request: &api.HTTPRequest{
		Method:          req.Method,
		URL:             req.URL,
		Headers:         req.Headers,
		Body:            req.Body,
		TimeoutMS:       timeout.Milliseconds(),
		ManualRedirects: req.ManualRedirects,
	}})
	if err != nil {
		return nil, err
	}
	return &Response{Status: resp.Status, URL: resp.URL, Headers: resp.Headers, Body: resp.Body}, nil
}
