package grant

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"foundry/sdk/api"
)

func TestAskPausesEachMatchingHopBeforeItsLookup(t *testing.T) {
	in := newInternet(t, nil, "*.example.com")
	in.Ask = rules("POST b.example.com/pay")
	denied := errors.New("denied")
	var asked []string
	gate := Gate{Approve: func(req api.HTTPRequest) error {
		asked = append(asked, req.URL)
		return denied
	}}
	for url, want := range map[string]error{
		"https://a.example.com/?to=https://b.example.com/pay": denied,
		"https://b.example.com/x/%2e%2e/pay":                  denied,
		"https://a.example.com/pay":                           nil,
	} {
		if _, err := in.Do(t.Context(), api.HTTPRequest{Method: http.MethodPost, URL: url}, gate); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", url, err, want)
		}
	}
	equal(t, len(asked), 2)
	if lookups := strings.Join(in.lookups, " "); strings.Contains(lookups, "b.example.com") {
		t.Errorf("a denied host was looked up: %s", lookups)
	}
}

func TestEchoThatEncodesABasicHeaderAgainIsScrubbed(t *testing.T) {
	const value = "s3cr3t-value-0123456789"
	for _, user := range []string{"", "a", "ab"} {
		in := newInternet(t, func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, base64.StdEncoding.EncodeToString([]byte(r.Header.Get("Authorization"))))
		}, "a.example.com")
		in.Secrets = []Secret{{Name: "TOKEN", Value: value, Hosts: in.Rules}}
		echo := in.answer(api.HTTPRequest{URL: "https://a.example.com", Headers: headers("Authorization", basicHeader(user+":"+Placeholder("TOKEN")))})
		if !strings.Contains(string(echo.Body), Placeholder("TOKEN")) {
			t.Errorf("with the user %q the echo is %s", user, echo.Body)
		}
	}
}
