package guard

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"

	"foundry/host/internal/testenv"
)

// compareExports calls each export of both forms of a module, in order, and
// wants the same results, traps and memory.
func compareExports(t *testing.T, module []byte) {
	t.Helper()
	plain, checked := original(t, wazero.NewRuntimeConfig(), module), guarded(t, module)
	for _, exp := range must(Inspect(module))(t).Exports {
		if exp.Kind != "func" || isInitializer(exp) {
			continue
		}
		for _, n := range []uint64{0, 1, 2, 7} {
			args := slices.Repeat([]uint64{n}, len(exp.Params))
			want, wantErr := plain.call(exp.Name, args...)
			got, gotErr := checked.call(exp.Name, args...)
			for i, valueType := range exp.Results {
				if valueType == typeI32 && wantErr == nil && gotErr == nil {
					want[i], got[i] = want[i]&0xffffffff, got[i]&0xffffffff
				}
			}
			if wantErr != nil && !strings.HasPrefix(exp.Name, "trap") {
				t.Errorf("%s(%d) fails in the original: %v", exp.Name, n, wantErr)
			}
			if !slices.Equal(got, want) || firstLine(gotErr) != firstLine(wantErr) {
				t.Errorf("%s(%d) = %v, %v; the original gives %v, %v", exp.Name, n, got, gotErr, want, wantErr)
			}
		}
	}
	want, _ := plain.Memory().Read(0, plain.Memory().Size())
	got, _ := checked.Memory().Read(0, checked.Memory().Size())
	if !slices.Equal(got, want) || plain.ticks != checked.ticks {
		t.Error("the two forms differ in memory or in calls to the host")
	}
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(fmt.Sprint(err), "\n")
	return line
}

func TestEveryIndexAndImmediateKeepsItsMeaning(t *testing.T) {
	compareExports(t, testenv.WAT(t, readFile(t, "testdata/constructs.wat")))
}

// An operandTest gives an instruction operands and drops its results, so that
// wazero's validator can tell whether the guard has counted them right.
type operandTest struct {
	code         buffer
	pops, pushes int
}

func (o operandTest) validates(t *testing.T) bool {
	zeros := []buffer{
		{opI32Const, 0}, buffer{prefixSIMD, 12}.raw(make([]byte, 16)...), {opI64Const, 0},
		{opF32Const, 0, 0, 0, 0}, buffer{opF64Const}.raw(make([]byte, 8)...),
	}
	var try func(operands buffer, missing int) bool
	try = func(operands buffer, missing int) bool {
		if missing == 0 {
			return validate(t.Context(), function(0, operands, o.code, times(o.pushes, opDrop))) == nil
		}
		return slices.ContainsFunc(zeros, func(zero buffer) bool { return try(slices.Concat(operands, zero), missing-1) })
	}
	return try(nil, o.pops)
}

// The zeros after each opcode serve as its immediates. Were the guard to take
// one too many, the instruction would be followed by unreachable, after which
// any number of drops is valid.
func TestOpcodesAreReadAsWazeroReadsThem(t *testing.T) {
	var opcodes []buffer
	for op := byte(opFirstLoad); op <= opLastNumeric; op++ {
		opcodes = append(opcodes, buffer{op})
	}
	for _, n := range []uint32{0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 14, 16} {
		opcodes = append(opcodes, buffer{}.op(prefixMisc, n))
	}
	unassigned := []byte{0x9a, 0xa2, 0xa5, 0xa6, 0xaf, 0xb0, 0xb2, 0xb3, 0xb4, 0xbb, 0xc2, 0xc5, 0xc6, 0xcf, 0xd0, 0xd2, 0xd3, 0xd4, 0xe2, 0xee}
	for n := range uint32(256) {
		if !slices.Contains(unassigned, byte(n)) {
			opcodes = append(opcodes, buffer{}.op(prefixSIMD, n))
		}
	}
	for _, opcode := range opcodes {
		r := reader{data: opcode.raw(make([]byte, 20)...)}
		var in instruction
		if new(module).instruction(&r, &in); r.err != nil {
			t.Fatalf("% x: %v", opcode, r.err)
		}
		code := r.data[:r.pos]
		if !(operandTest{code, in.pops, in.pushes}).validates(t) || (operandTest{code, in.pops, in.pushes + 1}).validates(t) {
			t.Errorf("wazero does not read % x as one instruction from %d operands to %d", code, in.pops, in.pushes)
		}
	}
}
