package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/replay"
	"foundry/sdk/api"
)

// maxTests bounds the files that a suite finds.
const maxTests = 10_000

// caseRecording takes the place of a case's extension in the name of its recording.
const caseRecording = ".recording.json"

// Suite runs recordings and written cases against the project as it is now.
type Suite struct {
	Project *Project
	// Live runs the cases on the real model, Repeat times each.
	Live   bool
	Repeat int
	// Update rewrites the recordings that differ, and with Live records the cases that script no replies.
	Update bool
}

func isCase(path string) bool { return slices.Contains([]string{".yaml", ".yml"}, filepath.Ext(path)) }

func recordingOf(casePath string) string {
	return strings.TrimSuffix(casePath, filepath.Ext(casePath)) + caseRecording
}

// FindTests lists the tests in files and folders. In a folder they are the cases, and
// the JSON files other than those that are plainly something else.
func FindTests(paths []string) (tests []string, _ error) {
	for _, root := range paths {
		// The separator makes the walk follow a link to a folder.
		if isFile(root) {
			tests = append(tests, filepath.Clean(root))
		} else if err := filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case len(tests) > maxTests:
				return fmt.Errorf("it holds more than %d tests; run a part at a time", maxTests)
			case entry.IsDir() && filepath.Clean(path) != filepath.Clean(root) && (entry.Name()[0] == '.' || slices.Contains([]string{"node_modules", "target", "testdata"}, entry.Name())):
				return filepath.SkipDir
			case !entry.IsDir() && entry.Name()[0] != '.' && (isCase(path) || filepath.Ext(path) == ".json" && !isOtherJSON(path)):
				tests = append(tests, path)
			}
			return nil
		}); errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("there is no %s; give a folder of recordings and cases, or make a first with foundry export last -o tests/NAME.json", root)
		} else if err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", root, err)
		}
	}
	// The recording of a case is played as part of that.
	owned := map[string]bool{}
	for _, path := range tests {
		owned[recordingOf(path)] = owned[recordingOf(path)] || isCase(path)
	}
	return slices.DeleteFunc(sortedSet(tests), func(path string) bool { return owned[path] }), nil
}

// isOtherJSON reports whether a file is sound JSON that does not say that it is a recording.
func isOtherJSON(path string) bool {
	file, err := readRegular(path, replay.MaxBytes)
	var head struct{ Format, Run any }
	return err == nil && json.Valid(file) && (json.Unmarshal(file, &head) != nil || head.Format == nil || head.Run == nil && !strings.HasPrefix(fmt.Sprint(head.Format), "foundry"))
}

// Run runs the tests in their order, and reports each as it ends.
func (s *Suite) Run(ctx context.Context, tests []string, report func(replay.Outcome)) error {
	replayer := &Replayer{Project: s.Project, Plugins: s.Project.Launch.Plugins, Optional: true, Current: true, Update: s.Update}
	defer replayer.Close()
	for _, path := range tests {
		start, test := time.Now(), s.testRecording
		if isCase(path) {
			test = s.testCase
		}
		outcome, err := test(ctx, replayer, path)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			outcome = replay.Outcome{Verdict: replay.Broken}
			outcome.Message, outcome.Detail, _ = strings.Cut(err.Error(), "\n")
		}
		outcome.Name, outcome.DurationMS = filepath.ToSlash(path), event.Millis(time.Since(start))
		report(outcome)
	}
	return nil
}

func (s *Suite) testRecording(ctx context.Context, r *Replayer, path string) (replay.Outcome, error) {
	rec, err := ReadRecording(path)
	if err != nil {
		return replay.Outcome{}, err
	}
	return s.play(ctx, r, rec, path, func() []string { return nil })
}

