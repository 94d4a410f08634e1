package grant

import (
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func targetOf(method, rawURL string) (target, error) {
	u, err := parseURL(rawURL)
	if err != nil {
		return target{}, err
	}
	return newTarget(method, u)
}

func TestRulesHaveACanonicalForm(t *testing.T) {
	for text, want := range map[string]string{
		"API.Example.com.":             "api.example.com",
		"post, get example.com:81/v1/": "GET,POST example.com:81/v1",
		"*":                            "*",
		"*:8443/a/*/b%2Fc":             "*:8443/a/*/b%2Fc",
		"*.bücher.example":             "*.xn--bcher-kva.example",
		"::1":                          "[::1]",
		"[::ffff:10.0.0.1]:80":         "10.0.0.1:80",
		"10.0.0.0/8":                   "10.0.0.0/8",
		"10.0.0.1/32":                  "10.0.0.1",
		"10.0.0.1:80/8":                "10.0.0.1:80/8",
		"[fd00::/8]:81/x":              "[fd00::/8]:81/x",
	} {
		equal(t, rules(text)[0].String(), want)
	}
}

func TestABadRuleNamesItsRemedy(t *testing.T) {
	for text, want := range map[string]string{
		"":                         "write a host",
		"https://example.com/v1/":  "write example.com/v1",
		"example.com/x?y=1":        "end it at the path",
		"me:pw@example.com":        "start it at the host",
		"a.example b.example":      "one host",
		"CONNECT example.com":      "never allowed",
		"example.com:0":            "1 to 65535",
		"example.com:":             "1 to 65535",
		"api*.example.com":         "*.example.com",
		"*.10.0.0.1":               "write a range",
		"0x7f.1":                   "four decimal numbers",
		"[fe80::1%eth0]":           "zone",
		"0.0.0.0/0":                "each private range",
		"::/0":                     "each private range",
		"10.0.0.1/8":               "write 10.0.0.0/8",
		"10.0.0.0/8:80":            "in brackets",
		"example.com/v1*":          "whole segment",
		"example.com/a/../b":       "write it plainly",
		"a.example,b.example":      "not a host name",
		"example.com/a/%2e%2e/b/c": "write it plainly",
	} {
		if _, err := ParseRule(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want it to say %q", text, err, want)
		}
	}
}

func TestRulesMatchRequests(t *testing.T) {
	for _, c := range []struct {
		rule    string
		yes, no []string
	}{
		{"example.com",
			[]string{"http://example.com", "https://EXAMPLE.com./a/../b", "https://other.test@example.com:443"},
			[]string{"https://example.com:8443", "https://a.example.com", "https://example.com@other.test", "https://example.com.other.test",
				`https://example.com\@other.test`, "https://other.test#@example.com", "ftp://example.com", "https://example.com..", "http:example.com"}},
		{"*.example.com",
			[]string{"https://a.example.com", "https://a.b.example.com"},
			[]string{"https://example.com", "https://badexample.com", "https://.example.com"}},
		{"*",
			[]string{"https://a.test", "http://203.0.113.1", "http://[2001:db8::1]", "http://[64:ff9b::cb00:7101]"},
			[]string{"http://localhost", "http://a.localhost.", "http://127.0.0.1", "http://2130706433", "http://0x7f000001", "http://127.1",
				"http://0177.0.0.1", "http://①②⑦.0.0.1", "http://[::ffff:7f00:1]", "http://[::7f00:1]", "http://[2001:db8::1%25eth0]", "http://0.0.0.0"}},
		{"localhost:81",
			[]string{"http://localhost:81", "http://127.0.0.2:81", "http://[::1]:81"},
			[]string{"http://localhost", "http://10.0.0.1:81", "http://0.0.0.0:81"}},
		{"10.1.0.0/16", []string{"http://10.1.2.3", "http://[::ffff:10.1.2.3]"}, []string{"http://10.2.0.0", "http://[2002:a01:203::]"}},
		{"POST a.test", nil, []string{"https://a.test"}},
		{"GET a.test/v1",
			[]string{"https://a.test/v1", "https://a.test/v1/", "https://a.test/%761/x?p=../..", "https://a.test/v1/group%2Fname", "https://a.test/v1/a..b/100%25"},
			[]string{"https://a.test", "https://a.test/v10", "https://a.test/V1", "https://a.test//v1", "https://a.test/v1%2Fx", "https://a.test/v1/../x",
				"https://a.test/v1/%2e%2E/x", "https://a.test/v1/..%2fx", "https://a.test/v1/%252e%252e/x", `https://a.test/v1/..\x`, "https://a.test/v1/..;/x",
				"https://a.test/v1/%c0%ae%c0%ae/x", "https://a.test/v1/．．/x", "https://a.test/v1/..%20/x", "https://a.test/v1/..%00/x", "https://a.test/v1/..%3F"}},
		{"a.test/r/*/issues",
			[]string{"https://a.test/r/x/issues/1"},
			[]string{"https://a.test/r/x", "https://a.test/r//issues", "https://a.test/r/./issues", "https://a.test/r/x%2Fy/issues",
				"https://a.test/r/x%5Cy/issues", "https://a.test/r/;x/issues", "https://a.test/r/x%3F/issues"}},
	} {
		for want, urls := range map[bool][]string{true: c.yes, false: c.no} {
			for _, u := range urls {
				target, err := targetOf("GET", u)
				if got := err == nil && anyAllows(rules(c.rule), target); got != want {
					t.Errorf("%s allows %s: got %v (%v)", c.rule, u, got, err)
				}
			}
		}
	}
}

func TestCovers(t *testing.T) {
	for _, c := range []struct{ wide, narrow string }{
		{"*", "*.a.test"}, {"*.test", "*.a.test"}, {"*.a.test", "b.a.test"}, {"*", "203.0.113.0/24"},
		{"a.test", "a.test:443"}, {"a.test", "GET a.test"}, {"GET,PUT a.test", "PUT a.test"},
		{"a.test/*", "a.test/x"}, {"a.test/x", "a.test/x/*"}, {"localhost", "127.0.0.1"}, {"10.0.0.0/8", "10.1.0.0/16"},
	} {
		if r := rules(c.wide, c.narrow); !r[0].Covers(r[1]) || r[1].Covers(r[0]) {
			t.Errorf("%s should cover %s, and not the other way round", c.wide, c.narrow)
		}
	}
	equal(t, rules("*")[0].Covers(rules("10.0.0.1")[0]), false)
	equal(t, Rule{}.Covers(rules("a.test")[0]), false)
}

func pick(t *rapid.T, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "part") }

