package main_test

import (
	"net/http"
	"testing"

	"foundry/host/internal/model/modeltest"
)

const offlineNotice = "offline stand-in"

func TestOfflineModelIsAnnouncedAndCallsTheToolNamed(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")

	p.run("run", "kit.wasm", "-p", "add a=2 b=40").exits(0).prints("42").notes(offlineNotice, "→ add")
	p.run("run", "kit.wasm", "-p", "Hello there").exits(0).prints("whoami", "FOUNDRY_MODEL").notes(offlineNotice)
}

func TestModelThatCannotBeUsedIsNeverReplacedByTheOfflineOne(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	ask := func(args ...string) result {
		return p.run(append([]string{"run", "kit.wasm", "-p", "now"}, args...)...).hides(offlineNotice)
	}

	ask("--model", "openai/x").exits(2).notes("OPENAI_API_KEY")
	p.env["FOUNDRY_MODEL"] = "anthropic/x"
	ask().exits(2).notes("ANTHROPIC_API_KEY")
	delete(p.env, "FOUNDRY_MODEL")
	p.configure("[models.a]\nprovider = 'offline'\n[models.b]\nprovider = 'offline'")
	ask().exits(2).notes("[models.default]")

	p.useModel(modeltest.Raw(t, modeltest.Response{Status: http.StatusUnauthorized, Body: `{"error":{"message":"Incorrect API key"}}`}))
	ask().exits(1).notes("Incorrect API key", "OPENAI_API_KEY")
}

func TestFlagBeatsAgentBeatsVariableBeatsDefaultModel(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	server := modeltest.Func(t, func(req modeltest.Request) modeltest.Turn {
		return says(decode[struct{ Model string }](t, req.Body).Model)
	})
	p.env["OPENAI_BASE_URL"], p.env["OPENAI_API_KEY"] = server.URL, modelKey
	p.configure(`
[models]
default = { provider = "openai", model = "usual" }
big = { provider = "openai", model = "large" }

[plugins.kit]
source = "kit.wasm"

[agents]
default = { plugins = ["kit"] }
picky = { plugins = ["kit"], model = "big" }`)

	p.run("run", "-p", "Who?").answers("usual").hides(offlineNotice)
	p.env["FOUNDRY_MODEL"] = "openai/variable"
	p.run("run", "-p", "Who?").answers("variable")
	p.run("run", "-p", "Who?", "--agent", "picky").answers("large")
	p.run("run", "-p", "Who?", "--agent", "picky", "--model", "openai/flag").answers("flag")
}

func TestModelsTableShapesTheRequest(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	server := modeltest.Script(t, says("Hello."))
	p.env["MY_KEY"] = "a-key-of-my-own"
	p.configure(`
[models.default]
provider = "openai"
model = "some-model"
base_url = %q
api_key_env = "MY_KEY"
temperature = 0
max_output_tokens = 321
headers = { X-Team = "blue" }
extra_body = { seed = 9007199254740993 }`, server.URL)

	p.run("run", "kit.wasm", "-p", "Hi").answers("Hello.")

	req := lastRequest(t, server)
	equal(t, "key", req.Header.Get("Authorization"), "Bearer a-key-of-my-own")
	equal(t, "header", req.Header.Get("X-Team"), "blue")
	contains(t, string(req.Body), `"model":"some-model"`, `"temperature":0`, `tokens":321`, `"seed":9007199254740993`)
}
