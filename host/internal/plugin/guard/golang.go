package guard

import (
	"bytes"
	"encoding/binary"
	"strings"
)

// Draw is a way in which a Go guest takes a value that should differ between
// instances, and which its host cannot tell from the runtime's own doings: every
// map takes a random seed, and every collection reads the time.
type Draw int32

// The draws.
const (
	DrawRandom Draw = 1 + iota // from the top-level functions of math/rand or math/rand/v2
	DrawTime                   // from the wall clock
)

// drawOf goes by functions that are never inlined away: the random sources are
// called through an interface, and the clock's are too large or have no body.
func drawOf(function string) Draw {
	switch {
	case strings.HasPrefix(function, "math/rand") && strings.Contains(function, "runtimeSource"):
		return DrawRandom
	case function == "time.Now" || function == "time.runtimeNow" || function == "syscall.Gettimeofday":
		return DrawTime
	}
	return 0
}

// goTableHeader begins the table of functions that Go 1.20 and later put in a
// module's data, for stack traces. Unlike the name section, no link flag removes it.
const goTableHeader = "\xf1\xff\xff\xff\x00\x00\x01\x08"

// findDraws returns the bodies that draw, or nil if the data holds no table of
// Go's for that many bodies. A module that lies here spoils only its own randomness.
func findDraws(image []byte, bodies int) map[int]Draw {
	// Other data can begin alike, as in a program that reads such tables.
	for range 4 {
		at := bytes.Index(image, []byte(goTableHeader))
		if at < 0 {
			break
		}
		if draws := goTable(image[at:]).draws(uint64(bodies)); draws != nil {
			return draws
		}
		image = image[at+1:]
	}
	return nil
}

// A goTable is laid out as runtime.pcHeader says. It reads as zeros past its end.
type goTable []byte

func (t goTable) from(offset uint64) goTable { return t[min(offset, uint64(len(t))):] }

func (t goTable) u32(offset uint64) uint64 {
	if t = t.from(offset); len(t) < 4 {
		return 0
	}
	return uint64(binary.LittleEndian.Uint32(t))
}

func (t goTable) draws(bodies uint64) map[int]Draw {
	const maxName = 64 // of those that are looked for
	count, names, functions := t.u32(8), t.from(t.u32(32)), t.from(t.u32(64))
	// It lists the functions in the order of their bodies.
	if count != bodies {
		return nil
	}
	draws, seeded := map[int]Draw{}, false
	for i := range count {
		name := names.from(functions.u32(functions.u32(8*i+4) + 4))
		name, _, _ = bytes.Cut(name[:min(len(name), maxName)], []byte{0})
		if draw := drawOf(string(name)); draw != 0 {
			draws[int(i)] = draw
		}
		seeded = seeded || string(name) == "runtime.randinit"
	}
	if !seeded {
		return nil
	}
	return draws
}
