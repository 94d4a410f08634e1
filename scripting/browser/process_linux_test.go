package browser

import (
	"bufio"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// processesOf counts the live processes that name any of some folders.
func processesOf(dirs ...string) (count int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		command, _ := os.ReadFile(path)
		for _, dir := range dirs {
			if bytes.Contains(command, []byte(dir)) {
				count++
				break
			}
		}
	}
	return count
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func TestNothingOutlivesAKilledHost(t *testing.T) {
	needBrowser(t)
	// The folder's name is short, as Chromium's socket needs.
	root, err := os.MkdirTemp("", "t")
	must(t, err)
	defer os.RemoveAll(root)
	t.Setenv("TMPDIR", root)
	profile := filepath.Join(root, "profile")
	host := exec.Command(os.Args[0])
	host.Env, host.Stderr = append(os.Environ(), victimVariable+"="+profile), os.Stderr
	_, err = host.StdinPipe()
	must(t, err)
	out, err := host.StdoutPipe()
	must(t, err)
	must(t, host.Start())
	line, err := bufio.NewReader(out).ReadString('\n')
	must(t, err)
	scratch := strings.TrimSpace(line)
	if n := processesOf(scratch, profile); n < 4 {
		t.Errorf("only %d of the browser's processes were found", n)
	}
	sweep(root)
	equal(t, exists(scratch), true)

	must(t, host.Process.Kill())
	_ = host.Wait()
	eventually(t, "the browser's processes ended", func() bool { return processesOf(scratch, profile) == 0 })

	lookAlike := filepath.Join(root, scratchPrefix+"mine")
	must(t, os.Mkdir(lookAlike, 0o700))
	must(t, os.WriteFile(filepath.Join(lookAlike, lockName), nil, 0o600))
	next := open(t, Config{Profile: profile})
	must(t, next.Close())
	eventually(t, "a closed browser's processes ended", func() bool { return processesOf(root) == 0 })
	left, err := filepath.Glob(filepath.Join(root, "*"))
	must(t, err)
	equal(t, strings.Join(left, " "), lookAlike+" "+profile)
}

func TestABrowserThatFailsToStartIsQuotedAndGetsNoKeys(t *testing.T) {
	root := t.TempDir()
	program := filepath.Join(t.TempDir(), "browser")
	must(t, os.WriteFile(program, []byte("#!/bin/sh\necho \"no libnss, key=$MODEL_KEY.\" >&2\n"), 0o700))
	t.Setenv("TMPDIR", root)
	t.Setenv("MODEL_KEY", "sk-1")
	_, err := Open(t.Context(), Config{Path: program})
	failsWith(t, err, `exited as it started. It said: "no libnss, key=."`)
	left, err := os.ReadDir(root)
	must(t, err)
	equal(t, len(left), 0)

	t.Setenv("DISPLAY", "")
	t.Setenv("WAYLAND_DISPLAY", "")
	_, err = Open(t.Context(), Config{Path: program, Headed: true})
	failsWith(t, err, "needs a display")
}
