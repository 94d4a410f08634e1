package config_test

import (
	"slices"
	"testing"

	"foundry/host/internal/config"
)

func TestABrowsersAddressTakesSecrets(t *testing.T) {
	f := &config.File{Browser: config.Browser{Proxy: "http://me:${PASS}@proxy.test", Remote: "wss://cdp.test?key=${KEY}"}}
	getenv := func(name string) string { return map[string]string{"PASS": "a@b c"}[name] }

	if proxy, err := f.WithSecrets(f.Browser.Proxy, getenv); err != nil || proxy != "http://me:a%40b%20c@proxy.test" {
		t.Errorf("the proxy is %q, %v", proxy, err)
	}
	if _, err := f.WithSecrets(f.Browser.Remote, getenv); err == nil {
		t.Error("a secret that is not set was filled in")
	}
	if names := f.Browser.SecretNames(); !slices.Equal(names, []string{"PASS", "KEY"}) {
		t.Errorf("the secrets to scrub are %q", names)
	}
}
