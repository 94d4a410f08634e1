package main

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"foundry/host/internal/bundle"
	"foundry/host/internal/testenv"
)

func command(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

func TestArchivesKeepTheProgramExecutable(t *testing.T) {
	members := []member{{"foundry", 0o755, []byte("program")}, {"docs/cli.md", 0o644, []byte("page")}}
	zipped, err := zipFile("root", members)
	if err != nil {
		t.Fatal(err)
	}
	unzipped, err := zip.NewReader(bytes.NewReader(zipped), int64(len(zipped)))
	if err != nil {
		t.Fatal(err)
	}
	tarred, err := tarball("root", members)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	command(t, dir, nil, testenv.Program(t, "tar"), "xzf", testenv.WriteFile(t, dir, "a.tar.gz", tarred))
	for _, unpacked := range []fs.FS{unzipped, os.DirFS(dir)} {
		for _, m := range members {
			content, _ := fs.ReadFile(unpacked, "root/"+m.name)
			info, err := fs.Stat(unpacked, "root/"+m.name)
			if err != nil || !bytes.Equal(content, m.content) || runtime.GOOS != "windows" && info.Mode()&0o100 != m.mode&0o100 {
				t.Errorf("%s is %q, %v, %v", m.name, content, info, err)
			}
		}
	}
}

// It installs what is committed, and removes the clone before it uses either binary.
func TestInstalledBinariesNeedNoCheckout(t *testing.T) {
	if os.Getenv("FOUNDRY_TEST_DIST") == "" || runtime.GOOS == "windows" {
		t.Skip("this takes minutes; run task test:dist, on Linux or macOS")
	}
	root := t.TempDir()
	clone, name := filepath.Join(root, "clone"), "foundry-"+runtime.GOOS+"-"+runtime.GOARCH
	command(t, "../../..", nil, testenv.Program(t, "git"), "clone", "--quiet", ".", clone)
	command(t, clone, []string{"GOBIN=" + filepath.Join(root, "installed")}, "go", "install", "./host/cmd/foundry")
	command(t, clone, nil, "go", "run", "./host/internal/dist", "-o", root, "-targets", runtime.GOOS+"/"+runtime.GOARCH)
	command(t, root, nil, "tar", "xzf", name+".tar.gz")
	if err := os.RemoveAll(clone); err != nil {
		t.Fatal(err)
	}
	for _, origin := range []string{"installed", name} {
		t.Run(origin, func(t *testing.T) {
			dir := t.TempDir()
			env := []string{"FOUNDRY_CACHE=" + t.TempDir(), "FOUNDRY_MODEL=offline", "XDG_DATA_HOME=" + t.TempDir()}
			expect := func(want string, args ...string) {
				t.Helper()
				if got := command(t, dir, env, filepath.Join(root, origin, "foundry"), args...); !strings.Contains(got, want) {
					t.Errorf("foundry %q: want %q in:\n%s", args, want, got)
				}
			}
			for _, language := range bundle.Languages {
				expect("Wrote", "new", "in-"+language, "--lang", language)
				expect("sha256", "build", "in-"+language, "-o", "agent.wasm")
				expect("add returned: 5", "run", "agent.wasm", "-p", "add a=2 b=3")
			}
			if origin == name {
				env = append(env, "PATH=") // the archive's plugins need no Go
			}
			expect("in-go", "run", "files", "fetch", "--allow-read", ".", "-p", "list")
			for _, plugin := range bundle.Plugins() {
				expect("Passed", "check", plugin)
			}
		})
	}
}
