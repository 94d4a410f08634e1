package cache

import (
	"encoding/binary"
	"hash/crc32"
	"os"
)

// WriteChecked is [WriteFile] with a checksum at the end, for [ReadChecked]. That
// finds accidents only: whoever can write the cache can write a sum.
func WriteChecked(path string, data []byte) error {
	return WriteFile(path, binary.LittleEndian.AppendUint32(data[:len(data):len(data)], sum(data)))
}

// ReadChecked returns what [WriteChecked] wrote, unless the file is missing or damaged.
func ReadChecked(path string) (data []byte, ok bool) {
	data, err := os.ReadFile(path)
	end := len(data) - 4
	if err != nil || end < 0 || binary.LittleEndian.Uint32(data[end:]) != sum(data[:end]) {
		return nil, false
	}
	return data[:end], true
}

// sum starts from 1, so that a file of zeros, as a crash can leave, does not pass.
func sum(data []byte) uint32 { return crc32.Update(1, crc32.IEEETable, data) }
