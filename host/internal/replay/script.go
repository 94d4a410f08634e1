package replay

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"foundry/host/internal/compact"
	"foundry/host/internal/loop"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// Script is the world of one run of a case: its model, its network and its approver.
// It is safe for concurrent use.
type Script struct {
	c *Case

	mu sync.Mutex
	// replied and responded have the indexes of what has been used.
	replied, responded map[int]bool
	gaps               []string
}

// Script returns a world in which nothing has been used yet.
func (c *Case) Script() *Script {
	return &Script{c: c, replied: map[int]bool{}, responded: map[int]bool{}}
}

func (s *Script) gap(format string, args ...any) error {
	text := fmt.Sprintf(format, args...)
	if !slices.Contains(s.gaps, text) {
		s.gaps = append(s.gaps, text)
	}
	return errors.New(text)
}

// Gaps lists what the run asked for that the case does not script, and the replies that it left.
func (s *Script) Gaps() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if left := len(s.c.Replies) - len(s.replied); len(s.gaps) == 0 && len(s.replied) > 0 && left > 0 {
		return []string{fmt.Sprintf("the run ended with %d of the replies unused", left)}
	}
	return slices.Clone(s.gaps)
}

// Generate implements [loop.Model] with the first unused reply that fits. Its usage is an estimate.
func (s *Script) Generate(_ context.Context, req loop.Request) (loop.Reply, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := req.Messages[len(req.Messages)-1].Text()
	for i, r := range s.c.Replies {
		if s.replied[i] || !strings.Contains(req.System, r.When) && !strings.Contains(last, r.When) {
			continue
		}
		s.replied[i] = true
		m := loop.Message{Role: loop.RoleAssistant}
		if r.Text != "" {
			m.Content = api.Text(r.Text)
		}
		for _, call := range r.Calls {
			m.Calls = append(m.Calls, loop.Call{Name: call.Tool, Input: json.RawMessage(cmp.Or(string(call.Input), "{}"))})
		}
		return loop.Reply{Message: m, Usage: &loop.Usage{InputTokens: int64(compact.Tokens(req)), OutputTokens: int64(compact.MessageTokens(m))}}, nil
	}
	return loop.Reply{}, s.gap("the model was asked after %.200q, and no reply is left for that; add one under replies", last)
}

// Answer gives the responses that fit a request in their order, and the last of them again.
func (s *Script) Answer(req api.HTTPRequest) (api.HTTPResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := -1
	for i, r := range s.c.HTTP {
		pattern := regexp.MustCompile(`^(\w+ )?` + strings.ReplaceAll(regexp.QuoteMeta(r.Request), `\*`, ".*") + "$")
		if pattern.MatchString(req.Method+" "+req.URL) && (found < 0 || s.responded[found]) {
			found = i
		}
	}
	if found < 0 {
		return api.HTTPResponse{}, s.gap("nothing answers %s %.500s; add it under http", req.Method, req.URL)
	}
	s.responded[found] = true
	r, header := s.c.HTTP[found], http.Header{}
	if r.Error != "" {
		return api.HTTPResponse{}, errors.New(r.Error)
	}
	if r.JSON != nil {
		r.Body = string(r.JSON)
		header.Set("Content-Type", "application/json")
	}
	for name, text := range r.Headers {
		header.Set(name, text)
	}
	return api.HTTPResponse{Status: cmp.Or(r.Status, http.StatusOK), Headers: header, Body: []byte(r.Body)}, nil
}

// Approve is a [run.Approver]. It denies what the case does not speak of.
func (s *Script) Approve(_ context.Context, a run.Approval) (run.Decision, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	d := run.Decision{Verdict: run.Deny, By: "test"}
	switch cmp.Or(s.c.Approvals[a.Tool], s.c.Approvals["*"]) {
	case "allow":
		d.Verdict = run.AllowOnce
	case "":
		_ = s.gap("%s needs approval; add %[1]s: allow, or deny, under approvals", a.Tool)
	}
	return d, nil
}
