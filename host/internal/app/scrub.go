package app

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"foundry/host/internal/event"
	"foundry/host/internal/grant"
	"foundry/host/internal/loop"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
	"foundry/sdk/api"
)

// dummyKeys are what local servers tell their users to set. They are no secret, and
// taking them for one would spoil ordinary text.
var dummyKeys = []string{"lm-studio", "not-needed", "no-key-required", "sk-no-key-required", "placeholder", "anything"}

// newScrubber covers every secret and key, and is nil when there is none.
func (p *Project) newScrubber() *grant.Scrubber {
	values := map[string]string{}
	for _, name := range append(p.keyVariables(), "FOUNDRY_TOKEN", DatabaseVariable) {
		if value := strings.TrimSpace(p.Getenv(name)); !slices.Contains(dummyKeys, strings.ToLower(value)) {
			values[name] = value
		}
	}
	// A password as plain as the user's or the database's name would take that word out of every text.
	if url := p.databaseURL(); url != "" {
		if password := store.PasswordOf(url); strings.Count(url, password) <= 1 {
			values["FOUNDRY_DATABASE_PASSWORD"] = password
		}
	}
	for _, name := range p.allSecrets() {
		values[name], _ = p.Config.SecretValue(name, p.Getenv) // a missing one fails when its plugin is used
	}
	maps.DeleteFunc(values, func(_, value string) bool { return len(value) < grant.MinScrubbedBytes })
	if len(values) == 0 {
		return nil
	}
	return grant.NewScrubber(values)
}

// Scrubbing returns a function that takes the project's secrets and keys out of a text.
func (p *Project) Scrubbing() func(text string) string { return p.newScrubber().String }

// Scrub takes every secret and key out of a JSON document.
func (a *App) Scrub(doc []byte) []byte { return a.scrubber.JSON(doc) }

// redactor takes both secrets and what the config names out of events.
type redactor struct {
	event.Redactor
	scrubber *grant.Scrubber
}

func (r redactor) JSON(data []byte) []byte { return r.Redactor.JSON(r.scrubber.JSON(data)) }

func scrubContent(scrubber *grant.Scrubber, content []api.Content) []api.Content {
	content = slices.Clone(content)
	for i, c := range content {
		content[i].Text, content[i].JSON = scrubber.String(c.Text), scrubber.JSON(c.JSON)
	}
	return content
}

// scrubError returns the error itself unless its text holds a secret.
func scrubError(scrubber *grant.Scrubber, err error) error {
	if err == nil || scrubber.String(err.Error()) == err.Error() {
		return err
	}
	return errors.New(scrubber.String(err.Error()))
}

// scrubbedSession keeps secrets out of the results of code that can read the environment.
type scrubbedSession struct {
	run.Session
	scrubber *grant.Scrubber
}

func (s scrubbedSession) Call(ctx context.Context, call api.Call, host run.Host) (json.RawMessage, error) {
	output, err := s.Session.Call(ctx, call, host)
	return s.scrubber.JSON(output), scrubError(s.scrubber, err)
}

// scrubbedModel keeps a key that a server echoes out of the history and the events.
type scrubbedModel struct {
	loop.Model
	scrubber *grant.Scrubber
}

func (m scrubbedModel) Generate(ctx context.Context, req loop.Request) (loop.Reply, error) {
	if m.scrubber == nil {
		return m.Model.Generate(ctx, req)
	}
	listener, stream := req, m.scrubber.Stream()
	req.OnProgress = func(p loop.Progress) {
		switch p.Kind {
		case loop.ProgressText:
			p.Text = stream.Write(p.Text)
		case loop.ProgressRetry:
			stream.Flush()
		}
		listener.Report(p)
	}
	reply, err := m.Model.Generate(ctx, req)
	if err != nil {
		return loop.Reply{}, scrubError(m.scrubber, err)
	}
	listener.Report(loop.Progress{Kind: loop.ProgressText, Text: stream.Flush()})
	message := &reply.Message
	message.Content, message.Thinking = scrubContent(m.scrubber, message.Content), m.scrubber.String(message.Thinking)
	for i, call := range message.Calls {
		message.Calls[i] = loop.Call{ID: call.ID, Name: m.scrubber.String(call.Name), Input: m.scrubber.JSON(call.Input), Invalid: m.scrubber.String(call.Invalid)}
	}
	if message.Native != nil {
		message.Native.Data = m.scrubber.JSON(message.Native.Data)
	}
	return reply, nil
}
