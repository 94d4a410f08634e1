package workflow

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"foundry/host/internal/event"
	"foundry/scripting/browser"
)

// plainTarget and browserTarget are [browser.Target] to one level, which a schema can describe.
type plainTarget struct {
	Ref         string `json:"ref,omitempty"`
	Role        string `json:"role,omitempty"`
	Name        string `json:"name,omitempty"`
	Label       string `json:"label,omitempty"`
	Text        string `json:"text,omitempty"`
	Placeholder string `json:"placeholder,omitempty"`
	CSS         string `json:"css,omitempty"`
	Exact       bool   `json:"exact,omitempty"`
	Nth         *int   `json:"nth,omitempty"`
}

type browserTarget struct {
	plainTarget
	Within *plainTarget `json:"within,omitempty"`
}

func (t *plainTarget) target() *browser.Target {
	if t == nil {
		return nil
	}
	return &browser.Target{
		Ref: t.Ref, Role: t.Role, Name: t.Name, Label: t.Label, Text: t.Text, Placeholder: t.Placeholder, CSS: t.CSS, Exact: t.Exact, Nth: t.Nth,
	}
}

func (t *browserTarget) target() *browser.Target {
	if t == nil {
		return nil
	}
	target := t.plainTarget.target()
	target.Within = t.Within.target()
	return target
}

// withBareRefs lets an observed element stand as a target, by leaving only its ref.
func withBareRefs(input json.RawMessage) json.RawMessage {
	var fields map[string]json.RawMessage
	if !bytes.Contains(input, []byte(`"ref"`)) || json.Unmarshal(input, &fields) != nil {
		return input
	}
	if ref := fields["ref"]; ref != nil && fields["role"] != nil {
		return event.Marshal(map[string]json.RawMessage{"ref": ref})
	}
	for _, name := range []string{"target", "value", "within"} {
		if field := fields[name]; field != nil {
			fields[name] = withBareRefs(field)
		}
	}
	return event.Marshal(fields)
}

type browserInteractInput struct {
	inSession
	Op         string          `json:"op" jsonschema:"click, dblclick, fill, type, press, select, check, uncheck, hover, scroll, drag, upload or wait"`
	Target     *browserTarget  `json:"target,omitempty"`
	Value      any             `json:"value,omitempty" jsonschema:"fill: text or {secret}. type: text. press: a key or chord such as Control+a. select: an option or a list. scroll: up, down, left, right, top, bottom, pixels or {x, y}. drag: the target to drop on, a distance {x, y}, or a list of distances to pass through. upload: a file name or a list. wait: a text, or milliseconds"`
	Position   *browser.Point  `json:"position,omitempty" jsonschema:"from the target's top left corner, or the window's"`
	ToPosition *browser.Point  `json:"toPosition,omitempty" jsonschema:"where a drag ends, from the corner of what it is dropped on, or of the window"`
	Button     string          `json:"button,omitempty" jsonschema:"left, right or middle"`
	Modifiers  []string        `json:"modifiers,omitempty" jsonschema:"Alt, Control, Meta or Shift, held during a click"`
	Count      int             `json:"count,omitempty" jsonschema:"of clicks or presses"`
	State      string          `json:"state,omitempty" jsonschema:"to wait for: visible, hidden or enabled"`
	URL        string          `json:"url,omitempty" jsonschema:"to wait for: part of the address"`
	Dialog     *browser.Answer `json:"dialog,omitempty" jsonschema:"the answer to a confirm or prompt, which is otherwise dismissed"`
	TimeoutMS  int             `json:"timeoutMs,omitempty" jsonschema:"default 10000"`
}

