package grant

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"foundry/sdk/api"
)

const apiURL = "https://api.example.com"

func withToken(t *testing.T, handler http.HandlerFunc, hosts ...string) *internet {
	in := newInternet(t, handler, "*", "*:8080", "10.0.0.1")
	in.Secrets = []Secret{{Name: "TOKEN", Value: token, Hosts: rules(hosts...)}}
	return in
}

// carriers returns a request for each place where a placeholder can be.
func carriers(base string) map[string]api.HTTPRequest {
	return map[string]api.HTTPRequest{
		"path":     {URL: base + "/bot" + held + "/x"},
		"query":    {URL: base + "/?key=" + held},
		"userinfo": {URL: strings.Replace(base, "//", "//me:"+held+"@", 1)},
		"header":   {URL: base, Headers: headers("x-key", held)},
		"basic":    {URL: base, Headers: headers("authorization", basicHeader("me:"+held))},
		"json":     {URL: base, Method: "POST", Body: []byte(`"\\` + held + `"`), Headers: headers("content-type", "application/vnd.x+json; charset=utf-8")},
		"form":     {URL: base, Method: "POST", Body: []byte("key=" + held), Headers: headers("Content-Type", "application/x-www-form-urlencoded")},
		"text":     {URL: base, Method: "POST", Body: []byte(held)},
	}
}

