package guard

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"

	"foundry/host/internal/testenv"
)

// tabled passes for a module of Go's, with 300 functions in a table from slot 10 on.
// The last but two has another type, the next calls an import, and the last recurses.
func tabled(t *testing.T, edits ...string) []byte {
	names := []string{"runtime.randinit", "main.call"}
	var functions, elements strings.Builder
	for i := range 300 {
		names = append(names, "main.f")
		switch i {
		case 297:
			functions.WriteString(`(func $297)`)
		case 298:
			functions.WriteString(`(func $298 (type $go) (call $sub (local.get 0) (i32.const 1)))`)
		case 299:
			functions.WriteString(`(func $299 (type $go) (call_indirect (type $go) (local.get 0) (i32.const 309)))`)
		default:
			fmt.Fprintf(&functions, `(func $%d (type $go) (i32.add (local.get 0) (i32.const %[1]d)))`, i)
		}
		fmt.Fprintf(&elements, " $%d", i)
	}
	return testenv.WAT(t, strings.NewReplacer(edits...).Replace(fmt.Sprintf(`(module
		(type $go (func (param i32) (result i32)))
		(import "test" "sub" (func $sub (param i32 i32) (result i32)))
		(memory 1) (table 320 funcref) (elem (i32.const 10) %s)
		(func (export "_initialize") (nop))
		(func (export "call") (param i32 i32) (result i32) (call_indirect (type $go) (local.get 0) (local.get 1)))
		%s (data (i32.const 0) "%s"))`, &elements, &functions, goTableOf(names...))))
}

func isLazy(t *testing.T, module []byte) bool { return must(read(t.Context(), module))(t).lazy != nil }

func sameSlots(t *testing.T, module []byte) {
	plain, checked := original(t, wazero.NewRuntimeConfig(), module), guarded(t, module)
	slots := []uint64{1 << 31, 1<<32 - 1}
	for slot := range uint64(330) {
		if slot != 309 {
			slots = append(slots, slot, slot) // empty, and then filled
		}
	}
	outcome := func(g *guest, slot uint64) string {
		results, err := g.call("call", 1000, slot)
		return fmt.Sprint(results, firstLine(err))
	}
	for _, slot := range slots {
		if got, want := outcome(checked, slot), outcome(plain, slot); got != want {
			t.Errorf("slot %d gives %s; the original gives %s", slot, got, want)
		}
	}
}

func TestALazyTableCallsAndTrapsAsTheOriginalDoes(t *testing.T) {
	module := tabled(t, " $0 $1 ", " $sub $1 ")
	if !isLazy(t, module) || !isLazy(t, realGuests[0].build(t)) {
		t.Fatal("the table is not lazy")
	}
	sameSlots(t, module)
}

func TestRecursionThroughALazyTableMeetsTheLimit(t *testing.T) {
	if _, err := guarded(t, tabled(t)).call("call", 0, 309); !errors.Is(err, LimitStack) {
		t.Errorf("got %v", firstLine(err))
	}
}

func TestATableThatIsUsedOtherwiseIsFilledAtOnce(t *testing.T) {
	for name, edit := range map[string][]string{
		"read":             {"(nop)", "(drop (table.get 0 (i32.const 10)))"},
		"written":          {"(nop)", "(table.set 0 (i32.const 11) (ref.null func))"},
		"exported":         {"(table 320", `(table (export "table") 320`},
		"another type":     {"(nop)", "(call_indirect (i32.const 307))"},
		"two tables":       {"(elem ", "(table 1 funcref) (elem "},
		"many globals":     {"(memory 1)", "(memory 1)" + strings.Repeat("(global (mut i32) (i32.const 0))", maxLazyGlobals+1)},
		"two segments":     {"(elem ", "(elem (i32.const 0) $5) (elem "},
		"too many entries": {" $0 $1 ", " $0 $0 $0 $0 $0 $0 $1 "},
		"past the end":     {"(table 320", "(table 309"},
	} {
		t.Run(name, func(t *testing.T) {
			if isLazy(t, tabled(t, edit...)) {
				t.Error("the table is lazy")
			}
		})
	}
}