func browserInteract(ctx context.Context, c *call, s *browser.Session, in browserInteractInput) (browser.Result, error) {
	action := browser.Action{
		Op: in.Op, Target: in.Target.target(), Position: in.Position, ToPosition: in.ToPosition, Button: in.Button,
		Modifiers: in.Modifiers, Count: in.Count, State: in.State, URL: in.URL, Dialog: in.Dialog, TimeoutMS: in.TimeoutMS,
	}
	if err := c.readValue(&action, in.Value); err != nil {
		return browser.Result{}, err
	}
	if in.Op != "wait" && in.Op != "scroll" && in.Op != "hover" {
		effect := action.Op
		if in.Op == "press" {
			effect += " " + action.Value
		}
		if action.Target != nil {
			effect += " " + action.Target.String()
		}
		if err := c.intend(ctx, effect); err != nil {
			return browser.Result{}, err
		}
	}
	return s.Interact(ctx, action)
}

// readValue puts a value where its op and its type say that it belongs.
func (c *call) readValue(action *browser.Action, value any) error {
	switch v := value.(type) {
	case nil:
		if slices.Contains([]string{"fill", "type", "press", "select", "upload"}, action.Op) {
			return fmt.Errorf("%s needs a value", action.Op)
		}
	case string:
		readText(action, v)
	case bool:
		if action.Op != "check" && action.Op != "uncheck" {
			return errors.New("true and false are no values for this op; to set a checkbox, use the op check or uncheck")
		}
		if !v {
			action.Op = "uncheck"
		}
	case float64:
		switch action.Op {
		case "wait":
			action.Pause = time.Duration(min(v, 1e9) * float64(time.Millisecond))
		case "scroll":
			action.By = &browser.Point{Y: v}
		default:
			action.Value = string(event.Marshal(v))
		}
	case []any:
		if action.Op == "drag" {
			if json.Unmarshal(event.Marshal(v), &action.Via) != nil || len(v) == 0 {
				return errors.New("a list for drag has distances from its start, such as [{x: 0, y: 40}, {x: 40, y: 40}]")
			}
			action.Via, action.By = action.Via[:len(v)-1], &action.Via[len(v)-1]
			return nil
		}
		if action.Op != "select" && action.Op != "upload" {
			return errors.New("only select, upload and drag take a list")
		}
		action.Values = []string{}
		for _, item := range v {
			text, ok := item.(string)
			if !ok {
				text = string(event.Marshal(item))
			}
			action.Values = append(action.Values, text)
		}
	case map[string]any:
		return c.readObject(action, event.Marshal(v))
	}
	return nil
}

func readText(action *browser.Action, text string) {
	pixels, err := strconv.Atoi(text)
	waitsOn := action.Op == "wait" && action.Target != nil
	switch {
	case action.Op == "scroll" && err == nil:
		action.By = &browser.Point{Y: float64(pixels)}
	case waitsOn && action.State == "" && slices.Contains([]string{"visible", "hidden", "enabled"}, text):
		action.State = text
	case waitsOn && action.Target.Text == "":
		action.Target = &browser.Target{Text: text, Within: action.Target}
	default:
		action.Value = text
	}
}

func (c *call) readObject(action *browser.Action, value []byte) error {
	is := func(shape any) bool {
		decoder := json.NewDecoder(bytes.NewReader(value))
		decoder.DisallowUnknownFields()
		return decoder.Decode(shape) == nil
	}
	var secret struct{ Secret string }
	var option struct{ Label, Value string }
	var distance browser.Point
	var goal browserTarget
	switch {
	case is(&secret) && secret.Secret != "":
		action.Secret = &browser.Secret{Name: secret.Secret, Value: func(ctx context.Context, address string) (string, error) {
			value, err := c.Network.SecretFor(ctx, secret.Secret, address)
			return value, c.browserNet.note(err)
		}}
	case action.Op == "select" && is(&option):
		action.Value = cmp.Or(option.Label, option.Value)
	case (action.Op == "drag" || action.Op == "scroll") && is(&distance):
		action.By = &distance
	case action.Op == "drag" && is(&goal):
		action.To = goal.target()
	default:
		return errors.New("an object as the value is {secret} for fill, {x, y} for scroll or drag, or a target for drag")
	}
	return nil
}
