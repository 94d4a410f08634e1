package browser

import (
	"context"
	"errors"
	"image"
	"reflect"
	"strings"
	"testing"
)

const password = "Tr0ub4dor &3/x"

// secretOf is granted for site.test.
func secretOf(value string) *Secret {
	return &Secret{Name: "PW", Value: func(_ context.Context, address string) (string, error) {
		if !strings.HasPrefix(address, "http://site.test/") {
			return "", errors.New("not granted for " + address)
		}
		return value, nil
	}}
}

func TestASecretGoesInAndNeverComesBack(t *testing.T) {
	serve("/welcome", `<body><script>const pw = new URLSearchParams(location.search).get("pw");
		document.title = pw.toUpperCase(); document.body.innerText = "Welcome " + pw; alert(pw)</script>`)
	p := visit(t, `<form action=/welcome><input name=pw aria-label=Plain oninput="setAttribute('value', value); echo.textContent = 'x'.repeat(115) + value"></form><button id=echo>Echo</button>`)
	field, echo := &Target{Label: "Plain"}, &Target{Ref: p.element("Echo").Ref}
	var said strings.Builder
	said.WriteString(asJSON(p.do(Action{Op: "fill", Target: field, Secret: secretOf(password)})))
	equal(t, p.element("Plain").Value, "[secret PW]")
	said.WriteString(asJSON(p.see(Query{Detail: true, All: true})) + asJSON(p.see(Query{})) + asJSON(p.see(Query{MaxText: new(120)})))
	equal(t, listing(p.see(Query{Search: password[:4]})), "\n")
	said.WriteString(p.refuses(Action{Op: "click", Target: echo}, "stale"))
	p.refuses(Action{Op: "press", Target: field, Value: "Backspace"}, "holds a secret")
	p.refuses(Action{Op: "type", Value: "-"}, "holds a secret")
	p.refuses(Action{Op: "wait", Target: css(`[value^="T"]`)}, "may not test part of a value")
	_, err := p.Evaluate(t.Context(), `[...document.forms[0].pw.value]`)
	failsWith(t, err, "holds a secret")

	r := p.do(Action{Op: "press", Target: field, Value: "Enter"})
	equal(t, r.URL+" "+r.Title+" "+r.Dialogs[0].Message, "http://site.test/welcome?pw=[secret PW] [secret PW] [secret PW]")
	equal(t, p.see(Query{}).Text, "Welcome [secret PW]")
	p.do(Action{Op: "wait", Value: "Welc"})
	p.refuses(Action{Op: "wait", Value: "Welcome " + password[:2]}, "nothing matches")
	p.refuses(Action{Op: "press", Value: "Control+v"}, "pasting is refused")
	p.has("[pw, pw.length]", `["[secret PW]",14]`)
	if strings.Contains(said.String(), password[:4]) {
		t.Errorf("the start of the secret is in %s", said.String())
	}
}

func TestAScreenshotIsTheSameWhateverTheSecret(t *testing.T) {
	var pictures []image.Image
	for _, value := range []string{"first-secret", "other-SECRET"} {
		p := visit(t, `<input style="caret-color:transparent" spellcheck=false oninput="echo.textContent = value; removeAttribute('style'); blur()"><p id=echo>`)
		p.do(Action{Op: "fill", Target: css("input"), Secret: secretOf(value)})
		_, picture := p.picture(Shot{})
		pictures = append(pictures, picture)
	}
	if !reflect.DeepEqual(pictures[0], pictures[1]) {
		t.Error("the pictures differ")
	}
}

func TestASecretIsAskedForWithTheFieldsOwnFrame(t *testing.T) {
	serve("/login", `<input type=password aria-label=Inner>`)
	p := visit(t, `<iframe src="http://other.test/login"></iframe><input id=own>`)
	p.do(Action{Op: "wait", Target: &Target{Label: "Inner"}})
	p.refuses(Action{Op: "fill", Target: &Target{Label: "Inner"}, Secret: secretOf(password)}, "not granted for http://other.test/login")
	equal(t, p.element("Inner").Value, "")

	p.do(Action{Op: "fill", Target: css("#own"), Secret: secretOf(password)})
	p.do(Action{Op: "fill", Target: css("#own"), Value: "plain"})
	equal(t, p.see(Query{CSS: "#own"}).Elements[0].Value, "plain")
}

func TestASelectorCannotSpellOutASecretThatThePageHasCopied(t *testing.T) {
	p := visit(t, `<form><input name=attributes oninput="link.href = '/in?pw=' + encodeURIComponent(value)"></form><a id=link class=way-in>In</a>`)
	p.do(Action{Op: "fill", Target: css("input"), Secret: secretOf(password)})
	for _, selector := range []string{`a[href*="=Tr"]`, `body:has([ *|HREF $= "x"]) input`} {
		p.refuses(Action{Op: "wait", Target: css(selector)}, "has put a secret in the attribute")
		_, err := p.Observe(t.Context(), Query{CSS: selector})
		failsWith(t, err, "has put a secret in the attribute")
	}
	p.do(Action{Op: "wait", Target: css(`[class^=way]`)})
}

func TestASecretIsScrubbedFromJSONAndFromAFilesName(t *testing.T) {
	var s secrets
	s.add("PW", `a"b/c`)
	equal(t, s.scrub(`["a\"b/c"] a_b_c.txt`), `["[secret PW]"] [secret PW].txt`)
}
