package inspector_test

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"foundry/inspector"
)

func get(h http.Handler, path string, header http.Header) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	request.Header = header
	h.ServeHTTP(response, request)
	return response
}

func TestEveryViewGetsThePageAndItsFiles(t *testing.T) {
	h := inspector.Handler(inspector.Options{BasePath: "/ops"})
	page := get(h, "/runs/run_1", nil)
	if policy := page.Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}
	links := regexp.MustCompile(`(?:src|href)="(.*?)"`).FindAllStringSubmatch(page.Body.String(), -1)
	if len(links) != 3 {
		t.Fatalf("the page does not link a script, a style and an icon:\n%s", page.Body)
	}
	for _, link := range links {
		path, own := strings.CutPrefix(link[1], "/ops")
		file := get(h, path, nil)
		if kind := file.Header().Get("Content-Type"); !own || file.Code != http.StatusOK || kind == "" || strings.Contains(kind, "html") {
			t.Errorf("%s gives %d, as %q", link[1], file.Code, kind)
		}
		if again := get(h, path, http.Header{"If-None-Match": {file.Header().Get("ETag")}}); again.Code != http.StatusNotModified {
			t.Errorf("%s gives %d to a browser that has it", path, again.Code)
		}
	}
}

func TestOnlyTheBundleIsUnderAssets(t *testing.T) {
	h := inspector.Handler(inspector.Options{})
	for _, path := range []string{"/assets/", "/assets/none.js", "/assets/../page.html"} {
		if code := get(h, path, nil).Code; code != http.StatusNotFound {
			t.Errorf("%s gives %d", path, code)
		}
	}
	if notices := get(h, "/assets/notices.txt", nil).Body.String(); !strings.Contains(notices, "preact") || !strings.Contains(notices, "marked") {
		t.Errorf("the notices lack a bundled package:\n%s", notices)
	}
}

func TestBrandingIsNotMarkup(t *testing.T) {
	page := get(inspector.Handler(inspector.Options{Name: `"></title><b>`, Descriptor: "Console"}), "/", nil).Body.String()
	if strings.Contains(page, "<b>") || !strings.Contains(page, "&lt;b&gt; · Console</title>") {
		t.Errorf("the page is:\n%s", page)
	}
}
