package model_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"foundry/host/internal/model"
	"foundry/host/internal/model/modeltest"
)

func TestParseSplitsAtTheFirstSlash(t *testing.T) {
	for spec, want := range map[string]model.Config{
		"offline":                  {Provider: "offline"},
		"openrouter/meta/llama:8b": {Provider: "openrouter", Model: "meta/llama:8b"},
		"Llama.cpp//models/x.gguf": {Provider: "llamacpp", Model: "/models/x.gguf"},
	} {
		got, err := model.Parse(spec)
		equal(t, spec, []any{got, err}, []any{want, nil})
	}
	for spec, want := range map[string]string{"gpt-4o": "PROVIDER/NAME", "": "anthropic", "openai": "openai/NAME", "openai/": "openai/NAME"} {
		_, err := model.Parse(spec)
		contains(t, err, want)
	}
}

func TestNewRefusesABadConfigWithTheRemedy(t *testing.T) {
	const pasted = "gsk_0123456789abcdefghijklmnopqrstuvwxyz"
	vars := env{"ANTHROPIC_API_KEY": "k", "GROQ_API_KEY": "one\ntwo", "OLLAMA_HOST": "ftp://x"}
	for want, cfg := range map[string]model.Config{
		"set provider under [models.m] in foundry.toml to one of openai,": {Provider: "opnai"},
		"OPENAI_API_KEY is not set":                                       {Provider: "openai", BaseURL: "https://api.openai.com/v1/"},
		"GEMINI_API_KEY is not set":                                       {Provider: "gemini"},
		"MY_KEY is not set":                                               {Provider: "openai", BaseURL: "https://example.com/v1", APIKeyEnv: "MY_KEY"},
		"not hold the key itself":                                         {Provider: "groq", APIKeyEnv: pasted},
		"GROQ_API_KEY holds a line break":                                 {Provider: "groq"},
		"set AZURE_OPENAI_ENDPOINT":                                       {Provider: "azure"},
		"base_url under [models.m]":                                       {Provider: "vllm", BaseURL: "localhost:8000/" + pasted},
		"OLLAMA_HOST is not an http":                                      {Provider: "ollama"},
		"idle_timeout under":                                              {Provider: "vllm", IdleTimeout: -1},
		"temperature under":                                               {Provider: "vllm", Temperature: new(math.NaN())},
		`the header "X Y"`:                                                {Provider: "vllm", Headers: map[string]string{"X Y": pasted}},
		`the field "messages"`:                                            {Provider: "vllm", ExtraBody: map[string]any{"messages": 1}},
		"cannot be sent as JSON":                                          {Provider: "vllm", ExtraBody: map[string]any{"x": math.Inf(1)}},
		"reasoning_effort":                                                {Provider: "vllm", ThinkingBudget: 2000},
		"at least 1024":                                                   {Provider: "anthropic", ThinkingBudget: 100},
		"less than max_output_tokens":                                     {Provider: "anthropic", ThinkingBudget: 2000, MaxOutputTokens: 2000},
	} {
		cfg.Name, cfg.Model = "m", "x"
		_, err := model.New(cfg, vars.get)
		contains(t, err, want)
		lacks(t, err, pasted)
	}
	_, err := model.New(model.Config{Provider: "vllm"}, vars.get)
	contains(t, err, "set model in a [models.NAME] table")
}

func TestServersOfOnesOwnNeedNoKey(t *testing.T) {
	for _, cfg := range []model.Config{
		{Provider: "offline"}, {Provider: "ollama"}, {Provider: "llama.cpp"}, {Provider: "vllm"},
		{Provider: "openai", BaseURL: "https://example.com/v1"},
		{Provider: "anthropic", BaseURL: "http://[::1]:8080", APIKeyEnv: "UNSET"},
	} {
		cfg.Model = "x"
		if _, err := model.New(cfg, env{}.get); err != nil {
			t.Errorf("%+v: %v", cfg, err)
		}
	}
}

func TestAddressAndKeyComeFromTheEnvironment(t *testing.T) {
	server := modeltest.Raw(t, done)
	root := strings.TrimSuffix(server.URL, "/v1")
	port := root[strings.LastIndex(root, ":"):]
	for i, c := range []struct {
		cfg  model.Config
		vars env
		want string
	}{
		{model.Config{Provider: "openai"}, env{"OPENAI_BASE_URL": server.URL + "/", "OPENAI_API_KEY": " k\r\n"}, "Bearer k"},
		{model.Config{Provider: "openai"}, env{"OPENAI_BASE_URL": server.URL + "/chat/completions"}, ""},
		{model.Config{Provider: "openai", BaseURL: server.URL, APIKeyEnv: "MINE"}, env{"OPENAI_BASE_URL": "junk", "OPENAI_API_KEY": "k", "MINE": "m"}, "Bearer m"},
		{model.Config{Provider: "gemini", BaseURL: server.URL}, env{"GOOGLE_API_KEY": "g", "OPENAI_API_KEY": "k"}, "Bearer g"},
		{model.Config{Provider: "llamacpp", BaseURL: root}, env{"OPENAI_API_KEY": "k"}, ""},
		{model.Config{Provider: "ollama"}, env{"OLLAMA_HOST": "0.0.0.0" + port}, ""},
	} {
		c.cfg.Model = "x"
		m, err := model.New(c.cfg, c.vars.get)
		if err != nil {
			t.Fatal(err)
		}
		(&agent{t: t, model: m}).send(hello)
		equal(t, "key", server.Requests()[i].Header.Get("Authorization"), c.want)
	}
}

func TestKeyEnvsHoldsEveryVariableThatAKeyIsReadFrom(t *testing.T) {
	for _, provider := range model.Providers() {
		_, _ = model.New(model.Config{Provider: provider, Model: "x", BaseURL: "https://example.com"}, func(name string) string {
			if !slices.Contains(model.KeyEnvs(), name) {
				t.Errorf("%s reads %s", provider, name)
			}
			return ""
		})
	}
}
