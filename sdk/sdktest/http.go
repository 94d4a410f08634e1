package sdktest

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"

	"foundry/sdk/api"
)

func placeholder(secret string) string { return "FOUNDRY_SECRET_" + secret + "_END" }

func (s *session) fetch(request api.HTTPRequest) (any, *api.Error) {
	method := strings.ToUpper(cmp.Or(request.Method, http.MethodGet))
	req, err := http.NewRequestWithContext(s.host.t.Context(), method, request.URL, bytes.NewReader(request.Body))
	if err != nil {
		return nil, fail(api.CodeInvalid, "%v", err)
	}
	for name, values := range request.Headers {
		for _, value := range values {
			req.Header.Add(name, value)
		}
	}
	client := http.Client{Transport: s}
	if request.ManualRedirects {
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	resp, err := client.Do(req)
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return nil, refusal
	}
	if err != nil {
		return nil, fail(api.CodeFailed, "%v", err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body) // it is in memory
	return api.HTTPResponse{Status: resp.StatusCode, URL: resp.Request.URL.String(), Headers: resp.Header, Body: body}, nil
}

// RoundTrip checks and answers one request, so each redirect is checked too.
func (s *session) RoundTrip(req *http.Request) (*http.Response, error) {
	asked := func(p api.NetPermission) bool { return covers(p.Rule, req) }
	switch {
	case req.URL.Scheme != "http" && req.URL.Scheme != "https" || req.URL.Host == "":
		return nil, fail(api.CodeInvalid, "%q is not an http or https URL", req.URL)
	case s.readOnly && !slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions}, req.Method):
		return nil, fail(api.CodeDenied, "a read-only call cannot make a %s request", req.Method)
	case !slices.ContainsFunc(s.host.plugin.Manifest.Permissions.Net, asked):
		return nil, fail(api.CodeDenied, "the plugin does not ask for %s %s%s; register an sdk.Net for it", req.Method, req.URL.Host, req.URL.Path)
	case s.host.HTTP == nil:
		return nil, fail(api.CodeDenied, "%s is not granted; set Host.HTTP to answer for it", req.URL.Host)
	}
	sent, err := s.withSecrets(req)
	if err != nil {
		return nil, err
	}
	recorder := httptest.NewRecorder()
	s.host.HTTP.ServeHTTP(recorder, sent)
	resp := recorder.Result()
	resp.Request = req
	return resp, nil
}

// withSecrets returns req as the server gets it, with values for placeholders.
func (s *session) withSecrets(req *http.Request) (*http.Request, error) {
	var values, escaped []string
	for _, secret := range s.host.plugin.Manifest.Permissions.Secrets {
		value, granted := s.host.Secrets[secret.Name]
		if granted && slices.ContainsFunc(secret.Hosts, func(rule string) bool { return covers(rule, req) }) {
			values = append(values, placeholder(secret.Name), value)
			escaped = append(escaped, placeholder(secret.Name), url.QueryEscape(value))
		}
	}
	reveal := strings.NewReplacer(values...).Replace

	var body []byte
	if req.Body != nil {
		body, _ = io.ReadAll(req.Body) // it is in memory
	}
	target := strings.NewReplacer(escaped...).Replace(req.URL.String())
	sent, err := http.NewRequestWithContext(req.Context(), req.Method, target, strings.NewReader(reveal(string(body))))
	if err != nil {
		return nil, err
	}
	for name, values := range req.Header {
		for _, value := range values {
			sent.Header.Add(name, reveal(value))
		}
	}
	if user, password, ok := req.BasicAuth(); ok {
		sent.SetBasicAuth(reveal(user), reveal(password))
	}
	return sent, nil
}

// covers reports whether a rule, "[METHOD,... ]HOST[:PORT][/PATH]", covers req.
// It compares names only: it knows no address ranges, and refuses no private host.
func covers(rule string, req *http.Request) bool {
	fields := strings.Fields(strings.ReplaceAll(rule, ",", " "))
	if len(fields) == 0 {
		return false
	}
	methods, place := fields[:len(fields)-1], fields[len(fields)-1]
	if len(methods) > 0 && !slices.ContainsFunc(methods, func(m string) bool { return strings.EqualFold(m, req.Method) }) {
		return false
	}

	// The first segment is the host in one, and empty in the other.
	prefix, segments := strings.Split(strings.TrimSuffix(place, "/"), "/"), strings.Split(req.URL.Path, "/")
	for i := 1; i < len(prefix); i++ {
		if i == len(segments) || prefix[i] != "*" && prefix[i] != segments[i] {
			return false
		}
	}

	want := url.URL{Host: strings.ToLower(prefix[0])}
	ports := []string{"80", "443"}
	if want.Port() != "" {
		ports = []string{want.Port()}
	}
	port := cmp.Or(req.URL.Port(), map[string]string{"http": "80", "https": "443"}[req.URL.Scheme])
	host := strings.ToLower(req.URL.Hostname())
	suffix, wild := strings.CutPrefix(want.Hostname(), "*")
	return slices.Contains(ports, port) && (host == want.Hostname() || wild && strings.HasSuffix(host, suffix))
}
