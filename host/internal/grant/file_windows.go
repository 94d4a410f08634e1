package grant

import (
	"io/fs"
	"os"
	"syscall"
)

// openNonblocking is not needed: Windows keeps no pipes in folders.
const openNonblocking = 0

// hasOtherLinks reports whether a regular file may have a second name.
func hasOtherLinks(path string, _ fs.FileInfo) bool {
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	var info syscall.ByHandleFileInformation
	err = syscall.GetFileInformationByHandle(syscall.Handle(file.Fd()), &info)
	return err != nil || info.NumberOfLinks > 1
}
