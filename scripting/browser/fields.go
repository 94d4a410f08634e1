package browser

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxUploadBytes = 32 << 20 // in one action
	maxValues      = 1000
)

func (a *act) fill(ctx context.Context) error {
	if a.Secret != nil {
		return a.onTarget(ctx, func(ctx context.Context, _ bool) error { return a.on.fillSecret(ctx, a.Secret) })
	}
	var field struct {
		ID  int
		Set *string
	}
	if err := a.onTarget(ctx, func(ctx context.Context, _ bool) error { return a.on.call(ctx, &field, "beginFill", a.Value) }); err != nil {
		return err
	}
	wanted := a.Value
	if field.Set != nil {
		wanted = *field.Set
	} else if err := delivered(ctx, a.tab.replaceSelection(wanted)...); err != nil {
		return err
	}
	var now struct {
		Value  string
		Hidden bool
	}
	if err := (node{a.on.w, field.ID}).call(ctx, &now, "filled"); err != nil {
		if _, gone := errors.AsType[notYet](err); gone || vanished(err) {
			return nil // the page has taken it and moved on
		}
		return err
	}
	a.drawn = true
	if strings.TrimSpace(now.Value) == strings.TrimSpace(wanted) {
		return nil
	}
	shown := a.tab.s.secrets.show(now.Value, maxTextShown)
	if now.Hidden {
		shown = "[hidden]"
	}
	// A mask may add or drop punctuation, and an autocomplete may go on.
	if gist(wanted) == "" && (now.Value == "" || gist(now.Value) != "") || !strings.Contains(gist(now.Value), gist(wanted)) {
		return fmt.Errorf("the field did not keep the value, and holds %q; the op type sends a key for each character", shown)
	}
	a.result.Value = shown
	return nil
}

func gist(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, text)
}

// replaceSelection enters text at once but for its last character, whose key
// wakes the autocompletes and validators that listen for keys.
func (t *tab) replaceSelection(text string) (replies []*reply) {
	if text == "" {
		return t.strike(keyOfRune('\x7f'))
	}
	last, size := utf8.DecodeLastRuneInString(text)
	// After several lines an editor's caret is not at their end.
	if last < ' ' || last > '~' || strings.Contains(text, "\n") {
		size = 0
	}
	if head := text[:len(text)-size]; head != "" {
		replies = append(replies, t.send("Input.insertText", object{"text": head}))
	}
	if size > 0 {
		replies = append(replies, t.strike(keyOfRune(last))...)
	}
	return replies
}

func (a *act) values() ([]string, error) {
	if len(a.Values) > maxValues {
		return nil, fmt.Errorf("it takes up to %d values", maxValues)
	}
	if a.Values == nil {
		return []string{a.Value}, nil
	}
	return a.Values, nil
}

// choose selects in a native list. In a page's own kind, it opens the list and clicks.
func (a *act) choose(ctx context.Context) error {
	values, err := a.values()
	if err != nil {
		return err
	}
	var native bool
	var role string
	err = a.onTarget(ctx, func(ctx context.Context, again bool) error {
		if err := a.on.call(ctx, &role, "role"); err != nil {
			return err
		}
		if err := a.on.call(ctx, &native, "select", values); err != nil || native || role == "listbox" {
			return err
		}
		return a.on.clickOn(ctx, aiming{Scroll: again}, "left", 1, 0)
	})
	if err != nil || native {
		return err
	}
	for _, value := range values {
		option := act{tab: a.tab, timeout: a.timeout, Action: Action{Target: &Target{Role: "option", Name: value}}}
		if role == "listbox" {
			option.Target.Within = a.Target
		}
		if err := option.click(ctx); err != nil {
			return fmt.Errorf("the option %q: %w", clip(value, maxNameShown), err)
		}
	}
	return nil
}

func (a *act) check(ctx context.Context) error {
	wanted := a.Op == "check"
	var toggle struct {
		ID             int
		Checked, Radio bool
	}
	err := a.onTarget(ctx, func(ctx context.Context, again bool) error {
		if err := a.on.call(ctx, &toggle, "toggle"); err != nil || toggle.Checked == wanted {
			return err
		}
		if toggle.Radio && !wanted {
			return errors.New("a radio button is unchecked by checking another")
		}
		return node{a.on.w, toggle.ID}.clickOn(ctx, aiming{Scroll: again}, "left", 1, 0)
	})
	if err != nil {
		return err
	}
	return retry(ctx, min(a.timeout, lateStart), func(ctx context.Context, _ bool) error {
		err := node{a.on.w, toggle.ID}.call(ctx, &toggle, "toggle")
		if _, gone := errors.AsType[notYet](err); gone || vanished(err) {
			return nil // the page has taken the click and moved on
		}
		if err == nil && toggle.Checked != wanted {
			return notYet("it was clicked, and did not change")
		}
		return err
	})
}

// upload sets the files of an input, or of the chooser that a click on the target opens.
// The files' bytes go to the page, so the browser is never given a path.
func (a *act) upload(ctx context.Context) error {
	files, err := a.readUploads()
	if err != nil {
		return err
	}
	t, set := a.tab, false
	t.s.update(func() { t.chooser = nil })
	err = a.onTarget(ctx, func(ctx context.Context, again bool) error {
		if err := a.on.call(ctx, &set, "setFiles", files); err != nil || set {
			return err
		}
		return a.on.clickOn(ctx, aiming{Scroll: again}, "left", 1, 0)
	})
	if err != nil || set {
		return err
	}
	if !t.s.allow(ctx, a.timeout, func() bool { return t.chooser != nil }) {
		return errors.New("it is not a file input, and a click on it opened no file chooser")
	}
	w := a.on.w
	var e evaluation
	input := w.resolve(ctx, []int{locked(t.s, func() int { return t.chooser.BackendNodeID })})
	if err := w.invoke("idOf", input, nil).wait(ctx, &e); err != nil {
		return err
	}
	chooser := node{w: w}
	if json.Unmarshal(e.Result.Value, &chooser.id) != nil {
		return errors.New("the file chooser that it opened has no input to take the files")
	}
	return chooser.call(ctx, nil, "setFiles", files)
}

func (a *act) readUploads() ([]object, error) {
	open := a.tab.s.config.Upload
	if open == nil {
		return nil, errors.New("this browser has no folder to upload from")
	}
	names, err := a.values()
	if err != nil {
		return nil, err
	}
	files, room := []object{}, int64(maxUploadBytes)
	for _, name := range names {
		file, err := open(name)
		if err != nil {
			return nil, err
		}
		data, err := io.ReadAll(io.LimitReader(file, room+1))
		file.Close()
		if err != nil {
			return nil, err
		}
		if room -= int64(len(data)); room < 0 {
			return nil, fmt.Errorf("the files are over the limit of %d MiB", maxUploadBytes>>20)
		}
		kind, _, _ := strings.Cut(mime.TypeByExtension(filepath.Ext(name)), ";")
		files = append(files, object{"name": filepath.Base(name), "type": kind, "data": base64.StdEncoding.EncodeToString(data)})
	}
	return files, nil
}
