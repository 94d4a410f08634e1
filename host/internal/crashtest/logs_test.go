//go:build unix

package crashtest

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"foundry/host/internal/rig"
)

type logLine struct {
	Level, Msg, Request, Run, Path, Caller string
	Status                                 int
}

func parseLog(t *testing.T, proc *rig.Process) (lines []logLine) {
	t.Helper()
	for text := range strings.Lines(proc.Stderr.String()) {
		var line logLine
		if err := json.Unmarshal([]byte(text), &line); err != nil {
			t.Fatalf("the log has the line %q: %v", text, err)
		}
		lines = append(lines, line)
	}
	return lines
}

// requestID starts a run under an id of the client's, and returns the id that the server went by.
func requestID(s *rig.Server, given string) string {
	req, err := http.NewRequest(http.MethodPost, "http://"+s.Addr+"/api/runs", strings.NewReader(`{"message":"Go."}`))
	s.Must(err)
	req.Header = http.Header{"Authorization": {"Bearer " + s.Token}, "Content-Type": {"application/json"}, "X-Request-Id": {given}}
	res, err := http.DefaultClient.Do(req)
	s.Must(err)
	defer res.Body.Close()
	return res.Header.Get("X-Request-Id")
}

func TestJSONLogLeadsFromARequestToItsRunAndHoldsNoSecret(t *testing.T) {
	t.Parallel()
	p := rig.NewPlain(t, done, "")
	s := p.Serve("--log-format", "json", "--log-level", "debug")
	if kept, replaced := requestID(s, "proxy-17"), requestID(s, "two words"); kept != "proxy-17" || !strings.HasPrefix(replaced, "req_") {
		t.Errorf("the requests had the ids %q and %q", kept, replaced)
	}
	_ = s.Try("/api/runs/"+p.Token+"?ticket=not-for-the-log", "", nil, nil)
	runID := s.Events("")[0].RunID
	s.Terminate()
	lines := parseLog(t, s.ExpectExit(0))
	for _, want := range []logLine{
		{Level: "INFO", Msg: "run accepted", Request: "proxy-17", Run: runID},
		{Level: "INFO", Msg: "request answered", Request: "proxy-17", Path: "/api/runs", Caller: "root", Status: http.StatusAccepted},
	} {
		if !slices.Contains(lines, want) {
			t.Errorf("the log lacks %+v", want)
		}
	}
	if log := s.Stderr.String(); !strings.Contains(log, `"status":404`) || strings.Contains(log, p.Token) || strings.Contains(log, "not-for-the-log") {
		t.Error("want the request that failed in the log, without the token and the ticket")
	}
}

func TestLogAtItsHighestLevelHasOnlyWhyAServerDidNotStart(t *testing.T) {
	t.Parallel()
	p := rig.NewPlain(t, done, "")
	s := p.Serve("--log-level", "error")
	requestID(s, "quiet")
	s.Terminate()
	if log := s.ExpectExit(0).Stderr.String(); log != "" {
		t.Errorf("the log has %q", log)
	}

	lines := parseLog(t, p.Start("serve", "--addr", "nowhere", "--log-format", "json", "--log-level", "error").ExpectExit(2))
	if len(lines) != 1 || lines[0].Level != "ERROR" || !strings.Contains(lines[0].Msg, "HOST:PORT") {
		t.Errorf("the log is %+v", lines)
	}
	rig.ExpectText(t, p.Start("serve", "--log-level", "loud").ExpectExit(2).Stderr.String(), "debug, info, warn and error")
}
