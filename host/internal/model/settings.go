package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"foundry/host/internal/model/anthropic"
	"foundry/host/internal/model/wire"
)

var (
	headerName   = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")
	variableName = regexp.MustCompile(`^([A-Z_][A-Z0-9_]*|[A-Za-z_][A-Za-z0-9_]{0,30})$`)
)

func checkSettings(e *wire.Endpoint, p preset) error {
	numbers := map[string]int64{
		"context_window": int64(e.ContextWindow), "max_output_tokens": int64(e.MaxOutputTokens), "thinking_budget": int64(e.ThinkingBudget),
		"header_timeout": int64(e.HeaderTimeout), "idle_timeout": int64(e.IdleTimeout), "max_attempts": int64(e.MaxAttempts),
	}
	for _, key := range slices.Sorted(maps.Keys(numbers)) {
		if numbers[key] < 0 {
			return fmt.Errorf("%s is negative; make it positive, or remove it for the default", e.Setting(key))
		}
	}
	if t := e.Temperature; t != nil && (*t < 0 || math.IsNaN(*t) || math.IsInf(*t, 0)) {
		return fmt.Errorf("%s is %v; use a number from 0 up", e.Setting("temperature"), *t)
	}
	for name, value := range e.Headers {
		if !headerName.MatchString(name) || strings.ContainsFunc(value, unicode.IsControl) {
			return fmt.Errorf("the header %q has a character that HTTP does not allow; correct %s", name, e.Setting("headers"))
		}
	}
	for _, field := range []string{"model", "messages", "tools"} {
		if _, ok := e.ExtraBody[field]; ok {
			return fmt.Errorf("the field %q is Foundry's to fill; remove it from %s", field, e.Setting("extra_body"))
		}
	}
	if _, err := json.Marshal(e.ExtraBody); err != nil {
		return fmt.Errorf("%s cannot be sent as JSON: %w", e.Setting("extra_body"), err)
	}
	return checkThinking(e, p)
}

func checkThinking(e *wire.Endpoint, p preset) error {
	setting := e.Setting("thinking_budget")
	switch {
	case e.ThinkingBudget == 0:
	case p.name != providerAnthropic && p.dialect.Thinking == nil:
		return fmt.Errorf(`%s takes no budget for thinking; replace %s with the provider's own field, such as extra_body = { reasoning_effort = "high" }`, p.name, setting)
	case p.name == providerAnthropic && e.ThinkingBudget < anthropic.MinThinkingBudget:
		return fmt.Errorf("%s is too small; make it at least %d", setting, anthropic.MinThinkingBudget)
	case e.MaxOutputTokens > 0 && e.MaxOutputTokens <= e.ThinkingBudget:
		return fmt.Errorf("%s leaves no room for an answer; make it less than max_output_tokens", setting)
	}
	return nil
}

// setURL takes the base URL from the configuration, else the environment, else the preset.
func setURL(e *wire.Endpoint, p preset, configured string, getenv func(string) string) error {
	text := strings.TrimSpace(configured)
	if text == "" && p.urlEnv != "" {
		if text = strings.TrimSpace(getenv(p.urlEnv)); text != "" {
			e.URLEnv = p.urlEnv
		}
	}
	if e.URLEnv != "" && p.name == providerOllama {
		text = ollamaURL(text)
	}
	if text = cmp.Or(text, p.baseURL); text == "" {
		return fmt.Errorf("it needs your resource's address, such as https://NAME.openai.azure.com; set %s, or %s", p.urlEnv, e.Setting("base_url"))
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		// The text is not quoted, since it may hold a credential.
		return fmt.Errorf("%s is not an http or https URL; write it like %s", e.URLSetting(), cmp.Or(p.baseURL, "https://NAME.openai.azure.com"))
	}
	u.Path = strings.TrimRight(u.Path, "/")
	for _, route := range []string{"/chat/completions", "/messages"} {
		u.Path = strings.TrimSuffix(u.Path, route)
	}
	u.Path = cmp.Or(u.Path, p.path)
	e.BaseURL, e.Origin = u, p.name
	if own, _ := url.Parse(p.baseURL); !strings.EqualFold(u.Host, own.Host) {
		// One provider's name can stand for many servers, which do not take each other's reasoning.
		e.CustomURL, e.Origin = true, p.name+"@"+u.Hostname()
	}
	return nil
}

// ollamaURL reads OLLAMA_HOST, which may lack the scheme, the host or the port,
// and may be the address that the server listens on.
func ollamaURL(text string) string {
	if strings.Contains(text, "://") {
		return text
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = strings.Trim(text, "[]"), "11434"
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, port)
}

func setKey(e *wire.Endpoint, p preset, keyEnv string, getenv func(string) string) error {
	names := p.keyEnvs
	if keyEnv != "" {
		if !variableName.MatchString(keyEnv) {
			return fmt.Errorf("%s must name an environment variable, such as %s, and not hold the key itself", e.Setting("api_key_env"), names[0])
		}
		names = []string{keyEnv}
	}
	e.KeyEnv = names[0]
	for _, name := range names {
		if key := strings.TrimSpace(getenv(name)); key != "" {
			e.Key, e.KeyEnv = key, name
			break
		}
	}
	optional := e.Loopback() || keyEnv == "" && (e.CustomURL || p.start != "")
	switch {
	case e.Key == "" && !optional:
		return fmt.Errorf("%s is not set; put the key in that variable, in the environment or in .env", e.KeyEnv)
	case strings.ContainsFunc(e.Key, func(r rune) bool { return r < ' ' || r > '~' }):
		return fmt.Errorf("%s holds a line break or another character that no key has; copy the key again", e.KeyEnv)
	}
	return nil
}
