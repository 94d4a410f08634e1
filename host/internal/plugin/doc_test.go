package plugin

import (
	"regexp"
	"strings"
	"testing"

	"foundry/host/internal/event"
	"foundry/host/internal/testenv"
)

const reference = "../../../docs/abi.md"

func TestReferenceExampleRuns(t *testing.T) {
	source := regexp.MustCompile("(?s)```wat\r?\n(.*?)```").FindSubmatch(readFile(t, reference))
	if source == nil {
		t.Fatal("the reference has no example")
	}
	m := load(t, testenv.WAT(t, string(source[1])), Options{})
	u := open(t, m, &Grants{})
	wantOutput(t, "Hello from wasm.")(u.call(m.Manifest.Tools[0].Name, input{}))
	wantText(t, string(event.Marshal(u.host.served)), `{"op":"emit","type":"greeted"}`)
}

func TestReferenceNamesEveryImport(t *testing.T) {
	text := string(readFile(t, reference))
	for name := range offered() {
		if name[0] != "wasi_snapshot_preview1" && !strings.Contains(text, "`"+name[1]+"`") {
			t.Errorf("the reference leaves out %s of %s", name[1], name[0])
		}
	}
}
