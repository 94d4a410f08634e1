package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"foundry/sdk/api"
	"foundry/sdk/sdktest"
)

// mount makes a working folder of these files, for the rest of the test.
func mount(t *testing.T, files map[string]string) *sdktest.Host {
	t.Helper()
	set(t, &root, filepath.ToSlash(t.TempDir()))
	for name, content := range files {
		if err := os.MkdirAll(filepath.Dir(onDisk(name)), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(onDisk(name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return sdktest.New(t)
}

func set[T any](t *testing.T, variable *T, value T) {
	before := *variable
	*variable = value
	t.Cleanup(func() { *variable = before })
}

func wantText(t *testing.T, h *sdktest.Host, tool, input string, lines ...string) {
	t.Helper()
	if got, want := h.MustCall(tool, input).Text(), strings.Join(lines, "\n"); got != want {
		t.Errorf("%s %s gave\n%s\nwant\n%s", tool, input, got, want)
	}
}

func wantError(t *testing.T, h *sdktest.Host, tool, input, part string) {
	t.Helper()
	if _, err := h.Call(tool, input); err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("%s %s gave the error %v, want one with %q", tool, input, err, part)
	}
}

func wantFile(t *testing.T, name, want string) {
	t.Helper()
	if got, err := os.ReadFile(onDisk(name)); err != nil || string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func TestEveryToolNamesTheFlagWhenNothingIsMounted(t *testing.T) {
	h := mount(t, nil)
	root += "/absent"
	for tool, input := range map[string]string{
		"list":   `{}`,
		"read":   `{"path": "a"}`,
		"search": `{"pattern": "a"}`,
		"write":  `{"path": "a", "content": ""}`,
		"edit":   `{"path": "a", "old": "a", "new": "b"}`,
	} {
		wantError(t, h, tool, input, "--allow-read DIR, or --allow-write DIR")
	}
}

func TestReadOnlyFolderNamesTheFlag(t *testing.T) {
	for _, errno := range []error{syscall.EROFS, fs.ErrPermission} {
		if err := writeError("a", &fs.PathError{Err: errno}); !strings.Contains(err.Error(), "--allow-write DIR") {
			t.Errorf("%v became %v", errno, err)
		}
	}
}

func TestPathsStayInTheFolder(t *testing.T) {
	h := mount(t, map[string]string{"a/b.txt": "b"})
	for _, name := range []string{"a/b.txt", "./a/../a/b.txt", root + "/a/b.txt"} {
		wantText(t, h, "read", fmt.Sprintf(`{"path": %q}`, name), "1\tb")
	}
	for _, name := range []string{"..", "a/../../b.txt", "/elsewhere/b.txt"} {
		wantError(t, h, "read", fmt.Sprintf(`{"path": %q}`, name), "outside the working folder")
	}
}

func TestList(t *testing.T) {
	h := mount(t, map[string]string{".gitignore": "out/\n", "out/x.go": "", "src/a.go": "abc", "src/deep/b.ts": "", "z.md": ""})
	wantText(t, h, "list", `{}`, ".gitignore (5 B)", "out/ (ignored)", "src/", "z.md (0 B)")
	wantText(t, h, "list", `{"path": "src", "depth": 2}`, "src/a.go (3 B)", "src/deep/", "src/deep/b.ts (0 B)")
	wantText(t, h, "list", `{"glob": "*.{go,ts}"}`, "src/a.go (3 B)", "src/deep/b.ts (0 B)")
	wantText(t, h, "list", `{"path": "src", "glob": "deep/*"}`, "src/deep/b.ts (0 B)")
	wantText(t, h, "list", `{"path": "out"}`, "out/x.go (0 B)")
	wantText(t, h, "list", `{"path": "z.md"}`, "z.md (0 B)")
	wantText(t, h, "list", `{"glob": "*.rs"}`, "Nothing in . matches *.rs.")
	wantError(t, h, "list", `{"path": "lib"}`, "lib does not exist")
	wantError(t, h, "list", `{"glob": "[a"}`, "malformed")
	wantError(t, h, "list", `{"glob": "`+strings.Repeat("{a,b}", 30)+`"}`, "choices")
}

func TestListIsPaged(t *testing.T) {
	files := map[string]string{}
	for i := range maxListed + 1 {
		files[fmt.Sprintf("%04d", i)] = ""
	}
	h := mount(t, files)
	if got := h.MustCall("list", nil).Text(); !strings.HasSuffix(got, "0499 (0 B)\n[There are more entries. Continue with offset=500.]") {
		t.Errorf("the first page ends with %q", got[len(got)-80:])
	}
	wantText(t, h, "list", `{"offset": 500}`, "0500 (0 B)")
}

func TestRead(t *testing.T) {
	h := mount(t, map[string]string{
		"a.txt": "one\r\ntwo\n\nfour",
		"empty": "",
		"long":  "x" + strings.Repeat("é", 100_000) + "\nnext\n",
		"bin":   "a\x00b",
		"d/e":   "",
	})
	wantText(t, h, "read", `{"path": "a.txt"}`, "1\tone", "2\ttwo", "3\t", "4\tfour")
	wantText(t, h, "read", `{"path": "a.txt", "offset": 2, "limit": 1}`, "2\ttwo", "[There are more lines. Continue with offset=3.]")
	wantText(t, h, "read", `{"path": "a.txt", "offset": 4, "limit": 1}`, "4\tfour")
	wantText(t, h, "read", `{"path": "empty"}`, "empty is empty.")
	wantText(t, h, "read", `{"path": "long"}`, "1\tx"+strings.Repeat("é", maxLine/2-1)+" [The rest of this line is cut.]", "2\tnext")
	wantError(t, h, "read", `{"path": "a.txt", "offset": 5}`, "has only 4 lines")
	wantError(t, h, "read", `{"path": "bin"}`, "binary")
	wantError(t, h, "read", `{"path": "d"}`, "is a folder")
}

func TestReadKeepsAPageUnderTheHostsCut(t *testing.T) {
	h := mount(t, map[string]string{"wide": strings.Repeat(strings.Repeat("x", 1000)+"\n", 400)})
	if got := h.MustCall("read", `{"path": "wide"}`).Text(); len(got) > 64<<10 || !strings.HasSuffix(got, "offset=50.]") {
		t.Errorf("the page has %d bytes, and ends with %q", len(got), got[len(got)-50:])
	}
}

func TestReadShowsAnImage(t *testing.T) {
	const png = "\x89PNG\r\n\x1a\n\x00\x00"
	content := mount(t, map[string]string{"logo": png}).MustCall("read", `{"path": "logo"}`).Content
	if image := content[len(content)-1]; image.Type != api.ContentImage || image.MIMEType != "image/png" || string(image.Data) != png {
		t.Errorf("got %+v", content)
	}
}

func TestWrite(t *testing.T) {
	h := mount(t, nil)
	wantText(t, h, "write", `{"path": "a/b/c.txt", "content": "first"}`, "Created a/b/c.txt (5 B).")
	wantText(t, h, "write", `{"path": "a/b/c.txt", "content": "2nd"}`, "Replaced a/b/c.txt (3 B).")
	wantFile(t, "a/b/c.txt", "2nd")
	wantError(t, h, "write", `{"path": "a/b", "content": ""}`, "does not name a regular file")
	wantError(t, h, "write", `{"path": "new/", "content": ""}`, "does not name a regular file")
}

func TestEdit(t *testing.T) {
	h := mount(t, map[string]string{"unix": "a\nb\na\n", "dos": "a\r\nb\r\n"})
	wantText(t, h, "edit", `{"path": "unix", "old": "b\n", "new": ""}`, "Edited unix at line 2.")
	wantText(t, h, "edit", `{"path": "unix", "old": "a", "new": "c", "all": true}`, "Replaced 2 occurrences in unix.")
	wantFile(t, "unix", "c\nc\n")
	wantText(t, h, "edit", `{"path": "dos", "old": "a\nb", "new": "a\nx\nb"}`, "Edited dos at line 1.")
	wantFile(t, "dos", "a\r\nx\r\nb\r\n")
}

func TestEditExplainsWhyItChangedNothing(t *testing.T) {
	const source = "func f() {\n\treturn 1\n}\n\nfunc g() {\n\treturn 1\n}\n// ===\n"
	h := mount(t, map[string]string{"f.go": source})
	for old, want := range map[string]string{
		"return 1":                  "at lines 2, 6",
		"==":                        "at lines 8, 8",
		"func g() {\n    return 1":  "line 5 differs from it only in white space",
		"func g() {\n\treturn 2\n}": "its start is at line 5, but line 6 differs",
		"5\tfunc g() {":             "leave out the line numbers",
		"absent":                    "read the file again",
		"   ":                       "read the file again",
		"":                          "old is empty",
		"new":                       "the same",
	} {
		wantError(t, h, "edit", fmt.Sprintf(`{"path": "f.go", "old": %q, "new": "new"}`, old), want)
	}
	wantFile(t, "f.go", source)
}
