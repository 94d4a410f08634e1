package plugin

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// sealedFile returns a file in memory that nothing can change, or nil. A file of
// the cache would not do: to cut it short would kill every process that maps it.
func sealedFile(size uint64, extents []extent) *os.File {
	const name = "foundry-snapshot"
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil
	}
	file := os.NewFile(uintptr(fd), name)
	err = file.Truncate(int64(size))
	for _, e := range extents {
		if err == nil {
			_, err = file.WriteAt(e.bytes, int64(e.offset))
		}
	}
	if err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_WRITE|unix.F_SEAL_SEAL)
	}
	if err != nil {
		_ = file.Close()
		return nil
	}
	return file
}

// mapPrivately lays a file over the start of a reservation. A page is shared until the guest writes to it.
func mapPrivately(file *os.File, over []byte) error {
	_, err := unix.MmapPtr(int(file.Fd()), 0, unsafe.Pointer(unsafe.SliceData(over)), uintptr(len(over)),
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_FIXED|unix.MAP_NORESERVE)
	return err
}
