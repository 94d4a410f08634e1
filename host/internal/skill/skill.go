// Package skill reads skills from folders with a SKILL.md.
package skill

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"foundry/sdk/api"
)

const (
	fileName = "SKILL.md"
	// MaxBytes bounds a skill's instructions.
	MaxBytes = 256 << 10
)

// Load reads the skill in a folder, or if it has none, those of the folders in it.
func Load(dir string) ([]api.Skill, error) {
	if filepath.Base(dir) == fileName {
		dir = filepath.Dir(dir)
	}
	skill, err := read(dir)
	if !errors.Is(err, fs.ErrNotExist) {
		return []api.Skill{skill}, err
	}
	entries, _ := os.ReadDir(dir)
	var skills []api.Skill
	for _, entry := range entries {
		sub := filepath.Join(dir, entry.Name())
		if _, err := os.Stat(filepath.Join(sub, fileName)); err != nil {
			continue
		}
		skill, err := read(sub)
		if err != nil {
			return nil, err
		}
		skills = append(skills, skill)
	}
	if len(skills) == 0 {
		return nil, fmt.Errorf("there is no %s in %s or in the folders in it; check the path", fileName, dir)
	}
	return skills, nil
}

var (
	frontMatter = regexp.MustCompile(`(?s)\A(\s*---[ \t]*\n(?:.*?\n)??)---[ \t]*(?:\n|\z)`)
	validName   = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$`)
)

func read(dir string) (api.Skill, error) {
	path := filepath.Join(dir, fileName)
	info, err := os.Stat(path)
	if err != nil {
		return api.Skill{}, err
	}
	if info.Size() > MaxBytes || !info.Mode().IsRegular() {
		return api.Skill{}, fmt.Errorf("%s is not a file of at most %d KiB; split the skill", path, MaxBytes>>10)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return api.Skill{}, err
	}
	if !utf8.Valid(data) {
		return api.Skill{}, fmt.Errorf("%s is not UTF-8; save it as that", path)
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(data), "\ufeff"))
	var header struct{ Name, Description string }
	if match := frontMatter.FindStringSubmatch(text); match != nil {
		if err := yaml.Unmarshal([]byte(match[1]), &header); err != nil {
			return api.Skill{}, fmt.Errorf("%s: %w; the front matter is YAML, in which a text with a colon needs quotes", path, err)
		}
		text = text[len(match[0]):]
	} else if strings.HasPrefix(strings.TrimSpace(text), "---") {
		return api.Skill{}, fmt.Errorf("%s: its front matter has no closing ---; add that on a line of its own", path)
	}
	skill := api.Skill{Name: cmp.Or(header.Name, filepath.Base(dir)), Description: strings.TrimSpace(header.Description), Instructions: strings.TrimSpace(text)}
	switch {
	case !validName.MatchString(skill.Name):
		return skill, fmt.Errorf("%s: the name %.60q is not valid; use letters, digits, dots, dashes and underscores", path, skill.Name)
	case skill.Instructions == "":
		return skill, fmt.Errorf("%s has no instructions; write them after the front matter", path)
	}
	return skill, nil
}