// play replays a file's recording. It is rewritten only if check then finds no problem with it.
func (s *Suite) play(ctx context.Context, r *Replayer, rec *replay.Recording, path string, check func() []string) (replay.Outcome, error) {
	result, err := r.Play(ctx, rec, s.folderOf(path))
	if err != nil {
		return replay.Outcome{}, err
	}
	if d := result.Divergence; d != nil {
		o := replay.Outcome{Verdict: replay.Failed, Message: d.Error(), Detail: d.Diff}
		if s.Update {
			o.Detail += "The recording has no answer to that, so it cannot be updated; record the run again."
		}
		return o, nil
	}
	if o := judged(check()); o.Verdict == replay.Failed || result.Updated == 0 {
		return o, nil
	}
	return replay.Outcome{Verdict: replay.Updated}, save(rec, path)
}

func (s *Suite) folderOf(path string) string {
	dir, _ := filepath.Abs(filepath.Dir(path)) // the working folder has been read before
	return dir
}

func save(rec *replay.Recording, path string) error {
	file, err := rec.Encode()
	if err != nil {
		return err
	}
	return WriteFile(path, file)
}

func judged(problems []string) (o replay.Outcome) {
	if o.Verdict = replay.Passed; len(problems) > 0 {
		o.Verdict = replay.Failed
		o.Message, o.Detail, _ = strings.Cut(strings.Join(problems, "\n"), "\n")
	}
	return o
}

func (s *Suite) testCase(ctx context.Context, r *Replayer, path string) (o replay.Outcome, _ error) {
	file, err := readRegular(path, replay.MaxCaseBytes)
	if err != nil {
		return o, err
	}
	c, err := replay.ParseCase(file)
	switch {
	case err != nil:
		return o, err
	case s.Live:
		return s.testLive(ctx, c, path)
	case len(c.Replies) > 0:
		t, err := s.try(ctx, c, "")
		if err != nil {
			return o, err
		}
		if len(t.gaps) > 0 {
			return judged(t.gaps), nil
		}
		return judged(c.Expect.Check(&t.recording.Run, false)), nil
	}
	rec, err := ReadRecording(recordingOf(path))
	if errors.Is(err, fs.ErrNotExist) {
		return replay.Outcome{Verdict: replay.Skipped, Message: "it has no replies and no recording; run it with --live, and add --update to record it"}, nil
	} else if err != nil {
		return o, fmt.Errorf("%s: %w", recordingOf(path), err)
	}
	if root := rec.Run; api.PlainText(root.Setup.Content) != c.Message || string(root.Setup.Context) != string(c.Context) || root.Owner != c.Owner ||
		c.Agent != "" && c.Agent != root.Start.Agent.Definition.Name {
		return judged([]string{"its recording is of another message, agent, owner or context; record it again with --live --update"}), nil
	}
	return s.play(ctx, r, rec, recordingOf(path), func() []string { return c.Expect.Check(&rec.Run, true) })
}

// testLive passes if every repeat does.
func (s *Suite) testLive(ctx context.Context, c *replay.Case, path string) (replay.Outcome, error) {
	var (
		last     trial
		err      error
		problems []string
	)
	repeats, passed := cmp.Or(s.Repeat, 1), 0
	for i := range repeats {
		if last, err = s.try(ctx, c, s.folderOf(path)); err != nil {
			return replay.Outcome{}, err
		}
		found := slices.Concat(last.gaps, c.Expect.Check(&last.recording.Run, true))
		if len(found) == 0 {
			passed++
		} else if repeats > 1 {
			found[0] = fmt.Sprintf("run %d: %s", i+1, found[0])
		}
		problems = append(problems, found...)
	}
	o := judged(problems)
	if repeats > 1 {
		o.Message, o.Detail = fmt.Sprintf("%d of %d runs passed", passed, repeats), strings.Join(problems, "\n")
	}
	if s.Update && o.Verdict == replay.Passed && len(c.Replies) == 0 {
		o.Verdict, err = replay.Updated, save(last.recording, recordingOf(path))
	}
	return o, err
}
