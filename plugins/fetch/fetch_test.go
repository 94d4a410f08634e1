package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"foundry/sdk/sdktest"
)

const address = "https://example.com/docs/page"

func serving(t *testing.T, status int, contentType, body string) *sdktest.Host {
	h := sdktest.New(t)
	h.Run.ID = t.Name()
	h.HTTP = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
	return h
}

func TestHTMLBecomesMarkdown(t *testing.T) {
	for name, c := range map[string]struct{ html, want string }{
		"paragraphs": {"<h2>A <a href=#a>¶</a></h2><p>one\n  two<br> three</p>four&nbsp;&amp;<hr>", "## A\n\none two\nthree\n\nfour &\n\n---"},
		"inline":     {"a<b> bold </b>b <em>c</em>, <code>x <b>y</b></code> 2<sup>8</sup><i> </i>z", "a **bold** b *c*, `x y` 2^8 z"},
		"links":      {`<a href="../a?b=1">up</a> <a href="javascript:f()">js</a> <a href=/i><img alt=logo></a><a href=/e></a>`, "[up](https://example.com/a?b=1) js [[image: logo]](https://example.com/i)"},
		"base":       {`<base href="https://example.org/v2/"><a href=a>a</a>`, "[a](https://example.org/v2/a)"},
		"lists":      {"<ol start=9><li>a<ul><li>b<li>c</ul><li><p>d</ol>", "9. a\n   - b\n   - c\n10. d"},
		"quote":      {"<blockquote><p>a<p>b</blockquote>", "> a\n> \n> b"},
		"code":       {"<pre><code class='hl language-go'>if a {\n\t<span>b</span> // ```\n}\n</code></pre>", "````go\nif a {\n\tb // ```\n}\n````"},
		"table":      {"<table><caption>T</caption><tr><th colspan=2>a<th>b<tr><td rowspan=2>1<td>x|y<td>2<tr><td>3<td>4</table>", "T\n\n| a |  | b |\n| --- | --- | --- |\n| 1 | x\\|y | 2 |\n|  | 3 | 4 |"},
		"layout":     {"<table><tr><td><h1>a</h1><td>b<td>c</table>", "# a\n\nb c"},
		"clutter":    {`<nav>n</nav><script>s</script><p hidden>h<p style="display: none">d</p><noscript><p>text</p></noscript><footer>f</footer>`, "text"},
		"main":       {"<div>menu</div><main hidden>old</main><div><main>text</main></div>", "text"},
		"empty main": {"<main></main>text", "text"},
		"no text":    {"<div id=app></div>", "[The page has no text. It may need JavaScript; raw=true shows its source.]"},
	} {
		got := serving(t, 200, "text/html", c.html).MustCall("fetch", fetchInput{URL: address}).Text()
		if want := "URL: " + address + "\n\n" + c.want; got != want {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, want)
		}
	}
}

func TestTypesAndCharsets(t *testing.T) {
	padding := strings.Repeat("a", 2000)
	for name, c := range map[string]struct{ contentType, body, suffix string }{
		"JSON":         {"application/json", `{"a":  "<b>"}`, `{"a":  "<b>"}`},
		"unknown text": {"application/octet-stream", "é <p>", "é <p>"},
		"untyped HTML": {"", "<!DOCTYPE html><title> A\nB </title><p>c", "Title: A B\nURL: " + address + "\n\nc"},
		"header":       {"text/plain; charset=ISO-8859-1", "caf\xe9", "café"},
		"meta":         {"text/html", "<meta charset=shift_jis><p>\x93\xfa\x96\x7b", "日本"},
		"mark":         {"text/plain", "\xff\xfeh\x00i\x00", "hi"},
		"late UTF-8":   {"text/plain", padding + "é", "aé"},
		"late Latin-1": {"text/plain", padding + "\xe9", "aé"},
		"empty":        {"text/plain", "", "status 200 and no text.]"},
	} {
		if got := serving(t, 200, c.contentType, c.body).MustCall("fetch", fetchInput{URL: address}).Text(); !strings.HasSuffix(got, c.suffix) {
			t.Errorf("%s: got %q, want it to end with %q", name, got, c.suffix)
		}
	}
}

func TestRawKeepsTheSource(t *testing.T) {
	if got := serving(t, 200, "text/html", "<p>a").MustCall("fetch", fetchInput{URL: address, Raw: true}).Text(); got != "<p>a" {
		t.Errorf("got %q", got)
	}
}

func TestFailuresSayWhy(t *testing.T) {
	for want, c := range map[string]struct {
		host  *sdktest.Host
		input fetchInput
	}{
		"status 404\nno such page":     {serving(t, 404, "text/plain", "no such page"), fetchInput{URL: address}},
		"8 bytes of application/pdf":   {serving(t, 200, "application/pdf", "%PDF-1.7"), fetchInput{URL: address}},
		"try raw=true":                 {serving(t, 200, "text/html", strings.Repeat("<div>", 5000)), fetchInput{URL: address}},
		"no page 2; the last is 1":     {serving(t, 200, "text/plain", "a"), fetchInput{URL: address, Page: 2}},
		"not an http or https address": {sdktest.New(t), fetchInput{URL: "ftp://example.com/a"}},
		"example.com is not granted":   {sdktest.New(t), fetchInput{URL: "example.com/?next=http://a"}},
	} {
		if _, err := c.host.Call("fetch", c.input); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLaterPagesComeFromTheSameDownload(t *testing.T) {
	paragraph := strings.Repeat("x", pageSize*2/3)
	h := serving(t, 200, "", "")
	requests := 0
	h.HTTP = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests++
		fmt.Fprintf(w, "%s\n\n%s%d", paragraph, paragraph, requests)
	})
	for _, step := range []struct {
		page uint
		want string
	}{
		{1, "\n\n[Page 1 of 2. Continue with page=2.]"},
		{2, "1\n\n[Page 2 of 2.]"},
		{1, "\n\n[Page 1 of 2. Continue with page=2.]"},
		{2, "2\n\n[Page 2 of 2.]"},
	} {
		if got := h.MustCall("fetch", fetchInput{URL: address, Page: step.page}).Text(); got != paragraph+step.want {
			t.Errorf("page %d ends with %q, want %q", step.page, strings.TrimLeft(got, "x"), step.want)
		}
	}
}

func TestPagesNeverSplitACharacter(t *testing.T) {
	text := strings.Repeat("日本語", 20)
	pages := paginate(text, 10)
	for _, page := range pages {
		if !utf8.ValidString(page) || len(page) > 10 {
			t.Errorf("a page is %q", page)
		}
	}
	if got := strings.Join(pages, ""); got != text {
		t.Errorf("the pages make %q", got)
	}
}

func TestHugeBodyIsCutWithAMarker(t *testing.T) {
	h := serving(t, 200, "text/plain", strings.Repeat("x", maxBody+1))
	got := h.MustCall("fetch", fetchInput{URL: address, Page: maxBody/pageSize + 1}).Text()
	if !strings.Contains(got, "[Only the first 4 MiB") {
		t.Errorf("the last page ends with %q", strings.TrimLeft(got, "x"))
	}
}
