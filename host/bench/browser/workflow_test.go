package browser

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"foundry/host/internal/model/modeltest"
	"foundry/host/internal/testenv"
)

// step is one thing to do on a page. The first is to open the site, and the tenth to read the order's number.
type step struct{ op, role, name, value string }

// pages has the eight steps between, by the page that they are on. The last of each leads to the next page.
var pages = [][]step{
	{{"fill", "textbox", "Email", "buyer@example.com"}, {"fill", "textbox", "Password", "open sesame"}, {"click", "button", "Sign in", ""}},
	{{"fill", "textbox", "Find a product", "jacket"}, {"click", "button", "Search", ""}},
	{{"click", "link", "Cedar rain jacket", ""}},
	{{"select", "combobox", "Size", "Large"}, {"click", "button", "Place order", ""}},
}

// pass is one go through the workflow.
type pass struct {
	took time.Duration
	// results is what each tool call returned to the model.
	results []string
}

// A driver starts its program and does the workflow twice: cold, timed from the program's
// start, and then warm. To explore is to read each page whole before acting on it, as a
// model must on a site that is new to it. Otherwise the names on the pages are known.
type driver func(b *testing.B, site string, explore bool) (cold, warm pass)

// BenchmarkWorkflow reports medians. Both sides drive the same headless Chromium with a
// fresh profile, find elements by role and name, and wait for no model.
func BenchmarkWorkflow(b *testing.B) {
	peer := os.Getenv("FOUNDRY_BENCH_PLAYWRIGHT_MCP")
	if peer == "" {
		b.Skip("this needs FOUNDRY_BENCH_PLAYWRIGHT_MCP, the folder of the npm package @playwright/mcp")
	}
	binary := buildFoundry(b)
	tuned := []string{"--timeout-settle", "0", "--snapshot-mode", "none", "--codegen", "none"}
	drivers := []struct {
		name  string
		drive driver
	}{
		{"foundry", foundry(binary, "browser.observe({sessionId})")},
		{"foundry-brief", foundry(binary, "browser.observe({sessionId, brief: true})")},
		{"playwright", playwright(peer, callByCall)},
		{"playwright-tuned", playwright(peer, callByCall, tuned...)},
		{"playwright-code", playwright(peer, asCode, tuned...)},
	}
	for _, site := range []string{"known", "new"} {
		for _, d := range drivers {
			if site == "known" && d.name == "foundry-brief" {
				continue // no page is returned
			}
			b.Run(site+"/"+d.name, func(b *testing.B) { measure(b, d.drive, site == "new") })
		}
	}
}

func measure(b *testing.B, drive driver, explore bool) {
	var colds, warms []time.Duration
	var results []string
	for b.Loop() {
		s := newShop(b)
		cold, warm := drive(b, s.url, explore)
		for _, p := range []pass{cold, warm} {
			if s.orders.Load() != 2 || !strings.Contains(p.results[len(p.results)-1], confirmation) {
				b.Fatalf("%d orders were placed, and the results are\n%s", s.orders.Load(), strings.Join(p.results, "\n"))
			}
		}
		colds, warms, results = append(colds, cold.took), append(warms, warm.took), cold.results
	}
	median := func(times []time.Duration) float64 {
		return float64(slices.Sorted(slices.Values(times))[len(times)/2].Milliseconds())
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(colds), "cold-ms")
	b.ReportMetric(median(warms), "warm-ms")
	b.ReportMetric(float64(len(strings.Join(results, ""))), "bytes")
	b.ReportMetric(float64(len(results)), "calls")
	if testing.Verbose() {
		fmt.Println(strings.Join(results, "\n"))
	}
}

