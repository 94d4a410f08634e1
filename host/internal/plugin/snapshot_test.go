package plugin

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"foundry/host/internal/grant"
)

// coldProbe returns the probe with no snapshot yet, and a folder of its own for them.
func coldProbe(t *testing.T, entry string) *Module {
	m := loadProbe(t)
	own := *m.compiled
	own.entry = entry
	m.compiled, m.snapshots = &own, newSnapshots()
	t.Cleanup(m.snapshots.close)
	return m
}

var rootOnly = []string{"/"}

func mustSnapshot(t *testing.T, m *Module) *snapshot {
	t.Helper()
	s, err := m.snapshotFor(t.Context(), rootOnly)
	if s == nil {
		t.Fatalf("the probe has no snapshot: %v, %+v", err, m.snapshots.byMounts[`["/"]`])
	}
	return s
}

// copyingProbe restores by copy, as on a system that cannot share pages.
func copyingProbe(t *testing.T) *Module {
	m := coldProbe(t, t.TempDir())
	s := mustSnapshot(t, m)
	_, extents, _ := readSnapshot(m.cacheFile("snapshot", `["/"]`))
	s.image.close()
	s.image = &image{size: s.MemoryBytes, extents: extents}
	return m
}

func eachWayOfRestoring(t *testing.T, test func(*testing.T, *Module)) {
	t.Run("native", func(t *testing.T) {
		m := loadProbe(t)
		mustSnapshot(t, m)
		test(t, m)
	})
	t.Run("copy", func(t *testing.T) { test(t, copyingProbe(t)) })
}

func TestRestoredInstancesDifferInEveryRandomness(t *testing.T) {
	eachWayOfRestoring(t, func(t *testing.T, m *Module) {
		seen := map[string]bool{}
		for range 4 {
			for line := range strings.Lines(open(t, m, &Grants{}).must("chance", input{})) {
				if seen[line] {
					t.Errorf("two instances drew %s", line)
				}
				seen[line] = true
			}
		}
	})
}

func TestNothingOfOneRunIsInTheNext(t *testing.T) {
	eachWayOfRestoring(t, func(t *testing.T, m *Module) {
		const mark = "what-the-first-run-was-told"
		holds := func(u *user) bool { return bytes.Contains(u.session.instance.guest.memories.guest(), []byte(mark)) }
		fresh := func() {
			u := open(t, m, &Grants{})
			if got := u.must("remember", input{Text: "x"}); got != "" || holds(u) {
				t.Errorf("a new instance has the first one's text, and remembers %q", got)
			}
		}
		first := open(t, m, &Grants{Settings: map[string]string{"TOKEN": mark}})
		// The long text reaches memory beyond the snapshot's.
		first.must("remember", input{Text: strings.Repeat(mark, 100_000)})
		if !holds(first) {
			t.Fatal("the text is not in the memory of the instance that was given it")
		}
		fresh()
		first.session.Close()
		fresh()
	})
}

func TestSnapshotFollowsFromTheModuleAlone(t *testing.T) {
	const secret = "a-value-that-no-snapshot-may-hold"
	t.Setenv("TOKEN", secret)
	saved := func(settings map[string]string, note string) []byte {
		dir, grants := dataFolder(t, false)
		if err := os.WriteFile(dir+"/note", []byte(note), 0o600); err != nil {
			t.Fatal(err)
		}
		grants.Settings = settings
		entry := t.TempDir()
		wantOutput(t, note)(open(t, coldProbe(t, entry), grants).call("read", input{Path: "/data/note"}))
		return readFile(t, filesUnder(t, entry)[0])
	}
	with, without := saved(map[string]string{"TOKEN": secret}, secret), saved(nil, "plain")
	if len(with) < pageSize || !bytes.Equal(with, without) || bytes.Contains(with, []byte(secret)) {
		t.Errorf("two snapshots of %d and %d bytes differ, or hold the secret", len(with), len(without))
	}
}

func TestRecordingReplaysHoweverItIsRestored(t *testing.T) {
	u := open(t, loadProbe(t), &Grants{})
	u.must("chance", input{})
	u.must("busy", input{N: 1})
	u.must("chance", input{})
	afresh := loadProbe(t)
	afresh.Manifest.Snapshot = new(false)
	for name, m := range map[string]*Module{"no cache": coldProbe(t, ""), "copy": copyingProbe(t), "opted out": afresh} {
		r := m.Replayer()
		defer r.Close()
		for _, record := range u.host.calls {
			want, err := ReadTape(record, u.host.blob)
			if err != nil {
				t.Fatal(err)
			}
			got, err := r.Call(t.Context(), want, func(int, *Exchange) error { return errors.New("it asked for something") })
			if m == afresh {
				// A build that has lost its snapshot still gets the same from crypto/rand.
				first := func(tape Tape) string { line, _, _ := strings.Cut(string(tape.Output), `\n`); return line }
				if want.Call.Name == "chance" && (first(got) != first(want) || bytes.Equal(got.Output, want.Output)) {
					t.Errorf("%s: got %s, want only the first line of %s", name, got.Output, want.Output)
				}
			} else if err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s: got %s and %v, want %s", name, got.Output, err, want.Output)
			}
		}
	}
}

