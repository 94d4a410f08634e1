package plugin

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
)

// Go's runtime asks its host for one seed as it starts. From that come a global
// ChaCha8 generator and one for its only thread, which serves math/rand, the seeds
// of maps and the order of their keys. A guest cannot seed them again, so the host
// finds them in the snapshot, and overwrites them in each instance.

// seedBytes is the size of that seed.
const seedBytes = 32

// The layout of internal/chacha8rand.State: 32 words of output, their seed, the
// index of the next word, the count of usable words, and the block counter.
const (
	stateWords   = 32
	stateSeed    = 8 * stateWords
	stateNext    = stateSeed + seedBytes
	stateCount   = stateNext + 4
	stateCounter = stateCount + 4
	stateBytes   = stateCounter + 8
)

// generators are addresses in a guest's memory.
type generators struct {
	Global, Thread uint64
	// Cheap is the thread's lesser generator, which orders the cases of a select, or 0 if it was not found.
	Cheap uint64
}

// findGenerators looks in the memory of a guest whose runtime was given a seed. It
// succeeds only if there are exactly two generators, and one of them holds what the
// runtime derives from that seed. A third could be a copy, or the plugin's own.
func findGenerators(memory []byte, seed [seedBytes]byte) (g generators, ok bool) {
	found := findStates(memory)
	if len(found) != 2 {
		return g, false
	}
	// After a few words for other uses, four seed the thread and the next four the
	// global one anew. So of two seeds that are both in the stream, the later is the global one's.
	stream := make([]byte, 8*stateWords)
	_, _ = rand.NewChaCha8(seed).Read(stream)
	place := func(state uint64) int { return bytes.Index(stream, memory[state+stateSeed:][:seedBytes]) }
	if g = (generators{Global: found[0], Thread: found[1]}); place(g.Global) < place(g.Thread) {
		g.Global, g.Thread = g.Thread, g.Global
	}
	at := place(g.Global) - seedBytes
	if at < 0 {
		return g, false
	}
	if isCheap(memory[g.Thread+stateBytes:], rand.NewChaCha8([seedBytes]byte(stream[at:])).Uint64()) {
		g.Cheap = g.Thread + stateBytes
	}
	return g, true
}

// findStates returns the address of each state whose output follows from its seed.
// It gives up on a memory that is full of lookalikes, since each takes time to check.
func findStates(memory []byte) (found []uint64) {
	le, lookalikes := binary.LittleEndian, 0
	for at := 0; at+stateBytes <= len(memory); at += 8 {
		count := le.Uint32(memory[at+stateCount:])
		if count != stateWords && count != stateWords-4 {
			continue
		}
		state := memory[at:]
		counter := le.Uint32(state[stateCounter:])
		if counter&^12 != 0 || le.Uint32(state[stateNext:]) > count {
			continue
		}
		if lookalikes++; lookalikes > 20_000 {
			return nil
		}
		// The counter goes up by four for each buffer of output.
		var output [4 * 8 * stateWords]byte
		_, _ = rand.NewChaCha8([seedBytes]byte(state[stateSeed:])).Read(output[:])
		if slices.Equal(state[:8*count], output[counter/4*8*stateWords:][:8*count]) {
			found = append(found, uint64(at))
		}
	}
	return found
}

// isCheap reports whether memory begins with a state of runtime.cheaprand that follows from its first.
func isCheap(memory []byte, first uint64) bool {
	if len(memory) < 8 {
		return false
	}
	want, a, b := binary.LittleEndian.Uint64(memory), uint32(first), uint32(first>>32)
	for range 1 << 20 {
		if uint64(b)<<32|uint64(a) == want {
			return true
		}
		a ^= a << 17
		a, b = b, a^b^a>>7^b>>16
	}
	return false
}

// reseed takes as much from an instance's randomness as its runtime would have at
// the start, so that what crypto/rand gives does not depend on there being a snapshot.
func (g generators) reseed(memory []byte, random *rand.ChaCha8) {
	var seed [seedBytes]byte
	_, _ = random.Read(seed[:])
	source, le := rand.NewChaCha8(seed), binary.LittleEndian
	for _, at := range []uint64{g.Global, g.Thread} {
		state := memory[at:]
		_, _ = source.Read(seed[:])
		_, _ = rand.NewChaCha8(seed).Read(state[:stateSeed])
		copy(state[stateSeed:], seed[:])
		le.PutUint32(state[stateNext:], 0)
		le.PutUint32(state[stateCount:], stateWords)
		le.PutUint32(state[stateCounter:], 0)
	}
	if g.Cheap != 0 {
		le.PutUint64(memory[g.Cheap:], source.Uint64())
	}
}
