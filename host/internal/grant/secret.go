package grant

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Secret is a value that the host puts into a plugin's requests.
type Secret struct {
	Name, Value string
	// Hosts says which requests may carry the value. It grants no access of its
	// own: [Network.Rules] must allow the request too.
	Hosts []Rule
	// Raw says that the plugin is given the value itself. It is scrubbed, and its
	// placeholder is replaced, like any other.
	Raw bool
}

const placeholderPrefix = "FOUNDRY_SECRET_"

// Placeholder returns what a plugin sees in place of the secret called name. It
// has only letters, digits and underscores. The length before the name keeps
// any placeholder from being a prefix of another.
func Placeholder(name string) string {
	if isWord(name) {
		return fmt.Sprintf("%s%d_%s", placeholderPrefix, len(name), name)
	}
	return fmt.Sprintf("%s%dX_%s", placeholderPrefix, len(name), hex.EncodeToString([]byte(name)))
}

func isWord(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool {
		return r != '_' && (r < '0' || r > '9') && (r < 'A' || r > 'Z') && (r < 'a' || r > 'z')
	})
}

// syntax is the kind of text into which a value is put.
type syntax struct {
	escape func(string) string
	// unfinished matches text that ends inside an escape. A value put there would
	// lose its first characters to it, and the scrubber would miss its echo.
	unfinished *regexp.Regexp
}

// unfinishedBytes is as much text as syntax.unfinished needs to see.
const unfinishedBytes = 16

var (
	plainSyntax = syntax{escape: func(s string) string { return s }}
	urlSyntax   = syntax{escapeURL, regexp.MustCompile(`%[0-9A-Fa-f]?$`)}
	jsonSyntax  = syntax{escapeJSON, regexp.MustCompile(`(^|[^\\])(\\\\)*\\(u[0-9A-Fa-f]{0,3})?$|\\{11}(u[0-9A-Fa-f]{0,3})?$`)}
	xmlSyntax   = syntax{html.EscapeString, regexp.MustCompile(`&#?\w*$`)}
)

func escapeURL(s string) string {
	return strings.ReplaceAll(url.QueryEscape(s), "+", "%20")
}

func escapeJSON(s string) string {
	quoted, _ := json.Marshal(s) // a string always encodes
	return string(quoted[1 : len(quoted)-1])
}

func bodySyntax(contentType string, body []byte) syntax {
	media, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	switch media = strings.TrimSpace(media); {
	case media == "application/x-www-form-urlencoded":
		return urlSyntax
	case strings.Contains(media, "json"), media == "" && json.Valid(body):
		return jsonSyntax
	case strings.HasSuffix(media, "xml"):
		return xmlSyntax
	}
	return plainSyntax
}

// filler replaces the placeholders of one request.
type filler struct {
	secrets []Secret
	used    []*Secret
	err     error
}

// fillSecrets returns r as it is to be sent, and the secrets that are now in
// it. It does not check where r goes.
func fillSecrets(r request, secrets []Secret) (request, []*Secret, error) {
	if len(secrets) == 0 {
		return r, nil, nil
	}
	f := filler{secrets: secrets}
	r.path = f.fill(r.path, urlSyntax, "the URL", maxURLBytes)
	r.query = f.fill(r.query, urlSyntax, "the URL", maxURLBytes)
	header := make(http.Header, len(r.header))
	for name, values := range r.header {
		for _, value := range values {
			header[name] = append(header[name], f.fillHeader(name, value))
		}
	}
	r.header = header
	if body := string(r.body); strings.Contains(body, placeholderPrefix) {
		r.body = []byte(f.fill(body, bodySyntax(header.Get("Content-Type"), r.body), "the request's body", maxRequestBytes))
	}
	if f.err == nil {
		f.err = r.checkSize()
	}
	return r, f.used, f.err
}

