package wire

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"foundry/host/internal/loop"
)

// Servers agree on neither codes nor words, so causes are told by these patterns.
var (
	overflowWords = anyOf(`context[_ ](length|size|window|limit)[_ ](is |has been |was )?exceeded`,
		`exceed\w*.{0,60}context[_ ](length|size|window|limit)`, `maximum (context|prompt|model) length`,
		`(prompt|input) (is )?too long`, `input token count.{0,40}exceeds`, `reduce the length of the messages`,
		`(greater|longer|larger) than.{0,40}context (length|size|window)`, `context (length|window) (of|is) only`,
		`context overflow`, `exceeded model token limit`, `request_too_large`, `tokens.{0,40}max_new_tokens.{0,10}must be`)
	badKeyWords  = anyOf(`(invalid|incorrect|valid|missing|expired)[_ ](x-)?api[_ -]?key`, `api[_ ]key.{0,12}(not valid|invalid|expired)`)
	quotaWords   = anyOf(`insufficient[_ ](quota|balance|credits)`, `credit balance`, `billing_(error|hard_limit)`)
	noToolsWords = anyOf(`(not|n't) support (tool|function)`, `(tools?|tool (use|calling|choice)|function calling)\W{1,3}(is |are )?(not |un)(supported|enabled)`,
		`support tool use`, `enable-auto-tool-choice`, `--jinja`, `unsupported param\w*\W+tools`)
	noImagesWords = anyOf(`(not|n't) support (image|vision|multimodal)`, `(image|vision)\w*( input)? (is |are )?(not|only) supported`,
		`support image input`, `not a multimodal model`, "unknown variant .image_url", `required for image input`, `content must be a string`)
	noModelWords = anyOf(`model[_ ]not[_ ](found|exist)`, `model\b.{0,120}(not found|not exist|decommissioned)`,
		`(invalid|unknown|no such)[_ ]model`, `not a valid model`, `deploymentnotfound`, `not_found_error model:`)
	noRouteWords   = anyOf(`unexpected endpoint`)
	outputCapWords = anyOf(`max_(completion_)?tokens`)
	badCallWords   = anyOf(`tool_use_failed`, `output_parse_failed`)
	toolPosition   = regexp.MustCompile(`(?:function_declarations|tools)[.\[](\d+)`)
)

func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile(`(?is)` + strings.Join(patterns, "|"))
}

func (f *failure) says(words *regexp.Regexp) bool {
	return f.raw != "" && words.MatchString(f.codes+" "+f.message)
}

func (f *failure) overflow() bool {
	return f.status != http.StatusTooManyRequests && (f.status == http.StatusRequestEntityTooLarge || f.says(overflowWords))
}

// diagnose returns what the user can do, and whether another attempt may help.
func (e *Endpoint) diagnose(f *failure, prompt Prompt) (remedy string, retry bool) {
	switch {
	case f.remedy != "":
		return f.remedy, f.transient
	case f.overflow():
		return e.overflowRemedy(), false
	case f.retryAfter > maxRetryAfter:
		at := time.Now().Add(f.retryAfter).UTC().Format("2006-01-02 15:04 MST")
		return "the server takes no more requests until " + at + ", so wait, raise the quota, or use another model", false
	case f.says(badCallWords):
		return "the model keeps writing malformed tool calls, so set " + e.modelSetting() + " to another", true
	case f.status == http.StatusPaymentRequired || f.says(quotaWords):
		return "the account's quota or credit is spent, so add some with the provider, or use another model", false
	case f.status == http.StatusUnauthorized || f.says(badKeyWords):
		return e.keyRemedy(), false
	case f.says(noToolsWords):
		return e.toolsRemedy(), false
	case f.says(noImagesWords) && prompt.hasImages():
		return "the message holds an image, so set " + e.modelSetting() + " to a model with vision, or go on without it", false
	case f.says(noModelWords) && f.status != http.StatusTooManyRequests:
		return e.modelRemedy(), false
	case f.status == http.StatusForbidden:
		return e.keyRemedy() + " with access to this model", false
	case f.status == http.StatusTooManyRequests:
		return "wait a little, or raise " + e.Setting("max_attempts"), true
	case f.status == http.StatusNotFound || f.status == http.StatusMethodNotAllowed || f.status == http.StatusNotImplemented ||
		f.page && f.status < 400 || f.says(noRouteWords):
		return e.urlRemedy(), false
	case f.transient || f.status >= 500 || f.status == http.StatusRequestTimeout || f.status == http.StatusConflict:
		return "try again later, or use another model", true
	}
	if tool := prompt.blamedTool(f.message); tool != "" {
		return fmt.Sprintf("the provider refuses the definition of the tool %q, so simplify its input schema, or leave it out of the agent", tool), false
	}
	if f.says(outputCapWords) {
		return "check " + e.Setting("max_output_tokens"), false
	}
	return "", false
}

