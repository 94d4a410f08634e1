package replay

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"foundry/host/internal/run"
	"foundry/host/internal/schema"
)

// MaxCaseBytes bounds the file of a case.
const MaxCaseBytes = 8 << 20

// Case is a written test: a message, what the world answers, and what must come of it.
// It is a stored format, which docs/testing.md describes.
type Case struct {
	Message string            `yaml:"message"`
	Agent   string            `yaml:"agent"`
	Owner   string            `yaml:"owner"`
	Context value             `yaml:"context"`
	Set     map[string]string `yaml:"set"`
	// Files are by their path in the guest.
	Files   map[string]string `yaml:"files"`
	Replies []Reply           `yaml:"replies"`
	HTTP    []Response        `yaml:"http"`
	// Approvals are allow or deny, by tool.
	Approvals map[string]string `yaml:"approvals"`
	Expect    Expect            `yaml:"expect"`
}

// Reply is a scripted turn of the model.
type Reply struct {
	// When is a text that the request's prompt or last message must hold.
	When  string `yaml:"when"`
	Text  string `yaml:"text"`
	Calls []struct {
		Tool  string `yaml:"tool"`
		Input value  `yaml:"input"`
	} `yaml:"calls"`
}

// Response is a scripted answer to HTTP requests.
type Response struct {
	// Request is "[METHOD ]URL", in which * stands for any text.
	Request string            `yaml:"request"`
	Status  int               `yaml:"status"`
	Headers map[string]string `yaml:"headers"`
	Body    string            `yaml:"body"`
	JSON    value             `yaml:"json"`
	// Error fails the request, as a network does.
	Error string `yaml:"error"`
}

// value is YAML as JSON.
type value json.RawMessage

func (v *value) UnmarshalYAML(node *yaml.Node) error {
	keepDates(node)
	var data any
	err := node.Decode(&data)
	if err == nil {
		*v, err = json.Marshal(data)
	}
	if err != nil {
		return fmt.Errorf("line %d is not a value that JSON has: %w", node.Line, err)
	}
	return nil
}

// keepDates leaves 2026-03-01 the text that it is.
func keepDates(node *yaml.Node) {
	if node.Tag == "!!timestamp" {
		node.Tag = "!!str"
	}
	for _, inner := range node.Content {
		keepDates(inner)
	}
}

var (
	unknownKey = regexp.MustCompile(`field (\S+) not found in type .*`)
	goType     = regexp.MustCompile(`cannot unmarshal !!(\w+)(.*) into .*`)
)

// ParseCase reads the file of a case. Its errors leave it to the caller to name that.
func ParseCase(file []byte) (*Case, error) {
	c, dec := &Case{}, yaml.NewDecoder(bytes.NewReader(file))
	dec.KnownFields(true)
	err := dec.Decode(c)
	switch {
	case errors.Is(err, io.EOF):
		err = errors.New("it is empty")
	case err == nil && !errors.Is(dec.Decode(new(any)), io.EOF):
		err = errors.New("it holds more than one document, and a file is one case")
	case err == nil:
		err = c.check()
	}
	if err != nil {
		text := strings.NewReplacer("yaml: unmarshal errors:\n  ", "", "yaml: ", "", "\n  ", "\n").Replace(err.Error())
		text = goType.ReplaceAllString(unknownKey.ReplaceAllString(text, "there is no key $1"), "a $1$2 does not belong here")
		return nil, fmt.Errorf("%s; see docs/testing.md", strings.ReplaceAll(text, "\n", "; "))
	}
	return c, nil
}

func (c *Case) check() error {
	e := c.Expect
	switch {
	case strings.TrimSpace(c.Message) == "":
		return errors.New("it has no message")
	case c.Context != nil && c.Context[0] != '{':
		return errors.New("its context is not a mapping")
	case !slices.Contains([]run.Status{"", run.Completed, run.Failed}, e.Status):
		return fmt.Errorf("the expected status is completed or failed, not %.40q", e.Status)
	case e.Budget.Turns < 0 || e.Budget.Tokens < 0 || e.Budget.Cost < 0:
		return errors.New("a budget cannot be negative")
	}
	for tool, verdict := range c.Approvals {
		if verdict != "allow" && verdict != "deny" {
			return fmt.Errorf("the approval of %.80s is allow or deny, not %.40q", tool, verdict)
		}
	}
	for name := range c.Files {
		if !path.IsAbs(name) || path.Clean(name) != name || strings.Contains(name, `\`) {
			return fmt.Errorf("the file %.80q needs its whole path in the guest, such as /work/notes.txt", name)
		}
	}
	for i, r := range c.Replies {
		if r.Text == "" && len(r.Calls) == 0 {
			return fmt.Errorf("reply %d has neither text nor calls", i+1)
		}
		for _, call := range r.Calls {
			if call.Tool == "" || call.Input != nil && call.Input[0] != '{' {
				return fmt.Errorf("a call in reply %d needs a tool, and an input that is a mapping", i+1)
			}
		}
	}
	for i, r := range c.HTTP {
		if r.Request == "" || r.Status != 0 && (r.Status < 200 || r.Status > 599) {
			return fmt.Errorf("response %d needs a request, such as GET https://example.com/*, and a status from 200 to 599", i+1)
		}
	}
	if _, err := regexp.Compile(e.Matches); err != nil {
		return fmt.Errorf("matches: %w", err)
	}
	if e.Schema != nil {
		if _, err := schema.CompileValue(json.RawMessage(e.Schema)); err != nil {
			return fmt.Errorf("the expected schema is not valid: %w", err)
		}
	}
	return nil
}
