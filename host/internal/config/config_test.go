package config_test

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"foundry/host/internal/config"
	"foundry/host/internal/testenv"
)

func load(t *testing.T, text string) (*config.File, error) {
	t.Helper()
	dir := t.TempDir()
	testenv.WriteFile(t, dir, config.FileName, text)
	return config.Load(dir, "")
}

const sample = `[models.default]
provider = "openai"
temperature = 1
idle_timeout = "2m"

[plugins.shop]
source = "shop.wasm"
net = ["api.example.com"]
read = { "/docs" = "./docs" }
secrets = { SHOP_TOKEN = ["api.example.com"] }
payloads = true
config = { region = "eu", seats = 3 }

[agents.orders]
prompt = """
One.
Two."""
plugins = ["shop"]
`

func TestConfigMeansTheSameHoweverItWasSaved(t *testing.T) {
	for _, text := range []string{sample, "\ufeff" + sample, strings.ReplaceAll(sample, "\n", "\r\n")} {
		f, err := load(t, text)
		if err != nil {
			t.Fatal(err)
		}
		dir := filepath.Dir(f.Path)
		got := []any{f.Models["default"], f.Plugins["shop"], f.Agents["orders"]}
		want := []any{
			config.Model{Provider: "openai", Temperature: new(1.0), IdleTimeout: 2 * time.Minute},
			config.Plugin{Source: filepath.Join(dir, "shop.wasm"), Config: map[string]any{"region": "eu", "seats": int64(3)}, Grants: config.Grants{
				Net: []string{"api.example.com"}, Read: map[string]string{"/docs": filepath.Join(dir, "docs")},
				Secrets: map[string][]string{"SHOP_TOKEN": {"api.example.com"}}, Payloads: true,
			}},
			config.Agent{Prompt: "One.\nTwo.", Plugins: []string{"shop"}},
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	}
}

func TestMistakeIsNamedWithItsLine(t *testing.T) {
	const shop = "[plugins.shop]\nsource = 'shop.wasm'\n"
	for text, want := range map[string]string{
		"\n[plugin.shop]\nsource = 'x'":                     `:2: unknown key "plugin"; did you mean "plugins"?`,
		shop + "\nNet = []":                                 `:4: unknown key "Net" in [plugins.shop]; did you mean "net"?`,
		shop + "colour = 1":                                 `:3: unknown key "colour" in [plugins.shop]; the nearest is`,
		"[plugins]\na.source = 'x'\na.prefx = 'y'":          `:3: unknown key "prefx"`,
		"[plugins]\n\na = { source = 'x', nte = [] }":       `:3: unknown key "nte"`,
		shop + "[plugins.shop.confg]\na = 1":                `:3: unknown key "confg"`,
		"[agents.a]\nprompt = '''\nx\n'''\npromt = 'y'":     `:5: unknown key "promt"`,
		"[agents.'a.b']\n# é\nmax_turns = 0":                `:3: agents."a.b".max_turns must be a whole number`,
		"[agents.a]\nplugins = '''\nx\n'''":                 `:2: agents.a.plugins must be a list`,
		shop + "net = 'example.com'":                        `:3: plugins.shop.net must be a list`,
		shop + "net = [\n'a',\n80,\n]":                      `:3: plugins.shop.net must be a list of strings, but holds 80`,
		shop + "payloads = 'yes'":                           `:3: plugins.shop.payloads must be true or false`,
		shop + "call_timeout = 30":                          `:3: plugins.shop.call_timeout must be a time with its unit`,
		shop + "read = ['docs']":                            `:3: plugins.shop.read must be a table, not a list`,
		"\n[[plugins]]\nsource = 'x'":                       `:2: plugins must be a table, not a list of tables`,
		"[models.a]\nprovider = 'offline'\ntemperature=nan": `:3: models.a.temperature must be a number`,
		shop + "source = 'again'":                           `:3: this is not valid TOML`,
		shop + "prefix = bare\n":                            `:3: this is not valid TOML`,
		shop + "prefix =\nnet = []":                         `:3: this is not valid TOML`,
		shop + "prefix = \"open\nnet = []":                  `:3: this is not valid TOML`,
		"\na = " + strings.Repeat("[", 100_000):             `:2: brackets are nested`,
		"\xff\xfe[\x00":                                     `:1: the file is in UTF-16`,
		"\n[plugins.shop]":                                  `:2: plugin "shop" has no source`,
		shop + "sha256 = 'abc'":                             `:3: sha256 must be 64`,
		shop + "net = ['a b c']":                            `:3: `,
		shop + "read = { docs = 'docs' }":                   `:3: read maps an absolute path`,
		shop + "secrets = { TOKEN = [] }":                   `:3: secrets maps`,
		shop + "[agents.a]\nplugins = ['shpo']":             `:4: plugin "shpo" is not under [plugins]; did you mean "shop"?`,
		"[agents.a]\nmodel = 'big'":                         `:2: model "big" is not under [models]`,
		"\n[secrets.A]":                                     `:2: secret "A" needs either env or file`,
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), config.FileName+want) {
			t.Errorf("%.100q\ngot  %v\nwant %s", text, err, want)
		}
	}
}

func TestKeyInTheWrongPlaceIsNotRepeatedInTheError(t *testing.T) {
	for _, line := range []string{"api_key = 'sk-hunter2'", "api_key_env = 'sk-hunter2'", "headers = 'sk-hunter2'"} {
		if _, err := load(t, "[models.a]\nprovider = 'openai'\n"+line); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v", line, err)
		}
	}
}

func TestConfigMayBeAbsentUnlessItWasNamed(t *testing.T) {
	if f, err := config.Load(t.TempDir(), ""); err != nil || f.Path != "" {
		t.Errorf("got %+v, %v", f, err)
	}
	if _, err := config.Load(t.TempDir(), "other.toml"); err == nil {
		t.Error("a config that was named may not be absent")
	}
}

func TestDurationNeedsAUnitAndIsPositive(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"250ms": 250 * time.Millisecond, "1h30m": 90 * time.Minute, "1.5d": 36 * time.Hour,
		"30": 0, "0s": 0, "-1s": 0, "": 0, "d": 0, "1m1d": 0, "200000d": 0,
	} {
		if got, err := config.ParseDuration(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q gives %v, %v; want %v", text, got, err, want)
		}
	}
}
