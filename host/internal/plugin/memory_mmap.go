//go:build linux || darwin

package plugin

import "syscall"

// reserve returns zeroed pages that take no memory until they are touched, or nil.
func reserve(size uint64) []byte {
	mapping, err := syscall.Mmap(-1, 0, int(size), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON|syscall.MAP_NORESERVE)
	if err != nil {
		return nil
	}
	preferHugePages(mapping)
	return mapping
}

func unreserve(mapping []byte) { _ = syscall.Munmap(mapping) }
