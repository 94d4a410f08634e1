package main_test

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"foundry/host/internal/model/modeltest"
	"foundry/host/internal/testenv"
)

func TestOperatorExampleReadsASiteAndServesAPageFromIt(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "chromium")
	p, example := sandboxProject(t), filepath.Join(repository, "examples", "operator")
	ferries := newSite(t, http.FileServer(http.Dir(filepath.Join(example, "site"))).ServeHTTP)
	source := func(name string) string {
		text, err := os.ReadFile(filepath.Join(example, name))
		if err != nil {
			t.Fatal(err)
		}
		return strings.ReplaceAll(string(text), "127.0.0.1:8741", strings.TrimPrefix(ferries.url, "http://"))
	}
	p.write("foundry.toml", source("foundry.toml"))
	var workflow modeltest.Turn
	for i, code := range strings.Split(source("board.js"), "\n\n") {
		input, _ := json.Marshal(map[string]string{"code": code})
		workflow.Calls = append(workflow.Calls, modeltest.Call{Name: []string{"execute_browser", "execute_sandbox", "execute_browser"}[i], Arguments: string(input)})
	}
	model := p.script(workflow, says("The board is up."))

	server := p.startServer("serve")
	server.expect(http.StatusOK, "POST /v1/chat/completions", `{"model": "operator", "messages": [{"role": "user", "content": "Build a board of Sunday's sailings."}]}`)
	request := lastRequest(t, model)
	results := texts(request, "tool")
	equal(t, "the model's turns", len(model.Requests()), 2)
	contains(t, results[2], "Sunday's ferries", "15:20", "North Light")
	lacks(t, results[2], "07:15", "Blocked")
	equal(t, "the screenshots", len(request.Messages[len(request.Messages)-1].Images), 1)

	// The run is over, and the board is still up.
	board := regexp.MustCompile(`http://[\d.:]+`).FindString(results[1])
	resp, err := http.Get(board)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	page, _ := io.ReadAll(resp.Body)
	contains(t, string(page), "<h1>Sunday's ferries</h1>", "Gull Island")
	server.interrupt()
	contains(t, p.replaysElsewhere(), "execute_browser", "execute_sandbox", `"image":`)
}

func TestNightlyDownloadExampleSignsInAndSavesTheReport(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "chromium")
	const password = "open-sesame-4417"
	p, example := newProject(t), filepath.Join(repository, "examples", "nightly-download")
	program := filepath.Join(p.home, "portal.exe")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", program, "foundry/examples/nightly-download/portal").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	portal := exec.CommandContext(t.Context(), program, "-addr", "127.0.0.1:0")
	portal.Env = append(os.Environ(), "PORTAL_PASSWORD="+password)
	site := strings.TrimSpace(launch(t, portal).stdout.await("\n"))
	download := func(password string) result {
		host := strings.TrimPrefix(site, "http://")
		p.env["PORTAL_PASSWORD"] = password
		return p.run("script", filepath.Join(example, "download.js"), "--browser", "--out", "reports", "--profile", "portal", "--data", "data",
			"--arg", "site="+site, "--arg", "user=accounts", "--allow-net", host, "--secret", "PORTAL_PASSWORD@"+host).hides(password)
	}

	download("a-wrong-password").exits(1).notes("the portal refused the sign-in: Wrong user or password.")
	if shots, _ := filepath.Glob(p.path("reports/failure.*")); len(shots) != 1 {
		t.Errorf("the failure has left the screenshots %v", shots)
	}
	saved := decode[struct{ Name string }](t, download(password).exits(0).stdout)
	equal(t, "the report", p.read("reports/"+saved.Name), "product,sold\nbread,212\ncake,37\n")
	p.neverStored("data", password)
	lacks(t, p.replaysElsewhere("--data", "data"), password)
	// The profile has kept the session, so the password is not needed.
	download("a-wrong-password").exits(0)
}