func TestTheValueArrivesIntact(t *testing.T) {
	in := withToken(t, nil, "api.example.com")
	for place, req := range carriers(apiURL) {
		before := fmt.Sprint(req)
		r := in.arrives(req)
		_, password, _ := r.BasicAuth()
		form, _ := url.ParseQuery(r.body)
		var inJSON string
		if place == "json" {
			must(t, json.Unmarshal([]byte(r.body), &inJSON))
		}
		got := map[string]string{
			"path": strings.TrimSuffix(strings.TrimPrefix(r.URL.Path, "/bot"), "/x"), "query": r.URL.Query().Get("key"),
			"userinfo": password, "basic": password, "header": r.Header.Get("X-Key"),
			"json": strings.TrimPrefix(inJSON, `\`), "form": form.Get("key"), "text": r.body,
		}
		equal(t, place+": "+got[place], place+": "+token)
		equal(t, fmt.Sprint(req), before)
	}
}

func TestAPlaceholderSentElsewhereIsRefused(t *testing.T) {
	in := withToken(t, nil, "api.example.com")
	for _, req := range carriers("https://other.example.com") {
		equal(t, refusal(t, in.try(req)),
			Refusal{KindSecret, "TOKEN", "which is not granted for this request to other.example.com:443", "TOKEN@other.example.com"})
	}
	equal(t, len(in.lookups), 0)
}

func TestAnotherPluginsPlaceholderIsOnlyText(t *testing.T) {
	in := withToken(t, nil, "api.example.com")
	in.Scrubber = NewScrubber(map[string]string{"MODEL": "a model's key"})
	equal(t, in.arrives(api.HTTPRequest{URL: apiURL, Headers: headers("X", Placeholder("MODEL"))}).Header.Get("X"), Placeholder("MODEL"))
}

func TestPlainHTTPCarriesASecretOnlyNearbyOrToANamedPort(t *testing.T) {
	in := withToken(t, nil, "a.test", "inner.test", "b.test:8080", "c.test:443")
	in.names["inner.test"] = []string{"10.0.0.1"}
	equal(t, refusal(t, in.get("http://a.test/"+held)).Allow, "TOKEN@a.test:80")
	equal(t, refusal(t, in.get("http://c.test:443/"+held)).Allow, "")
	equal(t, len(in.dials), 0)
	must(t, in.get("http://inner.test/"+held))
	must(t, in.get("http://b.test:8080/"+held))
}

func TestASecretFollowsARedirectOnlyWithinItsServer(t *testing.T) {
	in := withToken(t, nil, "*.example.com", "api.example.com:80")
	auth := headers("X-Key", held, "X-Raw", token, "Authorization", "Bearer mine", "Cookie", "a=b", "X-Other", "kept")
	same := in.arrives(api.HTTPRequest{URL: apiURL + "?to=/next", Headers: auth})
	equal(t, same.Header.Get("X-Key"), token)
	for _, to := range []string{"https://other.example.com/", "http://api.example.com/"} {
		h := in.arrives(api.HTTPRequest{URL: apiURL + "?to=" + to, Headers: auth}).Header
		equal(t, h.Get("X-Key")+h.Get("X-Raw")+h.Get("Authorization")+h.Get("Cookie")+h.Get("X-Other"), "kept")

		before := len(in.received)
		equal(t, refusal(t, in.get(apiURL+"?to="+to+"?key="+held)).Kind, KindSecret)
		equal(t, refusal(t, in.try(api.HTTPRequest{Method: "PUT", URL: apiURL + "?to=" + to, Body: []byte(held)})).Kind, KindSecret)
		equal(t, len(in.received), before+2)
	}
	equal(t, in.arrives(api.HTTPRequest{URL: apiURL + "?to=/next/" + held}).URL.Path, "/next/"+token)
}

func TestEchoesAreScrubbed(t *testing.T) {
	var in *internet
	in = withToken(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Echo", token)
		w.Header().Set("Content-Encoding", "gzip")
		z := gzip.NewWriter(w)
		defer z.Close()
		in.mu.Lock()
		defer in.mu.Unlock()
		_ = json.NewEncoder(z).Encode([]any{r.RequestURI, r.Header, in.received[len(in.received)-1].body, "a model's key"})
	}, "api.example.com")
	in.Scrubber = NewScrubber(map[string]string{"MODEL": "a model's key"})
	for place, req := range carriers(apiURL) {
		resp := in.answer(req)
		body := string(resp.Body)
		if !strings.Contains(body, held) || !strings.Contains(body, Placeholder("MODEL")) || !json.Valid(resp.Body) || strings.Contains(resp.URL, "sk-") {
			t.Errorf("%s: got %s from %s", place, body, resp.URL)
		}
		h := http.Header(resp.Headers)
		equal(t, h.Get("X-Echo")+h.Get("Content-Encoding"), held)
		equal(t, h.Get("Content-Length"), fmt.Sprint(len(body)))
	}
}

func TestAShortSecretIsScrubbedFromItsOwnResponses(t *testing.T) {
	in := newInternet(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.Path) }, "example.com")
	in.Secrets = []Secret{{Name: "TOKEN", Value: "pin7", Hosts: in.Rules}}
	equal(t, string(in.answer(api.HTTPRequest{URL: "https://example.com/" + held}).Body), "/"+held)
}

func TestAnEchoCannotBeDisguised(t *testing.T) {
	in := withToken(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Content-Encoding"] = r.URL.Query()["encoding"]
		fmt.Fprint(w, "text")
	}, "api.example.com")
	h := in.arrives(api.HTTPRequest{URL: apiURL, Headers: headers(
		"accept-encoding", "br", "Accept-Charset", "utf-16", "range", "bytes=0-3", "X-Ms-Range", "bytes=0-3")}).Header
	equal(t, h.Get("Accept-Encoding")+h.Get("Accept-Charset")+h.Get("Range")+h.Get("X-Ms-Range"), "gzip")
	for _, query := range []string{"?encoding=br", "?encoding=gzip&encoding=gzip"} {
		if err := in.get(apiURL + query); err == nil || !strings.Contains(err.Error(), "Content-Encoding") {
			t.Errorf("%s: got %v", query, err)
		}
	}
	refusal(t, in.get(apiURL+"?key=%"+held))
	for _, before := range []string{`\`, `\\\`, `\u00`, strings.Repeat(`\`, 41)} {
		refusal(t, in.try(api.HTTPRequest{Method: "POST", URL: apiURL, Body: []byte(`"` + before + held + `"`), Headers: headers("Content-Type", "application/json")}))
	}
}

func TestAValueDoesNotLeakThroughANameOrAnError(t *testing.T) {
	const value = "MixedCase-0123456789"
	in := newInternet(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/name" {
			w.Header().Set(value, "1")
			return
		}
		conn, _, _ := w.(http.Hijacker).Hijack()
		fmt.Fprint(conn, value+"\r\n\r\n")
		conn.Close()
	}, "*")
	in.Scrubber = NewScrubber(map[string]string{"TOKEN": value})
	for _, got := range []any{
		in.answer(api.HTTPRequest{URL: "http://a.test/name"}).Headers,
		in.get("http://a.test/garbled").Error(),
		refusal(t, in.get("http://a.test/?to=//"+value+".test")),
		refusal(t, in.get("http://a.test/?to=//"+strings.ToUpper(value)+".test")),
	} {
		if strings.Contains(fmt.Sprint(got), "0123456789") {
			t.Errorf("the value is in %v", got)
		}
	}
	equal(t, strings.Contains(strings.Join(in.lookups, " "), "0123456789"), false)
}
