package workflow

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/host/internal/terminal"
	"foundry/scripting"
	"foundry/sdk/api"
)

// The tools that run scripts.
const (
	BrowserTool = "execute_browser"
	SandboxTool = "execute_sandbox"
	ToolsTool   = "execute_tools"
	// DirectTool is called by foundry script, and has all that is granted. Its result is the value alone.
	DirectTool = "script"
)

// PluginName is that of the tools. No plugin can have it, since a subscriber sees the payloads under its own name.
const PluginName = "foundry:scripts"

// Input is the input of the tools. Only [DirectTool] takes Args.
type Input struct {
	Code string          `json:"code"`
	Args json.RawMessage `json:"args,omitempty"`
}

var codeSchema = json.RawMessage(`{"type":"object","properties":{"code":{"type":"string","description":"JavaScript"}},"required":["code"],"additionalProperties":false}`)

const rules = `The code is JavaScript with no modules, DOM, fetch or URL. Calls return their results, so await is not needed. ` +
	`The last expression is the result: return only what you need. Top-level variables last until you answer the user. ` +
	`A failure stops the script but undoes nothing, so go on from there and do not run it all again. ` +
	`There are also console.log, sleep(ms), fns(), and describe(name), which gives a function's schema.`

const toolsGuide = `Run a script that calls your other tools, as tools.NAME(input), to loop, branch or combine many calls in one step. ` +
	`A result that is JSON is parsed, and a failure is thrown. Subagents, skills and the execute_ tools cannot be called.`

// Plugin returns the tools that a grant gives an agent, or nil if it gives none.
func (m *Manager) Plugin(g *Grant) *run.Plugin {
	var tools []api.Tool
	add := func(name, guide string) {
		tools = append(tools, api.Tool{Name: name, Description: guide + "\n\n" + rules, InputSchema: codeSchema})
	}
	if g.Direct {
		tools = []api.Tool{{Name: DirectTool}}
	} else {
		if g.Browser != nil {
			add(BrowserTool, browserKit.describe(g))
		}
		if g.Sandbox != nil {
			add(SandboxTool, sandboxKit.describe(g))
		}
		if g.Tools {
			add(ToolsTool, toolsGuide)
		}
	}
	if len(tools) == 0 {
		return nil
	}
	return &run.Plugin{
		ID: PluginName, Name: PluginName, Manifest: api.Manifest{ABI: api.ABI, Tools: tools},
		Open: func() run.Session { return m.Open(g) },
	}
}

// describe lists a kit's functions, and what the grant lets them reach.
func (k *kit) describe(g *Grant) string {
	var b strings.Builder
	b.WriteString(strings.TrimSpace(k.guide) + "\n")
	for _, o := range k.operations {
		if o.isGranted(&scope{Grant: g}) {
			fmt.Fprintf(&b, "\n%s(%s)", o.name, o.schema().fields)
		}
	}
	fmt.Fprintf(&b, "\n\nHosts that may be reached: %s.", listRules(g.Network.Rules))
	for _, secret := range g.Network.Secrets {
		if k == &browserKit {
			fmt.Fprintf(&b, " The value {secret: %q} may be filled in on %s.", secret.Name, listRules(secret.Hosts))
		}
	}
	return b.String()
}

func listRules[R fmt.Stringer](rules []R) string {
	if len(rules) == 0 {
		return "none"
	}
	var texts []string
	for _, rule := range rules {
		texts = append(texts, rule.String())
	}
	return strings.Join(texts, "; ")
}

// Call implements [run.Session]. Each tool has a table of its own, so that the
// approval or the policy of one cannot be got round through another.
func (s *Session) Call(ctx context.Context, call api.Call, host run.Host) (json.RawMessage, error) {
	var in Input
	if err := json.Unmarshal(call.Input, &in); err != nil {
		return nil, err
	}
	out, err := s.run(ctx, call.Run, host, api.Script{Source: in.Code, Args: in.Args}, func(sc *script) []scripting.Function {
		switch call.Name {
		case BrowserTool:
			return sc.functions([]*kit{&browserKit})
		case SandboxTool:
			return sc.functions([]*kit{&sandboxKit})
		case ToolsTool:
			return sc.otherTools()
		default:
			return s.grantedFunctions(sc)
		}
	})
	if err != nil {
		return nil, err
	}
	text, notes := string(out.value), out.blocked
	if out.log != "" {
		notes = joinLines(notes, "Log:\n"+clip(strings.TrimSuffix(out.log, "\n"), maxLogBytes))
	}
	if s.grant.Direct {
		text, notes = terminal.JSON(out.value), "" // the user has seen them as events
	}
	if out.failure != "" {
		return nil, errors.New(joinLines(out.failure, notes))
	}
	return event.Marshal(api.Result{Content: api.Text(joinLines(text, notes))}), nil
}

// otherTools is the table of the agent's tools. Each call is a tool call of its own.
func (s *script) otherTools() []scripting.Function {
	var table []scripting.Function
	for _, tool := range s.host.Tools() {
		table = append(table, scripting.Function{
			Name: "tools." + tool.Name, Description: tool.Spec.Description, InputSchema: tool.Spec.InputSchema,
			Call: func(ctx context.Context, input json.RawMessage) (json.RawMessage, error) {
				return s.callTool(ctx, tool, s.scrubber.JSON(input))
			},
		})
	}
	return table
}

func (s *script) callTool(ctx context.Context, tool run.Tool, input json.RawMessage) (json.RawMessage, error) {
	// Only the time that the tool ran is charged, and not the wait for its approval.
	resume := s.clock.pause()
	nested, err := s.host.Call(ctx, tool.Name, input)
	s.clock.left -= nested.Duration
	resume()
	if nested.Started && !tool.Spec.ReadOnly {
		s.effects = append(s.effects, clip(tool.Name+" "+string(input), 200))
		if err != nil {
			s.doubt(len(s.effects) - 1)
		}
	}
	if err != nil {
		return nil, err
	}
	for _, part := range nested.Content {
		if part.Type == api.ContentImage {
			_, _ = s.host.Show(part.Data) // it has been checked as part of a result
		}
	}
	text := api.PlainText(nested.Content)
	isData := len(nested.Content) == 1 && nested.Content[0].Type == api.ContentJSON || strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")
	if isData && json.Valid([]byte(text)) {
		return json.RawMessage(text), nil
	}
	return event.Marshal(text), nil
}