func (f *filler) fillHeader(name, value string) string {
	const what = "the request's header"
	if credentials, ok := basicCredentials(value); ok && strings.Contains(credentials, placeholderPrefix) {
		return basicHeader(f.fill(credentials, plainSyntax, what, maxHeaderBytes))
	}
	value = f.fill(value, plainSyntax, what, maxHeaderBytes)
	if f.err == nil && !httpguts.ValidHeaderFieldValue(value) {
		f.err = fmt.Errorf("a secret in the header %s has a line break or a control character; remove it from the secret's value", name)
	}
	return value
}

func (f *filler) fill(in string, syn syntax, what string, limit int) string {
	var out strings.Builder
	for f.err == nil {
		at, size, secret := nextPlaceholder(in, f.secrets)
		if secret == nil {
			return out.String() + in
		}
		if syn.unfinished != nil && syn.unfinished.MatchString(in[max(0, at-unfinishedBytes):at]) {
			f.err = &Refusal{Kind: KindSecret, Target: secret.Name, Reason: "whose placeholder follows an unfinished escape"}
		}
		if !slices.Contains(f.used, secret) {
			f.used = append(f.used, secret)
		}
		out.WriteString(in[:at])
		out.WriteString(syn.escape(secret.Value))
		if in = in[at+size:]; out.Len() > limit {
			f.err = tooLarge(what, limit)
		}
	}
	return ""
}

// nextPlaceholder finds the first placeholder of one of secrets. That of any
// other secret is only text.
func nextPlaceholder(in string, secrets []Secret) (at, size int, secret *Secret) {
	var placeholders []string
	for {
		skip := strings.Index(in[at:], placeholderPrefix)
		if skip < 0 {
			return 0, 0, nil
		}
		at += skip
		for i := range secrets {
			if i == len(placeholders) {
				placeholders = append(placeholders, Placeholder(secrets[i].Name))
			}
			if strings.HasPrefix(in[at:], placeholders[i]) {
				return at, len(placeholders[i]), &secrets[i]
			}
		}
		at += len(placeholderPrefix)
	}
}

func basicCredentials(header string) (string, bool) {
	scheme, encoded, _ := strings.Cut(strings.TrimSpace(header), " ")
	if !strings.EqualFold(scheme, "Basic") {
		return "", false
	}
	decoded, err := base64.RawStdEncoding.DecodeString(strings.Trim(encoded, " ="))
	return string(decoded), err == nil
}

func basicHeader(credentials string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(credentials))
}

// withBasicForms adds the text that each secret becomes inside a Basic header, at
// each alignment, so that an echo which encodes that header once more is found too.
func withBasicForms(secrets []Secret) []Secret {
	all := slices.Clone(secrets)
	for _, s := range secrets {
		for shift := 0; shift < 3 && len(s.Value) >= MinScrubbedBytes; shift++ {
			encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, shift), s.Value...))
			// Only the characters that depend on the value alone.
			all = append(all, Secret{Name: s.Name, Value: encoded[(shift*8+5)/6 : (shift+len(s.Value))*8/6]})
		}
	}
	return all
}

// checkHost refuses a request that is not to one of the secret's hosts.
func (s *Secret) checkHost(t target) error {
	if anyAllows(s.Hosts, t) {
		return nil
	}
	return &Refusal{
		Kind: KindSecret, Target: s.Name,
		Reason: "which is not granted for this request to " + t.hostPort(),
		Allow:  s.Name + "@" + t.hostRule().String(),
	}
}

// checkCleartext refuses plain HTTP unless one of the secret's rules names the
// port. Naming 443 means TLS, and so does not count.
func (s *Secret) checkCleartext(t target) error {
	refusal := &Refusal{Kind: KindSecret, Target: s.Name, Reason: "which would go to " + t.hostPort() + " over plain HTTP"}
	if t.port == 443 {
		return refusal
	}
	if slices.ContainsFunc(s.Hosts, func(r Rule) bool { return r.port != 0 && r.allows(t) }) {
		return nil
	}
	refusal.Allow = s.Name + "@" + t.hostPort()
	return refusal
}
