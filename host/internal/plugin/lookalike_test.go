package plugin

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"foundry/host/internal/cache"
	"foundry/host/internal/plugin/guard"
)

// lookalike is a guest that passes for Go's, and so is cached hollow and has a snapshot.
// As it starts it sets $kept to 7, and grows its memory to 3 pages.
func lookalike(t *testing.T, call string) []byte {
	le := binary.LittleEndian
	// Every entry of this table of functions lies past its end, and so has the first name.
	table := slices.Concat([]byte("\xf1\xff\xff\xff\x00\x00\x01\x08"), make([]byte, 64), []byte("runtime.randinit\x00"))
	le.PutUint32(table[8:], uint32(strings.Count(watHelpers, "(func ")+4))
	le.PutUint32(table[32:], 72)
	le.PutUint32(table[64:], math.MaxUint32)

	var seed [seedBytes]byte
	var stream [2 * seedBytes]byte
	_, _ = rand.NewChaCha8(seed).Read(seed[:])
	_, _ = rand.NewChaCha8(seed).Read(stream[:])
	states := make([]byte, 2*stateBytes)
	for i := range 2 {
		state := states[i*stateBytes:]
		copy(state[stateSeed:], stream[i*seedBytes:][:seedBytes])
		_, _ = rand.NewChaCha8([seedBytes]byte(state[stateSeed:])).Read(state[:stateSeed])
		le.PutUint32(state[stateCount:], stateWords)
	}
	var data strings.Builder
	for _, b := range slices.Concat(states, table) {
		fmt.Fprintf(&data, `\%02x`, b)
	}
	return watGuest{call: call, fields: fmt.Sprintf(`(data (i32.const 1024) "%s")
		(global $kept (mut i32) (i32.const 0))
		(func (export "_initialize") (global.set $kept (i32.const 7)) (drop (memory.grow (i32.const 1))))
		(func $deeper (call $deeper))`, &data)}.build(t)
}

func openCache(t *testing.T) *cache.Cache {
	disk, err := cache.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return disk
}

func TestModulesWithOneHollowFormRunTheirOwnCode(t *testing.T) {
	disk := openCache(t)
	first := lookalike(t, "(call $number (i32.add (global.get $kept) (i32.const 0)))")
	const addZero, addOne = "\x23\x00\x41\x00\x6a", "\x23\x00\x41\x01\x6a"
	modules := [][]byte{first, bytes.Replace(first, []byte(addZero), []byte(addOne), 1)}
	var forms [][]byte
	for round := range 2 {
		for n, module := range modules {
			compiles := 0
			// The limit is not among what the entry is named by.
			m := load(t, module, Options{Cache: disk, Limits: Limits{MemoryMiB: 1 + round}, OnCompile: func() { compiles++ }})
			if len(nativeFiles(m.compiled.entry)) == 0 {
				t.Skip("wazero has no compiler for this system")
			}
			if compiles != 1-round {
				t.Errorf("in round %d it was compiled %d times", round, compiles)
			}
			wantOutput(t, 7+n)(open(t, m, &Grants{}).raw())
			forms = append(forms, readFile(t, filepath.Join(m.compiled.entry, guardedFile)))
		}
	}
	if !bytes.Equal(forms[0], forms[1]) {
		t.Error("the two modules' forms differ, so they are not hollow")
	}
}

func TestLimitsHoldInARestoredInstance(t *testing.T) {
	disk := openCache(t)
	restored := func(call string, limits Limits) (string, error) {
		module := lookalike(t, call)
		// What is cached under wider limits must not bring them along.
		mustSnapshot(t, load(t, module, Options{Cache: disk}))
		m := load(t, module, Options{Cache: disk, Limits: limits})
		mustSnapshot(t, m)
		return open(t, m, &Grants{}).raw()
	}
	_, err := restored(forever(""), Limits{CallTimeout: time.Millisecond})
	wantError(t, err, "timed out")
	_, err = restored("(call $deeper)", Limits{})
	wantError(t, err, guard.LimitStack.Error())
	wantOutput(t, 16)(restored(repeat(100, "(drop (memory.grow (i32.const 1)))")+"(call $number (memory.size))", Limits{MemoryMiB: 1}))

	// The memory beyond the snapshot's is reserved, but is not yet the guest's.
	from := func(at int) string {
		return fmt.Sprintf("(call $number (i32.wrap_i64 (call $length (call $block_from (i32.const %d) (i32.const 8)))))", at)
	}
	wantOutput(t, 8)(restored(from(3*pageSize-8), Limits{}))
	_, err = restored(from(3*pageSize-7), Limits{})
	wantError(t, err, errOutsideMemory.Error())
}