func drawRule(t *rapid.T) Rule {
	return rules(pick(t, "", "GET ", "GET,POST ") +
		pick(t, "*", "*.test", "*.a.test", "a.test", "b.a.test", "localhost", "*.localhost", "127.0.0.1", "[::1]", "[10.0.0.0/8]", "[203.0.113.0/24]") +
		pick(t, "", "", ":443", ":81") + pick(t, "", "", "/a", "/*", "/a/b", "/*/b", "/a%2Fb"))[0]
}

var (
	someHosts = []string{"a.test", "b.a.test", "localhost", "a.localhost", "127.0.0.1", "[::1]", "10.0.0.1", "203.0.113.1"}
	somePaths = []string{"", "/a", "/a/b", "/c/b", "/a%2Fb", "/a/../b", "/*", "//a", "/8"}
)

func TestARuleSurvivesPrinting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := drawRule(t)
		if again, err := ParseRule(r.String()); err != nil || !reflect.DeepEqual(again, r) || !again.Covers(r) {
			t.Fatalf("%s came back as %s (%v)", r, again, err)
		}
	})
}

func TestACoveringRuleAllowsAllThatTheOtherDoes(t *testing.T) {
	var targets []target
	for _, host := range someHosts {
		for _, path := range somePaths {
			for _, port := range []string{":80", ":443", ":81"} {
				for _, method := range []string{"GET", "POST", "PUT"} {
					target, err := targetOf(method, "http://"+host+port+path)
					must(t, err)
					targets = append(targets, target)
				}
			}
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		narrow := drawRule(t)
		for range 30 {
			if wide := drawRule(t); wide.Covers(narrow) {
				for _, target := range targets {
					if narrow.allows(target) && !wide.allows(target) {
						t.Fatalf("%s covers %s but does not allow %s", wide, narrow, target.url())
					}
				}
			}
		}
	})
}

func TestTheSuggestedRuleAllowsTheRequest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		target, err := targetOf(pick(t, "GET", "PUT"), "https://"+pick(t, someHosts...)+pick(t, "", ":81")+pick(t, somePaths...))
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range []Rule{target.hostRule(), target.exactRule()} {
			if !anyAllows(rules(r.String()), target) {
				t.Fatalf("%s does not allow %s", r, target.url())
			}
		}
	})
}
