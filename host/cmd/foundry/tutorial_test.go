package main_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"foundry/host/internal/testenv"
)

var (
	// tutorialBlock matches a transcript, or a file that the reader is told to save.
	tutorialBlock  = regexp.MustCompile("(?s)(?:```console|Save it as `([^`]+)`:\n\n```\\w+)\n(.*?)```")
	tutorialPrompt = regexp.MustCompile(`(?m)^\$ `)
)

// The commands run far from the checkout, so this also shows that the binary needs none.
func TestTutorial(t *testing.T) {
	t.Parallel()
	shell := testenv.Program(t, "sh")
	page, err := os.ReadFile(filepath.Join(repository, "docs", "tutorial.md"))
	if err != nil {
		t.Fatal(err)
	}
	p := newProject(t)
	p.env["PATH"] = filepath.Dir(binary) + string(os.PathListSeparator) + p.env["PATH"]
	var steps [][2]string
	ran, status := 0, 0
	for _, block := range tutorialBlock.FindAllStringSubmatch(strings.ReplaceAll(string(page), "\r", ""), -1) {
		if block[1] != "" {
			p.write(block[1], block[2])
			continue
		}
		steps = steps[:0]
		for _, step := range tutorialPrompt.Split(block[2], -1)[1:] {
			line, want, _ := strings.Cut(step, "\n")
			steps = append(steps, [2]string{line, want})
		}
		for i, step := range steps {
			line, want, got := step[0], step[1], ""
			switch dir, isCD := strings.CutPrefix(line, "cd "); {
			case isCD:
				p.dir = p.path(dir)
			case line == "echo $?":
				got = strconv.Itoa(status) + "\n"
			case line == "foundry dev":
				server := p.start("dev", "--addr", "127.0.0.1:0")
				server.stdout.await("#token=")
				r := server.interrupt().exits(0)
				got = r.stderr + r.stdout
			default:
				cmd := p.command()
				cmd.Path, cmd.Args = shell, []string{"sh", "-c", "exec " + line + " 2>&1"}
				r := launch(t, cmd).wait()
				if got, status = r.stdout, r.status; i+1 == len(steps) || steps[i+1][0] != "echo $?" {
					r.exits(0)
				}
			}
			pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(want)), `\.\.\.`, ".*")
			if !regexp.MustCompile(`(?sm)^` + strings.ReplaceAll(pattern, ".*\n", ".*\n?") + `$`).MatchString(got) {
				t.Fatalf("$ %s\nthe page shows:\n%s\nbut it printed:\n%s", line, want, got)
			}
			ran++
		}
	}
	equal(t, "the commands that ran", ran, len(tutorialPrompt.FindAll(page, -1)))
	lacks(t, p.read("go.mod")+p.read("sdk/go.mod"), repository)
}