func buildFoundry(t testing.TB) string {
	binary, err := testenv.BuildFoundry(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

// foundry runs an agent, journal and all, on a model server that answers at once.
func foundry(binary, observe string) driver {
	return func(b *testing.B, site string, explore bool) (cold, warm pass) {
		scripts := []string{fmt.Sprintf("var sessionId = (browser.sessions({})[0] ?? browser.open({})).id; browser.navigate({sessionId, url: %q});", site+"/signin")}
		for _, page := range pages {
			var script string
			for _, s := range page {
				value := map[bool]string{true: fmt.Sprintf(", value: %q", s.value)}[s.value != ""]
				script += fmt.Sprintf("browser.interact({sessionId, op: %q, target: {role: %q, name: %q}%s});", s.op, s.role, s.name, value)
			}
			scripts = append(scripts, script)
		}
		last := observe
		if !explore {
			scripts, last = []string{strings.Join(scripts, "")}, last+".text.match(/Your order number.*/)[0]"
		}

		var asked []time.Time
		var results []string
		model := modeltest.Func(b, func(req modeltest.Request) modeltest.Turn {
			n := len(asked)
			if asked = append(asked, time.Now()); n > 0 {
				results = append(results, req.Messages[len(req.Messages)-1].Text)
			}
			if n == 2*len(scripts) {
				return modeltest.Turn{Text: "Done."}
			}
			input, _ := json.Marshal(map[string]string{"code": scripts[n%len(scripts)] + last})
			return modeltest.Turn{Calls: []modeltest.Call{{Name: "execute_browser", Arguments: string(input)}}}
		})
		dir := b.TempDir()
		testenv.WriteFile(b, dir, "foundry.toml", fmt.Sprintf(
			"[models.default]\nprovider = 'ollama'\nmodel = 'fake'\nbase_url = %q\n[browser]\npath = %q\n[agents.buyer]\nprompt = 'Buy.'\nbrowser = true\nnet = [%q]\n",
			model.URL, testenv.Program(b, "chromium"), strings.TrimPrefix(site, "http://")))
		cmd := exec.CommandContext(b.Context(), binary, "run", "-p", "Order the jacket twice.")
		cmd.Dir = dir
		start := time.Now()
		if output, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("%v\n%s", err, output)
		}
		n := len(scripts)
		return pass{asked[n].Sub(start), results[:n]}, pass{asked[2*n].Sub(asked[n]), results[n:]}
	}
}

type toolCall struct {
	name  string
	input map[string]any
}

func (s step) selector() string { return fmt.Sprintf("role=%s[name=%q]", s.role, s.name) }

var snapshot = toolCall{"browser_snapshot", map[string]any{}}

// callByCall uses the peer's ordinary tools, and as few calls as they allow.
func callByCall(site string, explore bool) []toolCall {
	calls := []toolCall{{"browser_navigate", map[string]any{"url": site + "/signin"}}}
	for _, page := range pages {
		if explore {
			calls = append(calls, snapshot)
		}
		var fields []map[string]any
		for _, s := range page[:len(page)-1] {
			fields = append(fields, map[string]any{"target": s.selector(), "name": s.name, "type": s.role, "value": s.value})
		}
		if fields != nil {
			calls = append(calls, toolCall{"browser_fill_form", map[string]any{"fields": fields}})
		}
		calls = append(calls, toolCall{"browser_click", map[string]any{"target": page[len(page)-1].selector()}})
	}
	if explore {
		return append(calls, snapshot)
	}
	return append(calls, toolCall{"browser_snapshot", map[string]any{"target": "#number"}})
}

// asCode uses the peer's tool that runs the model's code, unconfined, in its own process.
func asCode(site string, explore bool) (calls []toolCall) {
	code := fmt.Sprintf("await page.goto(%q);", site+"/signin")
	flush := func() toolCall {
		defer func() { code = "" }()
		return toolCall{"browser_run_code_unsafe", map[string]any{"code": "async page => {" + code + "}"}}
	}
	for _, page := range pages {
		if explore {
			calls = append(calls, flush(), snapshot)
		}
		for _, s := range page {
			action := map[string]string{"fill": fmt.Sprintf("fill(%q)", s.value), "select": fmt.Sprintf("selectOption(%q)", s.value), "click": "click()"}[s.op]
			code += fmt.Sprintf("await page.locator(%q).%s;", s.selector(), action)
		}
	}
	if explore {
		return append(calls, flush(), snapshot)
	}
	code += "return page.locator('#number').textContent();"
	return []toolCall{flush()}
}

// playwright calls the peer directly over its standard streams, with no agent around it.
// The snapshots that it saves to files are not counted as returned.
func playwright(dir string, plan func(site string, explore bool) []toolCall, flags ...string) driver {
	return func(b *testing.B, site string, explore bool) (cold, warm pass) {
		args := append([]string{filepath.Join(dir, "cli.js"), "--headless", "--isolated", "--executable-path", testenv.Program(b, "chromium")}, flags...)
		if os.Getuid() == 0 {
			args = append(args, "--no-sandbox")
		}
		cmd := exec.Command(testenv.Program(b, "node"), args...)
		cmd.Dir = b.TempDir()
		start := time.Now()
		session, err := mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil).Connect(b.Context(), &mcp.CommandTransport{Command: cmd}, nil)
		if err != nil {
			b.Fatal(err)
		}
		defer session.Close()
		for _, p := range []*pass{&cold, &warm} {
			for _, call := range plan(site, explore) {
				result, err := session.CallTool(b.Context(), &mcp.CallToolParams{Name: call.name, Arguments: call.input})
				if err != nil {
					b.Fatal(err)
				}
				var text string
				for _, part := range result.Content {
					text += part.(*mcp.TextContent).Text
				}
				if p.results = append(p.results, text); result.IsError {
					b.Fatalf("%s: %s", call.name, text)
				}
			}
			p.took, start = time.Since(start), time.Now()
		}
		return cold, warm
	}
}
