package config_test

import (
	"strings"
	"testing"

	"foundry/host/internal/config"
	"foundry/host/internal/testenv"
)

func TestTheMostExactEntryDecidesHowAToolIsTreated(t *testing.T) {
	s := config.MCPServer{Allow: []string{"get-*", "echo", "both", "a.c"}, Ask: []string{"get-secret*", "both"}, Hide: []string{"*"}}
	for tool, want := range map[string]string{"echo": "allow", "get-sum": "allow", "get-secrets": "ask", "both": "ask", "echo2": "hide", "abc": "hide"} {
		if got := s.Treatment(tool); got != want {
			t.Errorf("%s: got %s, want %s", tool, got, want)
		}
	}
	if got := (config.MCPServer{}).Treatment("any"); got != config.MCPAsk {
		t.Errorf("a tool that no list names: got %s", got)
	}
}

func TestMistakesUnderMCPAreNamedWithTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"[mcp.a]\n":                        ":1: MCP server \"a\" needs either command or url",
		"[mcp.a]\nurl = 'example.com/mcp'": ":2: url must be an address",
		"[mcp.a]\nurl = 'https://example.com'\nenv = { A = 'b' }":   ":2: args, dir, env and pass_env are for",
		"[mcp.a]\ncommand = 'x'\nheaders = { A = 'b' }":             ":3: headers are for",
		"[mcp.a]\ncommand = 'x'\npass_env = ['A=b']":                ":3: pass_env lists",
		"[mcp.a]\ncommand = 'x'\n[plugins.a]\nsource = 'a.wasm'":    ":1: \"a\" is the key of both",
		"[mcp.github]\ncommand = 'x'\n[agents.b]\nmcp = ['githbu']": ":4: MCP server \"githbu\" is not under [mcp]; did you mean \"github\"",
	} {
		dir := t.TempDir()
		testenv.WriteFile(t, dir, config.FileName, text)
		if _, err := config.Load(dir, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
