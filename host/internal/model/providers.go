package model

import (
	"slices"
	"strings"

	"foundry/host/internal/model/openai"
)

const (
	providerOffline   = "offline"
	providerAnthropic = "anthropic"
	providerOpenAI    = "openai"
	providerOllama    = "ollama"
)

// preset is what a provider's name stands for.
type preset struct {
	name    string
	baseURL string
	// urlEnv names the variable that replaces baseURL.
	urlEnv string
	// keyEnvs are tried in order.
	keyEnvs []string
	// start is the command that starts a self-hosted server, which needs no key.
	start string
	// path is given to a base URL that has none.
	path    string
	dialect openai.Dialect
}

var presets = []preset{
	{
		name: providerOpenAI, baseURL: "https://api.openai.com/v1", urlEnv: "OPENAI_BASE_URL", keyEnvs: []string{"OPENAI_API_KEY"},
		dialect: openai.Dialect{CompletionTokens: true},
	},
	{name: providerAnthropic, baseURL: "https://api.anthropic.com", urlEnv: "ANTHROPIC_BASE_URL", keyEnvs: []string{"ANTHROPIC_API_KEY"}},
	{
		name: "openrouter", baseURL: "https://openrouter.ai/api/v1", keyEnvs: []string{"OPENROUTER_API_KEY"},
		dialect: openai.Dialect{Thinking: openai.OpenRouterThinking},
	},
	{
		name: providerOllama, baseURL: "http://127.0.0.1:11434/v1", urlEnv: "OLLAMA_HOST", keyEnvs: []string{"OLLAMA_API_KEY"},
		start: "ollama serve", path: "/v1", dialect: openai.Dialect{TakesReasoning: true},
	},
	{
		name: "llamacpp", baseURL: "http://127.0.0.1:8080/v1", keyEnvs: []string{"LLAMA_API_KEY"},
		start: "llama-server --jinja -m MODEL.gguf", path: "/v1",
	},
	{
		name: "vllm", baseURL: "http://127.0.0.1:8000/v1", keyEnvs: []string{"VLLM_API_KEY"},
		start: "vllm serve MODEL", path: "/v1", dialect: openai.Dialect{TakesReasoning: true},
	},
	{
		name: "gemini", baseURL: "https://generativelanguage.googleapis.com/v1beta/openai", keyEnvs: []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"},
		dialect: openai.Dialect{NeedsSignature: true, Thinking: openai.GeminiThinking},
	},
	{
		name: "deepseek", baseURL: "https://api.deepseek.com", keyEnvs: []string{"DEEPSEEK_API_KEY"},
		dialect: openai.Dialect{NeedsReasoning: true},
	},
	{
		name: "mistral", baseURL: "https://api.mistral.ai/v1", keyEnvs: []string{"MISTRAL_API_KEY"},
		dialect: openai.Dialect{NoStreamOptions: true, StrictTurns: true},
	},
	{
		name: "groq", baseURL: "https://api.groq.com/openai/v1", keyEnvs: []string{"GROQ_API_KEY"},
		dialect: openai.Dialect{CompletionTokens: true},
	},
	{
		name: "azure", urlEnv: "AZURE_OPENAI_ENDPOINT", keyEnvs: []string{"AZURE_OPENAI_API_KEY"},
		path: "/openai/v1", dialect: openai.Dialect{KeyHeader: "Api-Key", CompletionTokens: true},
	},
	{name: providerOffline},
}

// Providers returns the names that [Config.Provider] can have.
func Providers() []string {
	names := make([]string, len(presets))
	for i, p := range presets {
		names[i] = p.name
	}
	return names
}

// KeyEnvs returns every provider's usual key variable, whose values are secrets.
func KeyEnvs() []string {
	var names []string
	for _, p := range presets {
		names = append(names, p.keyEnvs...)
	}
	return names
}

func findPreset(name string) (preset, bool) {
	name = strings.ToLower(name)
	if name == "llama.cpp" {
		name = "llamacpp"
	}
	i := slices.IndexFunc(presets, func(p preset) bool { return p.name == name })
	if i < 0 {
		return preset{}, false
	}
	return presets[i], true
}
