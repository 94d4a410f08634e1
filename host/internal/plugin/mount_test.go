package plugin

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"foundry/host/internal/event"
	"foundry/host/internal/testenv"
)

// wantFiles checks that a folder from dataFolder is as it was made.
func wantFiles(t *testing.T, dir string) {
	t.Helper()
	entries, _ := os.ReadDir(dir)
	note, _ := os.ReadFile(filepath.Join(dir, "note"))
	if info, err := os.Stat(filepath.Join(dir, "note")); err != nil || len(entries) != 1 || string(note) != "kept" || info.ModTime().Unix() == 1 {
		t.Errorf("the folder has changed: it has %v, and its note says %.20q", entries, note)
	}
}

var changes = []input{
	{Method: "O_TRUNC", Path: "/data/note"},
	{Method: "O_CREATE", Path: "/data/made"},
	{Method: "O_WRONLY", Path: "/data/note"},
	{Method: "O_APPEND", Path: "/data/note"},
	{Method: "mkdir", Path: "/data/folder"},
	{Method: "touch", Path: "/data/note"},
	{Method: "rename", Path: "/data/note", Text: "/data/moved"},
	{Method: "remove", Path: "/data/note"},
}

func TestFilesWorkInAGrantedFolder(t *testing.T) {
	dir, grants := dataFolder(t, true)
	u := open(t, loadProbe(t), grants)
	u.must("change", input{Method: "mkdir", Path: "/data/sub"})
	u.must("write", input{Path: "/data/sub/new", Text: "ab", N: 3})
	wantOutput(t, "ababab")(u.call("read", input{Path: "/data/sub/new"}))
	wantOutput(t, "[- note d sub/]")(u.call("list", input{Path: "/data"}))
	if data, _ := os.ReadFile(filepath.Join(dir, "sub", "new")); string(data) != "ababab" {
		t.Errorf("the file holds %q", data)
	}
	wantText(t, strings.Join(u.host.intents, "\n"), "mkdir /data/sub", "write /data/sub/new")
	for _, change := range changes {
		_, grants := dataFolder(t, true)
		open(t, loadProbe(t), grants).must("change", change)
	}
}

func TestNoFilesWithoutAGrant(t *testing.T) {
	dir, _ := dataFolder(t, true)
	if text, err := open(t, loadProbe(t), &Grants{}).call("read", input{Path: filepath.ToSlash(filepath.Join(dir, "note"))}); err == nil {
		t.Errorf("read %q", text)
	}
}

func TestReadOnlyMeansIt(t *testing.T) {
	for name, readOnlyCall := range map[string]bool{"mount": false, "call": true} {
		t.Run(name, func(t *testing.T) {
			dir, grants := dataFolder(t, readOnlyCall)
			u := open(t, loadProbe(t), grants)
			u.host.readOnly = readOnlyCall
			for _, change := range changes {
				u.host.events = nil
				_, err := u.call("change", change)
				wantError(t, err, "Permission denied")
				wantText(t, strings.Join(u.host.noted(event.GrantDenied), ""), change.Path, "only")
			}
			wantOutput(t, "kept")(u.call("read", input{Path: "/data/note"}))
			wantFiles(t, dir)
			if len(u.host.intents) > 0 {
				t.Errorf("refused changes left the intents %q", u.host.intents)
			}
		})
	}
}

func TestFileKeptOpenIsRefusedInAReadOnlyCall(t *testing.T) {
	dir, grants := dataFolder(t, true)
	u := open(t, loadProbe(t), grants)
	u.must("hold", input{Path: "/data/note"})
	u.host.readOnly = true
	for _, method := range []string{"held write", "held pwrite", "held truncate"} {
		_, err := u.call("change", input{Method: method})
		wantError(t, err, "Permission denied")
	}
	wantFiles(t, dir)
	u.host.readOnly = false
	u.must("change", input{Method: "held pwrite", N: 4})
	wantOutput(t, "keptchanged")(u.call("read", input{Path: "/data/note"}))
}

func TestNothingIsWrittenBeforeItsIntentIsDurable(t *testing.T) {
	dir, grants := dataFolder(t, true)
	u := open(t, loadProbe(t), grants)
	u.host.intendErr = errors.New("the disk is full")
	_, err := u.call("write", input{Path: "/data/note", Text: "lost"})
	wantError(t, err, "the disk is full")
	wantFiles(t, dir)
}

func TestGuestMakesNoLinks(t *testing.T) {
	dir, grants := dataFolder(t, true)
	u := open(t, loadProbe(t), grants)
	for _, in := range []input{{Method: "symlink", Text: "../outside"}, {Method: "symlink", Text: "note"}, {Method: "link", Text: "/data/note"}} {
		in.Path = "/data/link"
		_, err := u.call("change", in)
		wantError(t, err, "Permission denied")
	}
	wantFiles(t, dir)
}

func TestNoPathLeadsOut(t *testing.T) {
	dir, grants := dataFolder(t, true)
	outside := t.TempDir()
	testenv.WriteFile(t, outside, "note", "kept")
	relative := filepath.Join("..", filepath.Base(outside))
	for name, target := range map[string]string{
		"absolute": filepath.Join(outside, "note"), "relative": filepath.Join(relative, "note"),
		"folder": relative, "dangling": filepath.Join(relative, "made"), "inside": "note",
	} {
		if err := os.Symlink(target, filepath.Join(dir, name)); err != nil {
			t.Skip("this system makes no links:", err)
		}
	}
	u := open(t, loadProbe(t), grants)
	wantOutput(t, "kept")(u.call("read", input{Path: "/data/inside"}))
	for _, path := range []string{"absolute", "relative", "folder", "folder/note", "folder/made", "dangling", filepath.ToSlash(relative) + "/note"} {
		for _, tool := range []string{"read", "write", "list"} {
			if text, err := u.call(tool, input{Path: "/data/" + path, Text: "changed"}); err == nil {
				t.Errorf("%s of %s gave %q", tool, path, text)
			}
		}
	}
	// Go cleans a path itself, and another guest need not.
	raw := watGuest{call: `(call $number (i32.eqz (call $open <<` + filepath.ToSlash(relative) + `/note>> (i32.const 8))))`}
	wantOutput(t, 0)(open(t, raw.load(t, Limits{}), grants).raw())
	wantFiles(t, outside)
	if all := u.host.everything(); strings.Contains(all, outside) {
		t.Errorf("a host path got into the journal: %s", all)
	}
}
