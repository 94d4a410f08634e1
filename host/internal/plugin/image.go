package plugin

import (
	"bytes"
	"os"
	"slices"
)

// image is a saved memory, from which any number of guests begin.
type image struct {
	size uint64
	// file holds the memory where guests can share its pages. Elsewhere extents do.
	file    *os.File
	extents []extent
}

// extent is a part of a memory that is not all zeros.
type extent struct {
	offset uint64
	bytes  []byte
}

// extentsOf copies a memory, less its pages of zeros.
func extentsOf(memory []byte) []extent {
	var zeros [4096]byte
	var extents []extent
	var offset uint64
	for page := range slices.Chunk(memory, len(zeros)) {
		if !bytes.Equal(page, zeros[:]) {
			if n := len(extents); n == 0 || extents[n-1].end() != offset {
				extents = append(extents, extent{offset: offset})
			}
			last := &extents[len(extents)-1]
			last.bytes = append(last.bytes, page...)
		}
		offset += uint64(len(page))
	}
	return extents
}

func (e extent) end() uint64 { return e.offset + uint64(len(e.bytes)) }

func newImage(size uint64, extents []extent) *image {
	if file := sealedFile(size, extents); file != nil {
		return &image{size: size, file: file}
	}
	return &image{size: size, extents: extents}
}

// fill puts the image into a new memory.
func (i *image) fill(m *memory) error {
	if i.file != nil && m.mapping != nil {
		return mapPrivately(i.file, m.mapping[:i.size])
	}
	to := m.Reallocate(i.size)
	if i.file != nil {
		_, err := i.file.ReadAt(to, 0)
		return err
	}
	for _, e := range i.extents {
		copy(to[e.offset:], e.bytes)
	}
	return nil
}

// close leaves the guests that began from the image as they are.
func (i *image) close() {
	if i.file != nil {
		_ = i.file.Close()
	}
}
