package config_test

import (
	"path/filepath"
	"strings"
	"testing"

	"foundry/host/internal/config"
	"foundry/host/internal/testenv"
)

func loadEnv(t *testing.T, text string) (func(string) string, error) {
	t.Helper()
	dir := t.TempDir()
	testenv.WriteFile(t, dir, ".env", text)
	return config.LoadEnv(dir, func(name string) string { return map[string]string{"SHELL_SET": "shell"}[name] })
}

func TestDotenvValuesAreReadAsTheyWereMeant(t *testing.T) {
	for text, want := range map[string]string{
		"KEY=plain":                         "plain",
		"  export KEY = two words  \n":      "two words",
		"KEY: yaml":                         "yaml",
		"KEY=a=b:c#d":                       "a=b:c#d",
		"KEY=value # one # two":             "value",
		"KEY=   # put your key here":        "",
		"KEY=\nOTHER=1":                     "",
		"KEY=first\n\nKEY=last":             "last",
		"KEY=pa$WORD$1":                     "pa$WORD$1",
		`KEY="pa$WORD" # comment`:           "pa$WORD",
		`KEY=C:\new\table`:                  `C:\new\table`,
		`KEY='C:\new\'`:                     `C:\new\`,
		`KEY="say \"hi\""`:                  `say "hi"`,
		`KEY="a\nb\\n\d"`:                   "a\nb\\n\\d",
		"KEY=\"one\n# two\"\nOTHER=1":       "one\n# two",
		"HOST=h\nKEY=${HOST}/\\${HOST}":     "h/${HOST}",
		"HOST=h\nKEY='${HOST}'":             "${HOST}",
		"KEY=${SHELL_SET}":                  "",
		"\ufeffKEY=voilà\r\nOTHER=1\r\n":    "voilà",
		"# old Mac\rKEY=value\rOTHER=1":     "value",
		"KEY\u00a0=\u00a0value\u00a0":       "value",
		"my-app.mode=1\nKEY=it's":           "it's",
		"FOUNDRY_TOKEN_FOR_SHOP=1\nKEY=yes": "yes",
	} {
		if getenv, err := loadEnv(t, text); err != nil {
			t.Errorf("%q: %v", text, err)
		} else if got := getenv("KEY"); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestBadDotenvNamesTheLineAndShowsNoValue(t *testing.T) {
	for text, want := range map[string]string{
		"A=1\nhunter2":                     ".env:2: expected NAME=value",
		"A='x\ny'\n\nset KEY=hunter2":      ".env:4: expected NAME=value",
		"KEY=\"hunter2\nOTHER=\"x\"":       ".env:1: expected NAME=value",
		"KEY='hunter2' and more":           ".env:1: expected NAME=value",
		"KEY=“hunter2”":                    "straight",
		"=hunter2":                         ".env:1: expected NAME=value",
		"# c\r\nFOUNDRY_TOKNE=hunter2\r\n": `.env:2: unknown key "FOUNDRY_TOKNE"; did you mean "FOUNDRY_TOKEN"?`,
		"foundry_model=hunter2":            `did you mean "FOUNDRY_MODEL"?`,
		"\xff\xfeK\x00":                    "save it as UTF-8",
	} {
		if _, err := loadEnv(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestEnvironmentBeatsDotenv(t *testing.T) {
	getenv, err := loadEnv(t, "SHELL_SET=file")
	if err != nil || getenv("SHELL_SET") != "shell" {
		t.Errorf("want the shell's value, got the error %v", err)
	}
}

func TestFolderNamedDotenvIsIgnored(t *testing.T) {
	dir := t.TempDir()
	testenv.WriteFile(t, dir, ".env/pyvenv.cfg", "")
	if _, err := config.LoadEnv(dir, func(string) string { return "" }); err != nil {
		t.Error(err)
	}
}

func TestSecretComesFromItsVariableAnotherOrAFile(t *testing.T) {
	f, err := load(t, "[secrets]\nALIAS.env = 'REAL'\nFILED.file = 'key.txt'\nEMPTY.file = 'empty.txt'")
	if err != nil {
		t.Fatal(err)
	}
	testenv.WriteFile(t, filepath.Dir(f.Path), "key.txt", "\ufeffline one\r\nline two\r\n")
	testenv.WriteFile(t, filepath.Dir(f.Path), "empty.txt", "\n")
	getenv := func(name string) string { return map[string]string{"REAL": "real"}[name] }

	for name, want := range map[string]string{"REAL": "real", "ALIAS": "real", "FILED": "line one\nline two"} {
		if got, err := f.SecretValue(name, getenv); got != want {
			t.Errorf("%s is %q (%v), want %q", name, got, err, want)
		}
	}
	for _, name := range []string{"EMPTY", "UNSET"} {
		if _, err := f.SecretValue(name, getenv); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("want an error that names %s, got %v", name, err)
		}
	}
}
