package grant

import (
	"bytes"
	"io"
	"net/http"

	"foundry/sdk/api"
)

// StandIn answers requests in place of the network. It is shown no secret's value.
type StandIn func(api.HTTPRequest) (api.HTTPResponse, error)

func (s StandIn) answer(r request) (*http.Response, error) {
	resp, err := s(api.HTTPRequest{Method: r.method, URL: r.url().String(), Headers: r.header, Body: r.body})
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: resp.Status, Header: resp.Headers, ContentLength: int64(len(resp.Body)), Body: io.NopCloser(bytes.NewReader(resp.Body))}, nil
}
