package skill_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"foundry/host/internal/skill"
	"foundry/host/internal/testenv"
	"foundry/sdk/api"
)

func load(t *testing.T, text string) ([]api.Skill, error) {
	t.Helper()
	return skill.Load(filepath.Dir(testenv.WriteFile(t, t.TempDir(), "review/SKILL.md", text)))
}

func TestSkillIsReadHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	const plain = "---\nname: review\ndescription: For diffs, big or small.\n---\nRead it.\n\n---\nTwice.\n"
	want := []api.Skill{{Name: "review", Description: "For diffs, big or small.", Instructions: "Read it.\n\n---\nTwice."}}
	for name, text := range map[string]string{
		"plain":             plain,
		"Windows":           "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"blank lines first": "\n \n" + plain,
		"trailing spaces":   strings.Replace(plain, "---\n", "--- \n", 2),
		"no name":           strings.Replace(plain, "name: review\n", "", 1),
		"folded":            strings.Replace(plain, "For diffs, ", ">\n  For diffs,\n  ", 1),
		"other keys":        strings.Replace(plain, "name:", "metadata:\n  tags: [a, b]\nname:", 1),
	} {
		if got, err := load(t, text); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestBadSkillIsRefusedWithItsFileAndTheCause(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"":                               "no instructions",
		"---\nname: a\n---\n":            "no instructions",
		"---\nname: two words\n---\nGo.": "is not valid",
		"---\nname: a\ndescription: b: c\n---\nGo.": "line 3",
		"---\nname: a\nGo.":                         "no closing ---",
		"\xff\xfeG\x00o\x00":                        "not UTF-8",
		strings.Repeat("x", skill.MaxBytes+1):       "256 KiB",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "SKILL.md") {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestFolderOfSkillsGivesEachAndSkipsTheRest(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, name := range []string{"b/SKILL.md", "a/SKILL.md", "README.md", "drafts/notes.md"} {
		testenv.WriteFile(t, dir, name, "Go.")
	}
	want := []api.Skill{{Name: "a", Instructions: "Go."}, {Name: "b", Instructions: "Go."}}
	if got, err := skill.Load(dir); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	if got, err := skill.Load(filepath.Join(dir, "a", "SKILL.md")); err != nil || !slices.Equal(got, want[:1]) {
		t.Errorf("the file itself gives %q, %v", got, err)
	}
	if _, err := skill.Load(filepath.Join(dir, "drafts")); err == nil {
		t.Error("a folder with no skill was taken")
	}
}
