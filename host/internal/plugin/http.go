package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"foundry/host/internal/event"
	"foundry/host/internal/grant"
	"foundry/sdk/api"
)

// fetch makes a request under the plugin's grants. Every failure is an *api.Error,
// for the plugin to handle, unless the call itself must stop.
func (c *call) fetch(req *api.HTTPRequest) (any, error) {
	if req == nil {
		return nil, &api.Error{Code: api.CodeInvalid, Message: `the operation "http" needs a "request"`}
	}
	data := event.HTTP{Origin: c.origin, Method: strings.ToUpper(c.quote(cmp.Or(req.Method, http.MethodGet), 20))}
	if u, err := url.Parse(req.URL); err == nil {
		data.Target = c.quote(u.Host+u.EscapedPath(), 500)
	}
	start := time.Now()
	resp, err := c.send(*req, data)
	data.DurationMS = event.Millis(time.Since(start))
	if cause := context.Cause(c.ctx); cause != nil {
		return nil, cause
	}
	if refusal, ok := errors.AsType[*grant.Refusal](err); ok {
		return nil, &api.Error{Code: api.CodeDenied, Message: c.deny(refusal)}
	}
	if denial, ok := errors.AsType[*api.Error](err); ok {
		return nil, denial
	}
	if err == nil {
		data.Status = resp.Status
		c.note(event.HTTPCompleted, data)
		return resp, nil
	}
	data.Error = c.quote(err.Error(), 1000)
	c.note(event.HTTPCompleted, data)
	if errors.Is(err, grant.ErrTooLarge) {
		return nil, &api.Error{Code: api.CodeLimit, Message: data.Error}
	}
	return nil, &api.Error{Code: api.CodeFailed, Message: data.Error}
}

func (c *call) send(req api.HTTPRequest, about event.HTTP) (api.HTTPResponse, error) {
	gate := grant.Gate{Approve: c.approve}
	switch reads := about.Method == http.MethodGet || about.Method == http.MethodHead || about.Method == http.MethodOptions; {
	case !c.host.ReadOnly():
		gate.Sending = func(method, target string) error {
			return c.stopUnlessRefusal(c.host.Intend(c.ctx, method+" "+c.quote(target, 200)))
		}
	case !reads:
		return api.HTTPResponse{}, &grant.Refusal{Kind: grant.KindNet, Target: about.Method + " " + about.Target, Reason: "from a call that is declared read-only"}
	}
	network := c.session.grants.Network
	if network == nil {
		network = &grant.Network{}
	}
	ctx := c.ctx
	if req.TimeoutMS > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(min(req.TimeoutMS, math.MaxInt32))*time.Millisecond)
		defer cancel()
	}
	return network.Do(ctx, req, gate)
}

// approve shows a person the request as it will be sent, with its body as text if it is text.
func (c *call) approve(req api.HTTPRequest) error {
	scrubber := c.session.grants.Scrubber
	shown := struct {
		Method     string              `json:"method"`
		URL        string              `json:"url"`
		Headers    map[string][]string `json:"headers,omitempty"`
		Body       string              `json:"body,omitempty"`
		BodyBase64 []byte              `json:"bodyBase64,omitempty"`
	}{Method: req.Method, URL: req.URL, Headers: req.Headers, BodyBase64: scrubber.Bytes(req.Body)}
	if utf8.Valid(shown.BodyBase64) {
		shown.Body, shown.BodyBase64 = string(shown.BodyBase64), nil
	}
	return c.stopUnlessRefusal(c.offTheClock(func() error { return c.host.Approve(c.ctx, scrubber.JSON(event.Marshal(shown))) }))
}

// stopUnlessRefusal ends the call on a failure of the host's own, such as a journal
// that cannot be written, which the plugin must not take for a failed request.
func (c *call) stopUnlessRefusal(err error) error {
	if _, refused := errors.AsType[*api.Error](err); err != nil && !refused {
		c.cancel(err)
	}
	return err
}

// extismResponse is what Extism's HTTP functions tell of the last response.
type extismResponse struct {
	status  int
	headers []byte
}

// extismRequest serves Extism's http_request through the host call. That interface
// has no errors, so a refusal comes back as a 403 and a failure as a 502, each with
// its message as the body and its code in the header x-foundry-error.
func (c *call) extismRequest(request, body []byte) []byte {
	var in struct {
		URL     string
		Method  string
		Headers map[string]string
	}
	var reply struct {
		Output api.HTTPResponse
		Error  *api.Error
	}
	if len(request)+len(body) > maxHostCallBytes {
		reply.Error = errRequestTooLarge
	} else if err := json.Unmarshal(request, &in); err != nil {
		reply.Error = &api.Error{Code: api.CodeInvalid, Message: "the HTTP request is malformed: " + err.Error()}
	} else {
		req := &api.HTTPRequest{Method: in.Method, URL: in.URL, Headers: map[string][]string{}, Body: body}
		for name, value := range in.Headers {
			req.Headers[name] = []string{value}
		}
		c.check(json.Unmarshal(c.hostCall(event.Marshal(api.HostCall{Op: api.OpHTTP, Request: req})), &reply))
	}
	resp := reply.Output
	if failure := reply.Error; failure != nil {
		resp = api.HTTPResponse{Status: http.StatusBadGateway, Headers: map[string][]string{"x-foundry-error": {string(failure.Code)}}, Body: []byte(failure.Message)}
		if failure.Code == api.CodeDenied {
			resp.Status = http.StatusForbidden
		}
	}
	headers := map[string]string{}
	for name, values := range resp.Headers {
		headers[strings.ToLower(name)] = strings.Join(values, ",")
	}
	c.http = extismResponse{status: resp.Status, headers: event.Marshal(headers)}
	return resp.Body
}
