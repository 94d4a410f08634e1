package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"testing"
)

func TestFilesAreSharedWithCommands(t *testing.T) {
	conform(t, func(t *testing.T, backend string) {
		b := open(t, Options{Backend: backend})
		for _, content := range []string{"a longer first version", "one\n"} {
			if err := b.WriteFile("/workspace/app/src/a.txt", []byte(content)); err != nil {
				t.Fatal(err)
			}
		}
		b.sh("echo two >>app/src/a.txt && touch app/src/b app/c && ln -s src/a.txt app/link")
		if got, err := b.ReadFile("app/link"); err != nil || string(got) != "one\ntwo\n" {
			t.Errorf("got %q, %v", got, err)
		}
		want := []Entry{{"app/c", 0, 0}, {"app/link", fs.ModeSymlink, 0}, {"app/src", fs.ModeDir, 0}, {"app/src/a.txt", 0, 8}, {"app/src/b", 0, 0}}
		for recursive, want := range map[bool][]Entry{false: want[:3], true: want} {
			if got, more, err := b.ListFiles("app", recursive); err != nil || more || !reflect.DeepEqual(got, want) {
				t.Errorf("got %v, %v, %v; want %v", got, more, err, want)
			}
		}

		_, err := b.ReadFile("missing")
		if wantError(t, err, `cannot read "missing"`); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("got %v", err)
		}
		wantError(t, b.RemoveFile("app", false), "not empty")
		wantError(t, b.RemoveFile("/workspace/", true), "the workspace itself")
		wantError(t, b.WriteFile("large", make([]byte, maxFileBytes+1)), "the most is")
		b.sh(fmt.Sprintf("chmod 555 app/src; truncate -s %d large; mkdir many; cd many; touch $(seq 2100); chmod 555 .", maxFileBytes+1))
		_, err = b.ReadFile("large")
		wantError(t, err, "read a part")
		if got, more, err := b.ListFiles("", true); err != nil || !more || len(got) != maxEntries {
			t.Errorf("got %d entries, %v, %v", len(got), more, err)
		}
		if err := errors.Join(b.RemoveFile("app", true), b.RemoveFile("large", false)); err != nil || b.sh("ls") != "many" {
			t.Errorf("after removing: %q, %v", b.sh("ls"), err)
		}
	})
}

func TestNoPathOrLinkLeadsOutOfTheWorkspace(t *testing.T) {
	conform(t, func(t *testing.T, backend string) {
		outside := t.TempDir()
		secret := filepath.Join(outside, "secret")
		if err := os.WriteFile(secret, []byte("private"), 0o600); err != nil {
			t.Fatal(err)
		}
		b := open(t, Options{Backend: backend, Dir: filepath.Join(outside, "w")})
		b.sh(fmt.Sprintf("ln -s .. up; ln -s '%s' abs; ln -s ../secret file; ln -s ../new dangling; mkdir d; ln -s ../.. d/up; mkfifo pipe", filepath.ToSlash(outside)))
		for _, name := range []string{"../secret", filepath.ToSlash(secret), "/workspace/../secret", "/workspacex", "up/secret", "abs/secret", "d/up/secret", "file", "dangling", "up/made/file", "pipe"} {
			_, readErr := b.ReadFile(name)
			_, _, listErr := b.ListFiles(name, false)
			if writeErr := b.WriteFile(name, []byte("changed")); readErr == nil || listErr == nil || writeErr == nil {
				t.Errorf("%s: read %v, list %v, write %v", name, readErr, listErr, writeErr)
			}
		}
		_, _, err := b.ListFiles("up", false)
		wantError(t, err, "leads out of the workspace")
		wantError(t, b.RemoveFile("up/secret", true), "leads out of the workspace")
		if got, _, err := b.ListFiles(".", true); err != nil || len(got) != 7 {
			t.Errorf("the workspace lists as %v, %v", got, err)
		}

		// A command swaps a folder for a link while files are written through it.
		if _, err := b.Spawn(t.Context(), Command{Line: "mkdir real; while :; do mv -T real swap; mv -T swap real; mv -T up swap; mv -T swap up; rm -rf swap; done"}); err != nil {
			t.Fatal(err)
		}
		for range 2000 {
			_ = b.WriteFile("swap/secret", []byte("changed"))
		}
		if err := errors.Join(b.RemoveFile("abs", true), b.RemoveFile("d", true)); err != nil {
			t.Error(err)
		}
		left, _ := os.ReadDir(outside)
		if content, _ := os.ReadFile(secret); string(content) != "private" || len(left) != 2 {
			t.Errorf("outside are %v, and the secret is %q", left, content)
		}
	})
}
