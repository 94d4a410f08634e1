package guard

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"

	"foundry/host/internal/testenv"
)

// goTableOf is Go's table of functions with these names, as the text of a data segment.
func goTableOf(names ...string) string {
	le := binary.LittleEndian
	table := append([]byte(goTableHeader), make([]byte, 64)...)
	le.PutUint32(table[8:], uint32(len(names)))
	le.PutUint32(table[64:], uint32(len(table)))
	var text []byte
	// The entries point at the records, each of which has the offset of its name at 4.
	for i := range names {
		table = le.AppendUint32(le.AppendUint32(table, 0), uint32(8*(len(names)+i)))
	}
	for _, name := range names {
		table = le.AppendUint32(le.AppendUint32(table, 0), uint32(len(text)))
		text = append(append(text, name...), 0)
	}
	le.PutUint32(table[32:], uint32(len(table)))
	var escaped strings.Builder
	for _, b := range append(table, text...) {
		fmt.Fprintf(&escaped, `\%02x`, b)
	}
	return escaped.String()
}

// likeGo passes for a module of Go's, with more fields and with code that never runs.
func likeGo(t *testing.T, fields, code string) []byte {
	return testenv.WAT(t, fmt.Sprintf(`(module (memory (export "memory") 1) (table 1 funcref) (elem func 0)
		(global (mut i64) (i64.const 0)) (global i32 (i32.const 0))
		(func (export "_initialize")) (func (export "now")) (func (export "random")) (func %s)
		(data (i32.const 100) "first") (data (i32.const 1000) "%s") (data (i32.const 102) "R") %s)`,
		code, goTableOf("runtime.randinit", "time.Now", "math/rand/v2.(*runtimeSource).Uint64", "main.f"), fields))
}

func stateExports(t *testing.T, module []byte) (names []string) {
	for _, exp := range must(Inspect(rewrite(t, module)))(t).Exports {
		if strings.HasPrefix(exp.Name, GlobalPrefix) || exp.Name == ResumeExport {
			names = append(names, strings.TrimPrefix(exp.Name, GlobalPrefix))
		}
	}
	return names
}

func TestResumableModuleShowsAllItsState(t *testing.T) {
	module := likeGo(t, "", "")
	if got, want := stateExports(t, module), []string{ResumeExport, "drew", "2", "3", "0"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q: both counters and the mutable global", got, want)
	}
	in := instantiate(t, wazero.NewRuntimeConfig(), rewrite(t, module))
	for _, step := range []struct {
		export, data string
		drew         Draw
	}{{ResumeExport, "\x00\x00\x00\x00\x00", 0}, {InitExport, "fiRst", 0}, {"now", "fiRst", DrawTime}, {"random", "fiRst", DrawRandom}} {
		must(in.call(step.export))(t)
		data, _ := in.Memory().Read(100, 5)
		if drew := Draw(in.ExportedGlobal(DrewExport).Get()); string(data) != step.data || drew != step.drew {
			t.Errorf("after %s: got %q and %d, want %q and %d", step.export, data, drew, step.data, step.drew)
		}
	}
}

func TestStateThatCannotBeRestoredRulesOutResuming(t *testing.T) {
	const three = "(i32.const 0) (i32.const 0) (i32.const 0)"
	for _, c := range []struct{ fields, code string }{
		{code: "(table.set 0 (i32.const 0) (ref.null func))"},
		{code: "(drop (table.grow 0 (ref.null func) (i32.const 1)))"},
		{code: "(table.fill 0 (i32.const 0) (ref.null func) (i32.const 1))"},
		{code: "(table.copy " + three + ")"},
		{code: "(table.init 0 " + three + ")"},
		{code: "(elem.drop 0)"},
		{code: "(data.drop 0)"},
		{code: "(memory.init 0 " + three + ")"},
		{fields: "(global (mut funcref) (ref.null func))"},
		{fields: "(global (mut v128) (v128.const i64x2 0 0))"},
		{fields: `(data "passive")`},
		{fields: `(data (i32.const 65535) "past the end")`},
		{fields: `(data (i32.const -1) "x")`},
		{fields: "(func)"}, // The table is then another module's.
	} {
		if got := stateExports(t, likeGo(t, c.fields, c.code)); got != nil {
			t.Errorf("with %s%s it exports %q", c.fields, c.code, got)
		}
	}
}

func FuzzGoTable(f *testing.F) {
	f.Add([]byte("\x01\x00\x00\x00"), 1)
	f.Add(slices.Concat([]byte{2, 0, 0, 0}, slices.Repeat([]byte{0xff}, 80)), 2)
	f.Fuzz(func(t *testing.T, table []byte, bodies int) {
		for body := range findDraws(append([]byte(goTableHeader), table...), bodies&0xfff) {
			if body >= bodies&0xfff {
				t.Errorf("it names the body %d", body)
			}
		}
	})
}