func TestStartThatCannotBeRepeatedGetsNoSnapshot(t *testing.T) {
	m := coldProbe(t, "")
	for mount, want := range map[string]string{
		"/crypto": drawsRandom, "/rand": drawsRandom, "/bytes": drawsRandom, "/randv2": drawsRandom,
		"/chacha": "ChaCha8", "/now": "clock", "/sleep": "sleeps", "/print": "prints",
		"/open": usesDescriptors, "/close": usesDescriptors, "/exit": "fails",
		// A generator with a fixed seed repeats anyway, and a collection only seems to read the clock.
		"/collect": "",
	} {
		state, _, err := m.rehearse(t.Context(), []string{mount, "/"})
		if err != nil || !strings.Contains(state.Unfit, want) || want == "" && state.Unfit != "" {
			t.Errorf("%s: got %q and %v, want %q", mount, state.Unfit, err, want)
		}
	}
	// Such a plugin still runs, and starts in each instance.
	_, grants := dataFolder(t, false)
	grants.Folders[0].Guest = "/print"
	for range 2 {
		u := open(t, m, grants)
		u.must("echo", input{})
		wantText(t, u.host.log(), "starting")
	}
}

func TestWhatInitSetGoingGoesOnInEachInstance(t *testing.T) {
	m := coldProbe(t, "")
	_, grants := dataFolder(t, false)
	grants.Folders[0].Guest = "/begin"
	if s, err := m.snapshotFor(t.Context(), grants.mountPaths()); s == nil {
		t.Fatalf("a goroutine, a timer or a logger ruled out a snapshot: %v", err)
	}
	for range 2 {
		u, born := open(t, m, grants), time.Now()
		fired, err := time.Parse(time.RFC3339Nano, u.must("kept", input{}))
		if err != nil || fired.Before(born.Add(time.Millisecond)) || fired.After(time.Now().Add(time.Minute)) {
			t.Errorf("the timer of an instance born at %v fired at %v, with the error %v", born, fired, err)
		}
		wantText(t, u.host.log(), " fired")
	}
}

func TestEachOrderOfMountsHasItsSnapshot(t *testing.T) {
	m := coldProbe(t, t.TempDir())
	var folders []Folder
	for _, name := range []string{"a", "b"} {
		dir := t.TempDir()
		if err := os.WriteFile(dir+"/name", []byte(name), 0o600); err != nil {
			t.Fatal(err)
		}
		folder, err := grant.OpenFolder(grant.Mount{Guest: "/" + name, Dir: dir}, grant.Protection{})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = folder.Close() })
		folders = append(folders, Folder{Guest: "/" + name, Folder: folder})
	}
	for range 2 {
		wantOutput(t, "a")(open(t, m, &Grants{Folders: slices.Clone(folders)}).call("read", input{Path: "/a/name"}))
		slices.Reverse(folders)
	}
}

func TestSavedSnapshotIsUsedAndHeals(t *testing.T) {
	entry := t.TempDir()
	// Loads that race stand for processes that do.
	var racers sync.WaitGroup
	for range 3 {
		u := open(t, coldProbe(t, entry), &Grants{})
		racers.Go(func() { wantOutput(t, "hi")(u.call("echo", input{Text: "hi"})) })
	}
	racers.Wait()
	files := filesUnder(t, entry)
	if len(files) != 1 {
		t.Fatalf("the entry holds %v", files)
	}
	whole := readFile(t, files[0])

	hurried := coldProbe(t, entry)
	hurried.limits.LoadTimeout = time.Nanosecond
	mustSnapshot(t, hurried)

	flipped := slices.Clone(whole)
	flipped[len(flipped)/2] ^= 1
	for _, damaged := range [][]byte{nil, whole[:len(whole)/2], flipped, make([]byte, len(whole))} {
		if err := os.WriteFile(files[0], damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		wantOutput(t, "hi")(open(t, coldProbe(t, entry), &Grants{}).call("echo", input{Text: "hi"}))
		if !bytes.Equal(readFile(t, files[0]), whole) {
			t.Errorf("a damaged file of %d bytes was not made again", len(damaged))
		}
	}
}

func TestStoppedRehearsalIsNotRemembered(t *testing.T) {
	m := coldProbe(t, t.TempDir())
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := m.rehearse(ctx, rootOnly); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the cancellation", err)
	}
	for range 10 {
		if _, err := m.snapshotFor(ctx, rootOnly); err == nil {
			t.Fatal("a cancelled call made a snapshot, or chose to do without")
		}
	}
	mustSnapshot(t, m)
}

// Windows has no mappings, and Linux may have none left.
func TestImageFillsMemoryOnTheHeap(t *testing.T) {
	want := make([]byte, 3*pageSize)
	copy(want[4090:], "across two pages")
	want[len(want)-1] = 1
	extents := extentsOf(want)
	native := newImage(uint64(len(want)), extents)
	defer native.close()
	for _, from := range []*image{native, {size: native.size, extents: extents}} {
		var m memory
		err := from.fill(&m)
		// wazero asks for the module's first size, and then grows it.
		first := len(m.Reallocate(pageSize))
		if got := m.Reallocate(4 * pageSize); err != nil || first != pageSize || !bytes.Equal(got, slices.Concat(want, make([]byte, pageSize))) {
			t.Errorf("the memory differs from its image, with the error %v", err)
		}
	}
}

func TestScanGivesUpOnLookalikes(t *testing.T) {
	memory := bytes.Repeat(binary.LittleEndian.AppendUint32(make([]byte, 12), stateWords), 1<<18)
	probe := open(t, loadProbe(t), &Grants{})
	probe.must("echo", input{})
	genuine := probe.session.instance.guest.memories.guest()
	if len(findStates(genuine)) != 2 || findStates(slices.Concat(memory, genuine)) != nil {
		t.Error("the scan missed two generators, or read on through a memory of lookalikes")
	}
	if _, ok := findGenerators(genuine, [seedBytes]byte{}); ok {
		t.Error("generators from another seed passed for the runtime's")
	}
}
