package browser

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/chromedp/chromedp/kb"
)

const maxTyped = 2000 // characters, one key at a time

const altBit, controlBit, metaBit, shiftBit = 1, 2, 4, 8

var (
	modifierBits = map[string]int{"alt": altBit, "control": controlBit, "meta": metaBit, "shift": shiftBit}
	// modifierCodes are the key codes that pages know, which do not tell left from right.
	modifierCodes = map[string]int64{"Alt": 18, "Control": 17, "Meta": 91, "Shift": 16}
	keyAliases    = map[string]string{
		"ctrl": "control", "cmd": "meta", "command": "meta", "option": "alt", "esc": "escape", "return": "enter", "del": "delete",
		"space": " ", "up": "arrowup", "down": "arrowdown", "left": "arrowleft", "right": "arrowright",
	}
	// On macOS these belong to the menu bar, which input sent this way does not pass.
	macCommands = map[string]string{"a": "selectAll", "c": "copy", "v": "paste", "x": "cut", "z": "undo"}
)

func keyName(name string) string {
	name = strings.ToLower(name)
	if name == "controlormeta" {
		if runtime.GOOS == "darwin" {
			return "meta"
		}
		return "control"
	}
	if alias, ok := keyAliases[name]; ok {
		return alias
	}
	return name
}

func keyOfRune(r rune) kb.Key {
	if r == '\n' {
		r = '\r'
	}
	// The table keeps its named keys at letters above ASCII.
	if key, ok := kb.Keys[r]; ok && r < utf8.RuneSelf {
		return *key
	}
	return kb.Key{Key: string(r), Text: string(r), Print: true}
}

func keyNamed(name string) (kb.Key, error) {
	if r, size := utf8.DecodeRuneInString(name); size > 0 && size == len(name) {
		return keyOfRune(r), nil
	}
	wanted := keyName(name)
	for _, key := range kb.Keys {
		if strings.ToLower(key.Key) == wanted || !key.Shift && wanted != "" && strings.ToLower(key.Code) == wanted {
			found := *key
			if code, ok := modifierCodes[key.Key]; ok {
				found.Windows = code
			}
			return found, nil
		}
	}
	return kb.Key{}, fmt.Errorf("%q is not a key; write one such as Enter, ArrowDown, a or Control+a, or use the op type for text", clip(name, 40))
}

// parseChord reads keys that are joined by plus signs, of which the last may be one.
func parseChord(chord string) (keys []kb.Key, err error) {
	names := strings.Split(chord, "+")
	if chord == "+" || strings.HasSuffix(chord, "++") {
		names = append(names[:len(names)-2], "+")
	}
	if len(names) > len(modifierBits)+1 {
		return nil, errors.New("the chord has too many keys")
	}
	for _, name := range names {
		key, err := keyNamed(name)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// strike presses keys in order, and releases them in reverse.
func (t *tab) strike(keys ...kb.Key) (replies []*reply) {
	t.typed = true
	held := 0
	var releases []object
	for _, key := range keys {
		before := held
		held |= modifierBits[strings.ToLower(key.Key)]
		modifiers := held
		if r, size := utf8.DecodeRuneInString(key.Key); size == len(key.Key) && unicode.IsLetter(r) {
			if held&shiftBit != 0 {
				key = keyOfRune(unicode.ToUpper(r))
			} else if held != 0 {
				key = keyOfRune(unicode.ToLower(r)) // Control+A means the key, and not the capital
			}
		}
		if key.Shift {
			modifiers |= shiftBit
		}
		down := object{"type": "rawKeyDown", "key": key.Key, "code": key.Code, "windowsVirtualKeyCode": key.Windows, "modifiers": modifiers}
		if key.Print && held&^shiftBit == 0 {
			down["type"], down["text"] = "keyDown", key.Text
		}
		if command, ok := macCommands[key.Key]; ok && runtime.GOOS == "darwin" && (held == metaBit || held == controlBit) {
			down["commands"] = []string{command}
		}
		replies = append(replies, t.send("Input.dispatchKeyEvent", down))
		releases = append(releases, object{"type": "keyUp", "key": key.Key, "code": key.Code, "windowsVirtualKeyCode": key.Windows, "modifiers": before})
	}
	for _, up := range slices.Backward(releases) {
		replies = append(replies, t.send("Input.dispatchKeyEvent", up))
	}
	return replies
}

// focus gives the target the focus, if there is one.
func (a *act) focus(ctx context.Context) error {
	if a.Target == nil {
		return nil
	}
	return a.onTarget(ctx, func(ctx context.Context, _ bool) error { return a.on.call(ctx, nil, "focus") })
}

var errPaste = errors.New("pasting is refused in a window, which shares the user's clipboard, and once a secret has been filled in; use fill")

func (s *Session) mayPaste() bool { return !s.config.Headed && !s.secrets.any() }

func pastes(keys []kb.Key) bool {
	has := func(names ...string) bool {
		return slices.ContainsFunc(keys, func(k kb.Key) bool { return slices.Contains(names, k.Key) })
	}
	return has("Paste") || has("v", "V") && has("Control", "Meta") || has("Insert") && has("Shift")
}

// key strikes a chord, unless it could edit a secret into something that would not be scrubbed.
func (a *act) key(ctx context.Context, keys ...kb.Key) error {
	if pastes(keys) && !a.tab.s.mayPaste() {
		return errPaste
	}
	if !slices.Contains([]string{"Enter", "Tab", "Escape"}, keys[len(keys)-1].Key) || len(keys) > 2 || len(keys) == 2 && modifierCodes[keys[0].Key] == 0 {
		if _, focused, err := a.tab.secretsHeld(ctx); err != nil {
			return err
		} else if focused {
			return errors.New("the field holds a secret, so it takes only Enter, Tab and Escape; fill replaces it")
		}
	}
	return delivered(ctx, a.tab.strike(keys...)...)
}

func (a *act) press(ctx context.Context) error {
	keys, err := parseChord(a.Value)
	if err == nil {
		err = a.focus(ctx)
	}
	for n := max(a.Count, 1); n > 0 && err == nil; n-- {
		err = a.key(ctx, keys...)
	}
	return err
}

func (a *act) typeText(ctx context.Context) error {
	if utf8.RuneCountInString(a.Value) > maxTyped {
		return fmt.Errorf("it takes up to %d characters; use fill for more", maxTyped)
	}
	err := a.focus(ctx)
	for _, r := range a.Value {
		if err == nil {
			err = a.key(ctx, keyOfRune(r))
		}
	}
	return err
}
