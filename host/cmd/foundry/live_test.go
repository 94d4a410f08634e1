//go:build live

package main_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestLiveModelAnswersThroughTheExample(t *testing.T) {
	if os.Getenv("FOUNDRY_MODEL") == "" {
		t.Fatal("set FOUNDRY_MODEL to PROVIDER/NAME, with that provider's key or base URL")
	}
	cmd := exec.CommandContext(t.Context(), binary, "run", filepath.Join(repository, "examples", "support"),
		"--json", "--data", t.TempDir(), "-p", "What is the status of order A-1002?")
	cmd.Dir = repository // for its .env and its [models]

	r := launch(t, cmd).wait().exits(0)

	answer := field(t, "output", r.endsWith("run.completed"))[0]
	tools := field(t, "tool", r.events("tool.started")...)
	t.Logf("model: %s", field(t, "model", r.events("run.assembled")...)[0])
	t.Logf("answer: %s", answer)
	t.Logf("called a tool: %t %v", len(tools) > 0, tools)
	if strings.TrimSpace(answer) == "" {
		t.Errorf("want an answer from %s", r)
	}
}
