package main_test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"foundry/host/internal/model/modeltest"
	"foundry/host/internal/testenv"
)

func TestAModelIsLedOnFromItsLikelyMistakes(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "chromium")
	testenv.Program(t, "python3")
	p, port := sandboxProject(t), freePort(t)
	model := p.script(
		calls(
			runsScript("execute_browser", "browser.observe({sessionId})"),
			runsScript("execute_sandbox", `sandbox.startService({id: sandbox.create({}).id, command: "python3 -m http.server $PORT", port: `+port+`}).url`),
			runsScript("execute_browser", `const sessionId = browser.open({}).id; browser.screenshot({sessionId});
				browser.navigate({sessionId, url: "http://localhost:`+port+`/"})`),
		),
		modeltest.Turn{Status: http.StatusBadRequest, Text: "this model does not support image input"},
		says("Done."),
	)

	p.run("run", "--browser", "--sandbox", "-p", "Go.").answers("Done.")

	request := lastRequest(t, model)
	results := texts(request, "tool")
	contains(t, results[0], "sessionId is not defined", "Browsers and sandboxes stay")
	contains(t, results[2], "its service is at "+decode[string](t, results[1]))
	lacks(t, results[2], "--allow-net")
	contains(t, string(request.Body), "cannot be shown")
}

func TestTheBrowsersAddressesTakeSecretsAndDoNotShowThem(t *testing.T) {
	t.Parallel()
	const key = "key-of-the-provider"
	var asked atomic.Value
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Store(r.URL.String())
		w.WriteHeader(http.StatusPaymentRequired)
	}))
	defer provider.Close()
	p := newProject(t)
	p.env["KEY"] = key

	p.write("foundry.toml", "[browser]\nallow_remote = true\nremote = '"+provider.URL+"?key=${KEY}'")
	p.pipe("browser.open({})", "script", "-", "--browser").exits(1).notes("402").hides(key)
	equal(t, "the provider's request", asked.Load(), any("/json/version?key="+key))

	// A key is no port, which shows that the proxy's address reached the browser with the key in it.
	p.write("foundry.toml", "[browser]\nproxy = 'http://127.0.0.1:${KEY}'")
	p.pipe("browser.open({})", "script", "-", "--browser").exits(1).notes("proxy must be a URL").hides(key)
}
