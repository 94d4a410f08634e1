package bundle

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"go/format"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"foundry/host/internal/suggest"
	"foundry/internal/rules"
	"foundry/sdk"
)

// Languages are those that have an SDK and a template, which is in sdk/LANGUAGE/template.
var Languages = []string{"go", "rust", "c", "assemblyscript"}

var aliases = map[string]string{"golang": "go", "rs": "rust", "as": "assemblyscript"}

const likeTypeScript = `the nearest is "assemblyscript", which is written as TypeScript is`

// nearest has advice for languages that have no template.
var nearest = map[string]string{
	"ts": likeTypeScript, "typescript": likeTypeScript, "js": likeTypeScript, "javascript": likeTypeScript,
	"zig": "Foundry builds Zig, but has no SDK for it, so start from examples/zig in its repository",
}

//go:embed foundry.toml.tmpl
var configTemplate []byte

var (
	notInName = regexp.MustCompile(`[^a-z0-9]+`)
	// takenNames would clash with a crate that the SDK or Rust itself needs.
	takenNames = []string{"foundry", "foundry-sdk", "sdk", "test", "core", "std", "alloc", "build", "deps", "examples", "incremental", "serde", "schemars"}
	// deviceName matches what Windows reserves, and Go therefore refuses in a module's path.
	deviceName = regexp.MustCompile(`^(con|prn|aux|nul|com\d|lpt\d)$`)
)

// ProjectName makes of a folder's name one that can be an agent's, a plugin's key, and a
// package's in every language.
func ProjectName(folder string) string {
	const maxBytes = 56
	unaccented := slices.DeleteFunc([]rune(norm.NFD.String(strings.ToLower(folder))), unicode.IsMark)
	name := strings.Trim(notInName.ReplaceAllString(string(unaccented), "-"), "-")
	name = strings.TrimRight(name[:min(len(name), maxBytes)], "-")
	switch {
	case name == "":
		return "agent"
	case name[0] <= '9':
		return "agent-" + name
	case slices.Contains(takenNames, name) || deviceName.MatchString(name):
		return name + "-agent"
	}
	return name
}

// Project returns the files of a new project: the language's template, its SDK in sdk/,
// and a config.
func Project(language, name string) (Files, error) {
	language = cmp.Or(aliases[strings.ToLower(language)], strings.ToLower(language))
	if !slices.Contains(Languages, language) {
		return nil, fmt.Errorf("there is no template for the language %.40q; %s", language, cmp.Or(nearest[language], suggest.Hint(language, Languages)))
	}
	template, files := Files{"foundry.toml": configTemplate}, Files{}
	gather(template, "", sdk.Sources, language+"/template", func(string) bool { return true })
	for file, content := range template {
		// These disguises keep Go, Git and package managers from acting on a template.
		dir, base := path.Split(strings.TrimSuffix(file, ".tmpl"))
		if rest, hidden := strings.CutPrefix(base, "dot."); hidden {
			base = "." + rest
		}
		files[dir+base] = bytes.ReplaceAll(content, []byte("__NAME__"), []byte(name))
	}
	if language == "go" {
		gather(files, "sdk", sdk.Sources, ".", isGoSource)
		if err := addRules(files); err != nil {
			return nil, err
		}
		files["sdk/go.mod"] = append([]byte("module foundry/sdk\n\n"), goDirective.Find(files["go.mod"])...)
	} else {
		gather(files, "sdk", sdk.Sources, language, func(file string) bool { return !strings.HasPrefix(file, "template/") })
	}
	var err error
	files["sdk/foundry.schema.json"], err = Schema("config")
	return files, err
}

// addRules puts the rules of guidance, which sdktest shares with the host, inside the SDK's module.
func addRules(files Files) (err error) {
	here, there := []byte(`"foundry/internal/rules"`), []byte(`"foundry/sdk/internal/rules"`)
	gather(files, "sdk/internal/rules", rules.Sources, ".", isGoSource)
	for name, content := range files {
		if bytes.Contains(content, here) {
			if files[name], err = format.Source(bytes.ReplaceAll(content, here, there)); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

var goDirective = regexp.MustCompile(`(?m)^go .*\n`)
