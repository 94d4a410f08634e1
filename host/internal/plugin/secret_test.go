package plugin

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"foundry/host/internal/grant"
	"foundry/host/internal/run"
	"foundry/host/internal/testenv"
)

const secret = "tok-5d41402abc4b2a76b9719d911017c592"

var placeholder = grant.Placeholder("TOKEN")

// withSecret grants a folder, and a server that echoes the token that it is sent.
func withSecret(t *testing.T, raw bool) (u *user, dir, url string) {
	dir, grants := dataFolder(t, true)
	server, network := serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("X-Token") == secret, " ", r.Header.Get("X-Token"))
	})
	grants.Scrubber, grants.Network = grant.NewScrubber(map[string]string{"TOKEN": secret}), network
	network.Scrubber, network.Secrets = grants.Scrubber, []grant.Secret{{Name: "TOKEN", Value: secret, Hosts: network.Rules, Raw: raw}}
	if grants.Settings = map[string]string{"TOKEN": placeholder}; raw {
		grants.Settings["TOKEN"] = secret
	}
	return open(t, loadProbe(t), grants), dir, server.URL
}

func wantNoSecret(t *testing.T, text string) {
	t.Helper()
	for _, form := range []string{secret[:16], base64.StdEncoding.EncodeToString([]byte(secret[:15]))} {
		if at := strings.Index(text, form); at >= 0 {
			t.Errorf("the secret got out: ...%s", text[max(0, at-150):at+len(form)])
		}
	}
}

func TestSecretReachesItsServerAndNothingElse(t *testing.T) {
	u, _, url := withSecret(t, false)
	seen := "true " + placeholder
	wantOutput(t, fmt.Sprintf("200 %s (%d bytes)", seen, len(seen)))(u.call("fetch", input{URL: url}))
	wantOutput(t, fmt.Sprintf("%s (%d bytes)", placeholder, len(placeholder)))(u.call("tell", input{URL: url}))
	wantNoSecret(t, u.host.everything())
	replayAll(t, u.session.module, u.host)
}

func TestSecretInAnInputDoesNotReachTheGuest(t *testing.T) {
	u, dir, _ := withSecret(t, false)
	call := toolCall("write", input{Path: "/data/" + secret})
	call.Run.Context = json.RawMessage(`{"key":"` + secret + `"}`)
	if _, err := u.session.Call(t.Context(), call, u.host); err != nil {
		t.Fatal(err)
	}
	wantText(t, u.must("list", input{Path: "/data"}), placeholder)
	wantNoSecret(t, u.host.everything()+fmt.Sprint(filesUnder(t, dir)))
}

func TestRawSecretIsScrubbedFromAllThatLeaves(t *testing.T) {
	u, _, url := withSecret(t, true)
	u.session.grants.Network.Ask = u.session.grants.Network.Rules
	u.host.approve = func(_ context.Context, request json.RawMessage) error {
		wantNoSecret(t, string(request))
		return nil
	}
	wantOutput(t, fmt.Sprintf("%s (%d bytes)", placeholder, len(secret)))(u.call("tell", input{URL: url}))
	for _, ending := range []string{"error", "panic"} {
		_, err := u.call("tell", input{URL: url, Method: ending})
		wantError(t, err, placeholder)
		wantNoSecret(t, err.Error()+run.StackOf(err))
	}
	wantText(t, u.host.log(), "stdout "+placeholder, "stderr "+placeholder, "log "+placeholder)
	wantNoSecret(t, u.host.everything())
}

func TestCutLeavesNoStartOfASecret(t *testing.T) {
	u, _, _ := withSecret(t, true)
	line := strings.Repeat(".", maxLogLineBytes-20) + secret
	u = open(t, watGuest{call: `(call $log_info (call $block <<` + line + `>>))`}.load(t, Limits{}), u.session.grants)
	wantOutput(t, "")(u.raw())
	wantNoSecret(t, u.host.log())
}

func TestFileThatHoldsASecretIsRefused(t *testing.T) {
	u, dir, _ := withSecret(t, false)
	for name, content := range map[string]string{
		"small":   "TOKEN=" + secret,
		"encoded": base64.StdEncoding.EncodeToString([]byte(secret)),
		"large":   strings.Repeat(".", 1<<20-10) + secret + strings.Repeat(".", 1<<20),
	} {
		testenv.WriteFile(t, dir, name, content)
		_, err := u.call("read", input{Path: "/data/" + name})
		wantError(t, err, "Permission denied")
	}
	wantText(t, u.host.everything(), "holds the value of a secret")
	wantNoSecret(t, u.host.everything())
}

func TestSecretWrittenToAnOpenFileIsRefused(t *testing.T) {
	u, dir, _ := withSecret(t, false)
	u.must("hold", input{Path: "/data/note"})
	testenv.WriteFile(t, dir, "note", "TOKEN="+secret)
	_, err := u.call("change", input{Method: "held read"})
	wantError(t, err, "Permission denied")
	if !strings.HasSuffix(err.Error(), "the buffer has: ") {
		t.Errorf("the guest got part of the file: %v", err)
	}
}
