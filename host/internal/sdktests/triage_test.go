package sdktests

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
)

func TestTriageLabelsAnIssueWithATokenThatItNeverHolds(t *testing.T) {
	t.Parallel()
	const example = repository + "/examples/triage"
	wasm := module(t, example)

	posted := make(chan string, 10)
	routes := http.NewServeMux()
	routes.HandleFunc("GET /repos/acme/app/labels", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `[{"id": 1, "name": "bug", "description": "Something is broken"}, {"id": 2, "name": "docs", "description": null}]`)
	})
	routes.HandleFunc("GET /repos/acme/app/issues", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `[{"number": 7, "title": "It crashes", "body": null, "labels": []}, {"number": 6, "title": "A patch", "labels": [], "pull_request": {}}]`)
	})
	routes.HandleFunc("POST /repos/acme/app/issues/7/labels", func(w http.ResponseWriter, r *http.Request) {
		posted <- string(must(io.ReadAll(r.Body)))
		fmt.Fprint(w, `[{"name": "bug"}]`)
	})
	github := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+secret || r.UserAgent() == "" {
			http.Error(w, `{"message": "Bad credentials"}`, http.StatusUnauthorized)
			return
		}
		routes.ServeHTTP(w, r)
	}))
	defer github.Close()

	// The example's own grants, for this server in GitHub's place.
	_, grants, _ := strings.Cut(string(must(os.ReadFile(example+"/foundry.toml"))), `source = "."`)
	grants = strings.ReplaceAll(grants, "api.github.com", github.Listener.Addr().String())
	s := newStage(t, "triage", pluginTable(t, "triage", wasm, grants+fmt.Sprintf("config = { repo = \"acme/app\", api = %q }", github.URL)))

	got := s.do(t, call("list_labels", "{}"), call("list_issues", "{}"))
	sameJSON(t, got[0], `[{"name": "bug", "description": "Something is broken"}, {"name": "docs", "description": null}]`)
	sameJSON(t, got[1], `{"issues": [{"number": 7, "title": "It crashes", "body": ""}], "nextPage": null}`)

	s.allow(t, s.start(t, call("label_issue", `{"number": 7, "labels": ["urgent"]}`)))
	contains(t, s.results()[0], "choose from: bug, docs")
	run := s.start(t, call("label_issue", `{"number": 7, "labels": ["Bug"]}`))
	if len(posted) > 0 {
		t.Fatalf("%s was posted, unknown or not yet approved", <-posted)
	}
	s.allow(t, run)
	if same(t, s.results(), "#7 now has: bug"); t.Failed() {
		return
	}
	sameJSON(t, <-posted, `{"labels": ["bug"]}`)
	sameJSON(t, s.await(t, run, "plugin.triage.issue.labeled", 1)[0], `{"number": 7, "labels": ["bug"]}`)
}
