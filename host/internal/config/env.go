package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"foundry/host/internal/suggest"
)

const ownPrefix = "FOUNDRY_"

// ownVariables are those that Foundry reads for itself, without their prefix.
var ownVariables = []string{"MODEL", "TOKEN", "DATABASE_URL", "CACHE"}

// LoadEnv returns a lookup of the environment, and behind it of the .env in dir.
// The process's own environment is left alone, so that .env cannot steer the Go
// toolchain or move the cache.
func LoadEnv(dir string, getenv func(string) string) (func(string) string, error) {
	path := filepath.Join(dir, ".env")
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
		return getenv, nil // a Python environment is often a folder of this name
	}
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	values, line, err := parseEnv(text)
	if err != nil {
		return nil, fmt.Errorf("%s:%d: %w", path, line, err)
	}
	return func(name string) string { return cmp.Or(getenv(name), values[name]) }, nil
}

// errNotAssignment quotes nothing of the line, which may hold a secret.
var errNotAssignment = errors.New("expected NAME=value, with any quote straight and closed; start a comment with #")

const blank = `[\t\pZ]`

var (
	// statement matches a line that is empty, a comment or an assignment. Its groups
	// are the name, and the value in single quotes, in double quotes or bare.
	statement = regexp.MustCompile(strings.ReplaceAll(`\A~*(?:#.*|(?:export~+)?([\pL\pN_.-]+)~*[=:]`+
		`(?:~*(?:'([^']*)'|"((?s:[^"\\]|\\.)*)")~*(?:#.*)?|(.*)))?(?:\n|\z)`, "~", blank))
	trailingComment = regexp.MustCompile(blank + `#.*`)
	strayQuote      = regexp.MustCompile(`^['"‘“]`)
	bareSpecial     = regexp.MustCompile(`\\\$|\$\{\w+\}`)
	quotedSpecial   = regexp.MustCompile(`\\[nr"\\$]|\$\{\w+\}`)
	escapes         = map[string]string{`\n`: "\n", `\r`: "\r", `\"`: `"`, `\\`: `\`, `\$`: "$"}
)

// parseEnv reads a .env, or finds its first bad line. ${NAME} stands for an earlier
// value, except in single quotes. Any other $ is itself, as it is in many a password.
func parseEnv(text string) (values map[string]string, line int, err error) {
	values, line = map[string]string{}, 1
	expand := func(special string) string {
		if char, ok := escapes[special]; ok {
			return char
		}
		return values[strings.Trim(special, "${}")]
	}
	for text = strings.ReplaceAll(text, "\r", "\n"); text != ""; {
		m := statement.FindStringSubmatch(text)
		if m == nil {
			return nil, line, errNotAssignment
		}
		name, single, double, bare := m[1], m[2], m[3], strings.TrimSpace(trailingComment.ReplaceAllString(m[4], ""))
		if strayQuote.MatchString(bare) {
			return nil, line, errNotAssignment
		}
		if err := checkSpelling(name); err != nil {
			return nil, line, err
		}
		if name != "" {
			values[name] = single + quotedSpecial.ReplaceAllStringFunc(double, expand) + bareSpecial.ReplaceAllStringFunc(bare, expand)
		}
		text, line = text[len(m[0]):], line+strings.Count(m[0], "\n")
	}
	return values, 0, nil
}

// checkSpelling refuses a near miss of one of Foundry's variables. Any other name
// may be a secret's, or another program's.
func checkSpelling(name string) error {
	suffix, own := strings.CutPrefix(strings.ToUpper(name), ownPrefix)
	if nearest, likely := suggest.Nearest(suffix, ownVariables); own && likely && name != ownPrefix+nearest && len(suffix) <= len(nearest)+1 {
		return fmt.Errorf("unknown key %q; did you mean %q?", name, ownPrefix+nearest)
	}
	return nil
}

// SecretValue returns a secret's value, from where the config says or else from
// the variable of its name.
func (f *File) SecretValue(name string, getenv func(string) string) (string, error) {
	source := f.Secrets[name]
	if source.File == "" {
		variable := cmp.Or(source.Env, name)
		if value := getenv(variable); value != "" {
			return value, nil
		}
		return "", fmt.Errorf("the secret %s is not set; set %s in the environment or in .env, or give its file under [secrets.%s]", name, variable, name)
	}
	text, err := readText(source.File)
	if text = strings.TrimRight(text, "\n"); err == nil && text == "" {
		err = errors.New("it is empty")
	}
	if err != nil {
		return "", f.Errorf([]string{"secrets", name, "file"}, "the file of the secret %s cannot be read: %w", name, err)
	}
	return text, nil
}
