package plugin

import (
	"errors"
	"fmt"
	"math/bits"
)

// Limits on the blocks that a guest and the host hand each other in one call.
const (
	maxArenaBytes  = 96 << 20
	maxArenaBlocks = 250_000
)

var errArenaFull = fmt.Errorf("it holds more than %d MiB or %d blocks of Extism memory at once; free the blocks that it is done with", maxArenaBytes>>20, maxArenaBlocks)

// arena is Extism's shared memory. Its bookkeeping is outside the bytes, where no
// guest can spoil it, and every operation takes constant time. Offset 0 is null.
type arena struct {
	// bytes never shrinks, since Extism's own kernel lets a guest read a block that it has freed.
	bytes  []byte
	top    uint64              // where the last block ends
	blocks map[uint64]uint64   // length, by offset
	free   map[uint64][]uint64 // offsets, by capacity
}

const arenaStart = 8

// capacity rounds a length up by at most a quarter, so that freed blocks fit again.
func capacity(length uint64) uint64 {
	step := max(8, uint64(1)<<bits.Len64(length)>>3)
	return (length + step - 1) &^ (step - 1)
}

func (a *arena) alloc(length uint64) (uint64, error) {
	if length == 0 {
		return 0, nil
	}
	if length > maxArenaBytes || len(a.blocks) == maxArenaBlocks {
		return 0, errArenaFull
	}
	if a.blocks == nil {
		a.blocks, a.free = map[uint64]uint64{}, map[uint64][]uint64{}
	}
	size, offset := capacity(length), max(a.top, arenaStart)
	if reusable := a.free[size]; len(reusable) > 0 {
		offset, a.free[size] = reusable[len(reusable)-1], reusable[:len(reusable)-1]
	} else if end := offset + size; end > maxArenaBytes {
		return 0, errArenaFull
	} else {
		a.top = end
		a.extend(end)
	}
	a.blocks[offset] = length
	return offset, nil
}

// extend grows in few, large steps, since the copies that it leaves behind count
// towards the host's memory until they are collected.
func (a *arena) extend(end uint64) {
	if end > uint64(cap(a.bytes)) {
		room := 4 * end
		if room > maxArenaBytes/4 {
			room = maxArenaBytes
		}
		a.bytes = append(make([]byte, 0, room), a.bytes...)
	}
	a.bytes = a.bytes[:max(end, uint64(len(a.bytes)))]
}

// release ignores an offset that is not a block, as Extism's own kernel does.
func (a *arena) release(offset uint64) {
	length, ok := a.blocks[offset]
	if !ok {
		return
	}
	delete(a.blocks, offset)
	if size := capacity(length); offset+size == a.top {
		a.top = offset
	} else {
		a.free[size] = append(a.free[size], offset)
	}
}

var errOutOfBounds = errors.New("it reached outside the blocks of Extism memory")

// view returns bytes in place. They are valid until the next alloc.
func (a *arena) view(offset, length uint64) ([]byte, error) {
	if length == 0 {
		return nil, nil
	}
	if size := uint64(len(a.bytes)); offset > size || length > size-offset {
		return nil, errOutOfBounds
	}
	return a.bytes[offset : offset+length], nil
}
