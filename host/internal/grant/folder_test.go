package grant

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// tree makes a folder of "file", "folder/", "symlink -> target" and
// "hardlink = file" entries. A file holds its own name.
func tree(t *testing.T, entries ...string) string {
	t.Helper()
	dir := t.TempDir()
	for _, entry := range entries {
		fields := strings.Fields(entry)
		path := filepath.Join(dir, fields[0])
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		switch {
		case strings.HasSuffix(entry, "/"):
			must(t, os.MkdirAll(path, 0o755))
		case len(fields) == 1:
			must(t, os.WriteFile(path, []byte(entry), 0o644))
		case fields[1] == "=":
			must(t, os.Link(filepath.Join(dir, fields[2]), path))
		default:
			if err := os.Symlink(strings.Replace(fields[2], "$DIR", dir, 1), path); err != nil {
				t.Skipf("this test needs symbolic links: %v", err)
			}
		}
	}
	return dir
}

func under(dir string, names ...string) []string {
	var paths []string
	for _, name := range names {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}

func mount(t *testing.T, dir string, write bool, p Protection) *Folder {
	t.Helper()
	f, err := OpenFolder(Mount{Guest: "/w", Dir: dir, Write: write}, p)
	must(t, err)
	t.Cleanup(func() { f.Close() })
	return f
}

func read(f *Folder, name string) (string, error) {
	file, err := f.OpenFile(name, os.O_RDONLY, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	return string(content), err
}

func touch(f *Folder, name string, flag int) error {
	file, err := f.OpenFile(name, flag, 0o644)
	if err != nil {
		return err
	}
	return file.Close()
}

func listing(t *testing.T, f *Folder, name string) string {
	t.Helper()
	entries, err := f.ReadDir(name)
	must(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return strings.Join(names, " ")
}

func allRefused(t *testing.T, name string, errs ...error) {
	t.Helper()
	for i, err := range errs {
		if _, ok := errors.AsType[*Refusal](err); !ok {
			t.Errorf("%s, operation %d: got %v, want a refusal", name, i, err)
		}
	}
}

func cannotEdit(t *testing.T, f *Folder, names ...string) {
	t.Helper()
	for _, name := range names {
		allRefused(t, name, touch(f, name, os.O_WRONLY), touch(f, name, os.O_RDWR), touch(f, name, os.O_TRUNC),
			touch(f, name, os.O_CREATE), touch(f, name, os.O_APPEND), f.Chtimes(name, time.Unix(1, 0), time.Unix(1, 0)))
	}
}

// cannotUnlink and cannotCreate need a file called "plain" in the mount.
func cannotUnlink(t *testing.T, f *Folder, names ...string) {
	t.Helper()
	for _, name := range names {
		allRefused(t, name, f.Remove(name), f.Rename(name, "moved"), f.Rename("plain", name))
	}
}

func cannotCreate(t *testing.T, f *Folder, names ...string) {
	t.Helper()
	for _, name := range names {
		allRefused(t, name, touch(f, name, os.O_WRONLY|os.O_CREATE), f.Mkdir(name, 0o755), f.Rename("plain", name))
	}
}

func cannotReach(t *testing.T, f *Folder, names ...string) {
	t.Helper()
	for _, name := range names {
		_, readErr := read(f, name)
		_, statErr := f.Stat(name)
		_, listErr := f.ReadDir(name)
		allRefused(t, name, readErr, statErr, listErr)
	}
	cannotEdit(t, f, names...)
}

func TestParseMount(t *testing.T) {
	for text, want := range map[string]Mount{
		"docs":          {Dir: "docs"},
		"./docs:/d/":    {Dir: "./docs", Guest: "/d"},
		"a:b:/":         {Dir: "a:b", Guest: "/"},
		`C:\docs`:       {Dir: `C:\docs`},
		`C:\docs:/d`:    {Dir: `C:\docs`, Guest: "/d"},
		`C:/docs:/../d`: {Dir: `C:/docs`, Guest: "/d"},
	} {
		got, err := ParseMount(text, false)
		must(t, err)
		equal(t, got, want)
	}
	for _, text := range []string{"", ":/d", "docs:", "docs:d"} {
		if m, err := ParseMount(text, true); err == nil {
			t.Errorf("%q gave %+v", text, m)
		}
	}
}

func TestOrdinaryWorkInAWritableFolder(t *testing.T) {
	f := mount(t, tree(t, "b", "sub/link -> ../b", "sub/deep/", "alias -> sub/deep", "FILE~1.TXT"), true, Protection{})
	for _, name := range []string{"b", "/b", "./sub/../b", "sub/link", "alias/../link"} {
		got, err := read(f, name)
		must(t, err)
		equal(t, got, "b")
	}
	target, err := f.Readlink("sub/link")
	must(t, err)
	equal(t, target, "../b")
	link, err := f.Lstat("sub/link")
	must(t, err)
	equal(t, link.Mode().Type(), fs.ModeSymlink)

	must(t, f.Mkdir("new", 0o755))
	file, err := f.OpenFile("new/a", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o777|fs.ModeSetuid)
	must(t, err)
	must(t, file.Close())
	must(t, f.Chtimes("new/a", time.Time{}, time.Unix(1e9, 0)))
	must(t, f.Rename("new", "a"))
	info, err := f.Stat("a/a")
	must(t, err)
	equal(t, info.ModTime().Unix(), 1e9)
	equal(t, info.Mode()&^0o666, 0)
	must(t, f.Remove("alias"))
	must(t, touch(f, "FILE~1.TXT", os.O_RDWR))
	equal(t, listing(t, f, "/"), "FILE~1.TXT a b sub")
}

func TestErrorsMapToErrnos(t *testing.T) {
	dir := tree(t, "a", "sub/b", "loop -> loop")
	f := mount(t, dir, true, Protection{})
	_, listErr := f.ReadDir("a")
	for i, c := range []struct{ got, want error }{
		{touch(f, "missing", os.O_RDONLY), fs.ErrNotExist},
		{touch(f, "missing/a", os.O_CREATE), fs.ErrNotExist},
		{touch(f, "loop", os.O_CREATE|os.O_EXCL), fs.ErrExist},
		{f.Mkdir(".", 0o755), fs.ErrExist},
		{touch(f, "sub", os.O_RDONLY), syscall.EISDIR},
		{touch(f, "a/b", os.O_RDONLY), syscall.ENOTDIR},
		{listErr, syscall.ENOTDIR},
		{touch(f, "loop", os.O_RDONLY), syscall.ELOOP},
		{touch(f, strings.Repeat("sub/../", 200)+"a", os.O_RDONLY), syscall.ENAMETOOLONG},
	} {
		if !errors.Is(c.got, c.want) || strings.Contains(c.got.Error(), dir) {
			t.Errorf("case %d: got %v, want %v", i, c.got, c.want)
		}
	}
}

func TestReadOnlyMeansIt(t *testing.T) {
	f := mount(t, tree(t, "plain", "a"), false, Protection{})
	cannotEdit(t, f, "a")
	cannotUnlink(t, f, "a")
	cannotCreate(t, f, "new")
	equal(t, refusal(t, f.Remove("/a")), Refusal{KindFile, "/w/a", reasonReadOnly, "write /w"})
	got, err := read(f, "a")
	must(t, err)
	equal(t, got+" "+listing(t, f, "."), "a a plain")
}

func TestNoLinkLeadsOut(t *testing.T) {
	dir := tree(t, "out", "in/plain", "in/up -> ..", "in/rel -> ../out", "in/abs -> $DIR/out", "in/dangling -> ../new", "in/hard = out")
	f := mount(t, filepath.Join(dir, "in"), true, Protection{})
	cannotReach(t, f, "..", "../out", "up/out", "rel", "abs", "dangling", "up/in/plain")
	cannotCreate(t, f, "../new", "up/new")
	cannotEdit(t, f, "hard")
	cannotUnlink(t, f, ".")
	_, err := f.Readlink("abs")
	allRefused(t, "links", err, f.Rename("rel", "other"))
}

func TestHiddenPathsAreOutOfReachAndUnlisted(t *testing.T) {
	dir := tree(t, "plain", ".env", ".env.example", ".env.local.sample", "app/.env.local", "var/data/db", "var/other",
		"to-env -> .env", "to-data -> var/data", "hard-env = .env", "hard-db = var/data/db", "web/.env -> ../keys", "keys")
	f := mount(t, dir, true, Protection{Hidden: under(dir, "var/data", "later/cache")})
	cannotReach(t, f, ".env", ".ENV", ".env.missing", "app/.env.local", "var/data", "var/Data/db", "var/data/../other",
		"to-env", "to-data/db", "hard-env", "hard-db", "keys")
	cannotUnlink(t, f, ".env", "var/data", "var", "keys")
	allRefused(t, "app", f.Rename("app", "moved"))
	cannotCreate(t, f, ".env.new", "var/data/new")
	equal(t, listing(t, f, "."), ".env.example .env.local.sample app plain to-data to-env var web")
	equal(t, listing(t, f, "var"), "other")
	must(t, touch(f, ".env.example", os.O_RDWR))

	allRefused(t, "later", f.Rename("plain", "later"))
	must(t, f.Mkdir("later", 0o755))
	cannotCreate(t, f, "later/cache")
}

func TestProtectedPathsCanBeReadButNotChanged(t *testing.T) {
	dir := tree(t, "plain", ".git/config", ".git/hooks/pre-commit -> ../../hook", "hook", "deep/er/foundry.toml", "sub/.git", "repo/HEAD",
		"to-git -> .git", "hard = .git/config", "bin/p.wasm", "current -> v1", "v1/src/main.go", "v1/src/util.go -> ../../util.go", "util.go",
		"site/foundry.toml -> ../real.toml", "real.toml", "empty/")
	must(t, os.WriteFile(filepath.Join(dir, "sub/.git"), []byte("gitdir: ../repo\n"), 0o644))
	f := mount(t, dir, true, Protection{ReadOnly: under(dir, "bin/p.wasm", "current/src", "out/new.wasm")})
	files := []string{".git/config", "to-git/config", "hook", "deep/er/foundry.toml", "sub/.git", "repo/HEAD", "bin/p.wasm", "v1/src/main.go", "util.go", "real.toml"}
	for _, name := range files {
		must(t, touch(f, name, os.O_RDONLY))
	}
	cannotEdit(t, f, append(files, "hard")...)
	cannotUnlink(t, f, append(files, ".git", "bin", "current", "v1")...)
	cannotCreate(t, f, "foundry.toml", "empty/.git", ".git/hooks/new", "to-git/new", "current/src/new.go")
	allRefused(t, "parents", f.Rename("deep", "moved"), f.Rename("sub", "moved"), f.Rename("empty", "out"))
	must(t, touch(f, "bin/other", os.O_CREATE))
	must(t, touch(f, ".gitignore", os.O_CREATE))
}

func TestEverySpellingOfAProtectedNameIsProtected(t *testing.T) {
	for spelling, name := range map[string]string{
		".GIT": ".git", ".git. .": ".git", ".git::$INDEX_ALLOCATION": ".git", ".g\u200cit": ".git", ".gıt": ".git",
		"Foundry.TOML:x": "foundry.toml", "CAFE\u0301": "café", "ſ\u212a": "sk",
	} {
		equal(t, foldName(spelling), foldName(name))
	}
	dir := tree(t, "plain")
	f := mount(t, dir, true, Protection{ReadOnly: under(dir, "café.wasm")})
	cannotCreate(t, f, ".Git", "FOUNDRY.toml", "CAFE\u0301.wasm")
}

func TestAMountInsideAProtectedPath(t *testing.T) {
	dir := tree(t, "data/sub/", ".env/sub/", ".git/hooks/plain", "src/sub/plain", "to-data -> data/sub", "to-hooks -> .git/hooks")
	p := Protection{Hidden: under(dir, "data"), ReadOnly: under(dir, "src")}
	for _, path := range under(dir, "data", "data/sub", "to-data", ".env/sub") {
		_, err := OpenFolder(Mount{Dir: path}, p)
		allRefused(t, path, err)
	}
	for _, path := range under(dir, ".git/hooks", "to-hooks", "src/sub") {
		f := mount(t, path, true, p)
		must(t, touch(f, "plain", os.O_RDONLY))
		cannotEdit(t, f, "plain")
		cannotCreate(t, f, "new")
	}
}

func TestARenameCannotSlipInBetweenACheckAndItsUse(t *testing.T) {
	dir := tree(t, ".env", "good/file", "bad/file -> ../.env")
	reader, mover := mount(t, dir, false, Protection{}), mount(t, dir, true, Protection{})
	done := make(chan struct{})
	var wg sync.WaitGroup
	wg.Go(func() {
		defer close(done)
		for i := range 1000 {
			name := []string{"good", "bad"}[i%2]
			if err := errors.Join(mover.Rename(name, "here"), mover.Rename("here", name)); err != nil {
				t.Error(err)
				return
			}
		}
	})
	defer wg.Wait()
	for {
		select {
		case <-done:
			return
		default:
			if got, err := read(reader, "here/file"); err == nil && got != "good/file" {
				t.Fatalf("read %s", got)
			}
		}
	}
}

func TestAFolderTooLargeToCheckIsNotRenamedOrListed(t *testing.T) {
	f := mount(t, tree(t, "a", "b", strings.Repeat("d/", maxPathDepth+2)), true, Protection{})
	equal(t, errors.Is(f.Rename("d", "moved"), ErrTooLarge), true)
	_, err := f.list(".", 2)
	equal(t, errors.Is(err, ErrTooLarge), true)
}
