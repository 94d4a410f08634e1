package scripting

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"syscall"
)

// capMemory limits the address space to what the runtime has reserved, which is over
// a gigabyte, plus the cap.
func capMemory(bytes int64) error {
	startThreads()
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return err
	}
	var pages int64
	if _, err := fmt.Sscan(string(statm), &pages); err != nil {
		return err
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}); err != nil {
		return err
	}
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_AS, &limit); err != nil {
		return err
	}
	size := min(uint64(pages*int64(os.Getpagesize())+bytes), limit.Cur)
	return syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: size, Max: size})
}

// startThreads makes the threads that the runtime will want. In a program built with
// cgo each reserves 72 MB, which must not come out of the cap.
func startThreads() {
	const threads = 4
	var started sync.WaitGroup
	started.Add(threads)
	for range threads {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			started.Done()
			started.Wait()
		}()
	}
	started.Wait()
}