// blamedTool returns the tool that a refusal points at, by position or by name.
func (p Prompt) blamedTool(message string) string {
	if found := toolPosition.FindAllStringSubmatch(message, 2); found != nil {
		// Gemini writes tools[0].function_declarations[N].
		if i, err := strconv.Atoi(found[len(found)-1][1]); err == nil && i < len(p.Tools) {
			return p.names.fromWire(p.Tools[i].Name)
		}
	}
	for _, tool := range p.Tools {
		if strings.Contains(message, "function '"+tool.Name+"'") {
			return p.names.fromWire(tool.Name)
		}
	}
	return ""
}

func (e *Endpoint) keyRemedy() string {
	if e.Key == "" {
		return "no key was sent, so set " + e.KeyEnv + " to a key"
	}
	return "check that " + e.KeyEnv + " holds a valid key"
}

func (e *Endpoint) urlRemedy() string {
	return fmt.Sprintf("%s does not serve this provider's API, so correct %s, which usually ends in /v1", address(e.BaseURL), e.URLSetting())
}

func (e *Endpoint) modelRemedy() string {
	remedy := "set " + e.modelSetting() + " to a name that the server knows"
	switch e.Provider {
	case "ollama":
		return "run `ollama pull " + e.Model + "`, or " + remedy
	case "azure":
		return remedy + ", which for Azure is the deployment's name"
	}
	return remedy
}

func (e *Endpoint) toolsRemedy() string {
	remedy := "set " + e.modelSetting() + " to a model that can call tools"
	switch e.Provider {
	case "llamacpp":
		return "start llama-server with --jinja, or " + remedy
	case "vllm":
		return "start vLLM with --enable-auto-tool-choice and --tool-call-parser, or " + remedy
	}
	return remedy
}

func (e *Endpoint) overflowRemedy() string {
	flag, selfHosted := map[string]string{"ollama": "OLLAMA_CONTEXT_LENGTH", "llamacpp": "--ctx-size", "vllm": "--max-model-len"}[e.Provider]
	if selfHosted {
		return "start a new conversation, or restart the server with a larger " + flag
	}
	return "start a new conversation, or use a model with a larger context window"
}

// explain returns the error that ends a request.
func (e *Endpoint) explain(f *failure, attempts int, remedy string) error {
	text := e.describe(f)
	if attempts > 1 {
		text += fmt.Sprintf(" (tried %d times)", attempts)
	}
	if remedy != "" {
		text += "; " + remedy
	}
	if f.overflow() {
		return fmt.Errorf("model %s: %w: %s", e.label(), loop.ErrContextOverflow, text)
	}
	return fmt.Errorf("model %s: %s", e.label(), text)
}

const maxQuotedRunes = 600

// describe returns the failure as one short line that holds no secret and no terminal control.
func (e *Endpoint) describe(f *failure) string {
	text := f.message
	for _, secret := range e.secrets() {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
	text = strings.TrimSuffix(text, ".")
	if runes := []rune(text); len(runes) > maxQuotedRunes {
		text = string(runes[:maxQuotedRunes]) + "…"
	}
	switch {
	case f.inStream:
		return "the server reported an error: " + cmp.Or(text, "no details")
	case f.status != 0:
		return fmt.Sprintf("HTTP %d: %s", f.status, cmp.Or(text, http.StatusText(f.status), "no details"))
	}
	return text
}

// secrets returns the credentials that a server could echo, longest first.
// Very short values are placeholders, and hiding them would garble the message.
func (e *Endpoint) secrets() []string {
	const minKey, minOther = 4, 12
	var secrets []string
	add := func(value string, minLength int) {
		if len(value) >= minLength {
			secrets = append(secrets, value, url.QueryEscape(value), strings.ReplaceAll(value, "/", `\/`))
		}
	}
	add(e.Key, minKey)
	password, _ := e.BaseURL.User.Password()
	add(password, minKey)
	for _, value := range e.Headers {
		add(value, minOther)
		add(strings.TrimPrefix(value, "Bearer "), minOther)
	}
	for _, values := range e.BaseURL.Query() {
		add(values[0], minOther)
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return secrets
}
