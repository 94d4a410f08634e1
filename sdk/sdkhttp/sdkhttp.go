// Package sdkhttp sends net/http requests through the host, so that an existing
// API client works in a plugin.
//
// It is apart from package sdk because net/http makes a module much larger, and
// slower to load. Code of your own is better off with [sdk.Fetch].
package sdkhttp

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"

	"foundry/sdk"
	"foundry/sdk/internal/guest"
)

// Client returns a client that makes its requests as part of the call that ctx
// belongs to, also those that carry no context.
func Client(ctx context.Context) *http.Client {
	call, _ := guest.Current(ctx) // without a call, each request reports that
	return &http.Client{Transport: Transport{call: call}}
}

// Transport is an [http.RoundTripper] over [sdk.Fetch]. Bodies are sent and
// received whole, and redirects are left to the [http.Client].
//
// The zero Transport is ready to use, and can be set up during init. Under
// sdktest its requests must carry the context of the call.
type Transport struct {
	call *guest.Call
}

// RoundTrip implements [http.RoundTripper].
func (t Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	var body []byte
	if req.Body != nil {
		defer req.Body.Close()
		var err error
		if body, err = io.ReadAll(req.Body); err != nil {
			return nil, fmt.Errorf("reading the request's body: %w", err)
		}
	}
	ctx := req.Context()
	if t.call != nil {
		ctx = guest.WithCall(ctx, t.call)
	}
	resp, err := sdk.Fetch(ctx, sdk.Request{
		Method:          req.Method,
		URL:             req.URL.String(),
		Headers:         req.Header,
		Body:            body,
		ManualRedirects: true,
	})
	if err != nil {
		return nil, err
	}
	header := http.Header(resp.Headers)
	if header == nil {
		header = http.Header{}
	}
	length := int64(len(resp.Body))
	if req.Method == http.MethodHead {
		if _, err := fmt.Sscan(header.Get("Content-Length"), &length); err != nil {
			length = -1
		}
	}
	return &http.Response{
		Status:        fmt.Sprintf("%d %s", resp.Status, http.StatusText(resp.Status)),
		StatusCode:    resp.Status,
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        header,
		Body:          io.NopCloser(bytes.NewReader(resp.Body)),
		ContentLength: length,
		Request:       req,
	}, nil
}
