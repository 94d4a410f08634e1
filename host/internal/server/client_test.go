package server_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

// patience only turns a hang into a failure. No test measures time.
const patience = time.Minute

type object = map[string]any

// client makes requests with one token. Its methods that return a client leave it as it is.
type client struct {
	t          *testing.T
	url, token string
	header     http.Header
}

func (c client) as(token string) client {
	c.token = token
	return c
}

func (c client) with(name, value string) client {
	if c.header = c.header.Clone(); c.header == nil {
		c.header = http.Header{}
	}
	c.header.Set(name, value)
	return c
}

// named mints a token with one role.
func (c client) named(name, role string) client {
	c.t.Helper()
	return c.as(c.post("/api/tokens", object{"name": name, "roles": []string{role}}).is(201).at("token"))
}

// owner mints a token for an end user.
func (c client) owner(name string) client {
	c.t.Helper()
	return c.as(c.post("/api/owner-tokens", object{"owner": name}).is(201).at("token"))
}

func (c client) headers() http.Header {
	header := http.Header{}
	if c.token != "" {
		header.Set("Authorization", "Bearer "+c.token)
	}
	for name, values := range c.header {
		header[name] = values
	}
	return header
}

// request prepares "METHOD /path". A body that is a string or a reader goes as it is, and any other as JSON.
func (c client) request(line string, body any) *http.Request {
	c.t.Helper()
	var content io.Reader
	switch body := body.(type) {
	case nil:
	case string:
		content = strings.NewReader(body)
	case io.Reader:
		content = body
	default:
		encoded, err := json.Marshal(body)
		check(c.t, err)
		content = bytes.NewReader(encoded)
	}
	method, path, _ := strings.Cut(line, " ")
	req, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, content)
	check(c.t, err)
	req.Header, req.Host = c.headers(), c.header.Get("Host")
	if body != nil && req.Header["Content-Type"] == nil {
		req.Header.Set("Content-Type", "application/json")
	}
	return req
}

var httpClient = &http.Client{Timeout: patience}

// do may be called from any goroutine. A request that fails has the status 0.
func (c client) do(line string, body any) reply {
	c.t.Helper()
	r := reply{doc: doc{t: c.t}, line: line}
	res, err := httpClient.Do(c.request(line, body))
	if err != nil {
		r.text = err.Error()
		return r
	}
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	if r.text, r.header = string(text), res.Header; err == nil {
		r.status = res.StatusCode
	}
	return r
}

func (c client) post(path string, body any) reply { return c.do("POST "+path, body) }

// get returns the body of a GET that must succeed.
func (c client) get(path string) doc {
	c.t.Helper()
	return c.do("GET "+path, nil).is(200).doc
}

// start starts a run, with more fields given as names and values.
func (c client) start(message string, more ...any) doc {
	c.t.Helper()
	body := object{"message": message}
	for pair := range slices.Chunk(more, 2) {
		body[pair[0].(string)] = pair[1]
	}
	return c.post("/api/runs", body).is(202).doc
}

// await returns a run once it has a status.
func (c client) await(run doc, status string) doc {
	c.t.Helper()
	eventually(c.t, "a run that is "+status, func() bool {
		c.t.Helper()
		run = c.get("/api/runs/" + run.at("id"))
		if run.at("status") != status && run.at("finishedAt") != "" {
			c.t.Fatalf("want a run that is %s: %s", status, run.text)
		}
		return run.at("status") == status
	})
	return run
}

// say returns a run that has completed.
func (c client) say(message string, more ...any) doc {
	c.t.Helper()
	return c.await(c.start(message, more...), "completed")
}

// pending returns a run's next approval.
func (c client) pending(run doc) (approval doc) {
	c.t.Helper()
	eventually(c.t, "an approval", func() bool {
		c.t.Helper()
		approval = c.get("/api/approvals?status=pending&runId=" + run.at("id")).sub("approvals.0")
		if now := c.get("/api/runs/" + run.at("id")); approval.text == "" && now.at("finishedAt") != "" {
			c.t.Fatalf("want an approval from %s", now.text)
		}
		return approval.text != ""
	})
	return approval
}

func (c client) decide(approval doc, decision string) reply {
	return c.post("/api/approvals/"+approval.at("id"), object{"decision": decision})
}

// pages follows a list to its end, and returns one field of every item.
func (c client) pages(path, list, field string) (all []string) {
	c.t.Helper()
	for cursor := ""; ; {
		page := c.get(path + "&cursor=" + cursor)
		all = append(all, page.each(list, field)...)
		if cursor = page.at("next"); cursor == "" {
			return all
		}
	}
}
