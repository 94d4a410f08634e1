package workflow

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// scratch is this process's folder under DATA/scratch. Beside each such folder is a
// file that its process keeps locked, so one whose lock can be had is left from a kill.
type scratch struct {
	mu   sync.Mutex
	lock *os.File
}

const lockSuffix = ".lock"

func (s *scratch) newDir(dataDir string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lock == nil {
		root, err := makeDir(dataDir, "scratch")
		if err != nil {
			return "", err
		}
		sweep(root)
		if s.lock, err = os.CreateTemp(root, "*"+lockSuffix); err != nil {
			return "", err
		}
		tryLock(s.lock) // nobody else tries before the folder exists
	}
	own, err := makeDir(strings.TrimSuffix(s.lock.Name(), lockSuffix))
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(own, "")
}

func (s *scratch) remove() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lock != nil {
		removeScratch(s.lock)
		s.lock = nil
	}
}

func sweep(root string) {
	entries, _ := os.ReadDir(root)
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		lock, err := os.OpenFile(filepath.Join(root, entry.Name()+lockSuffix), os.O_RDWR, 0)
		switch {
		case err != nil:
		case tryLock(lock):
			removeScratch(lock)
		default:
			lock.Close()
		}
	}
}

// removeScratch leaves the lock's file if the folder would not go, for a later sweep.
func removeScratch(lock *os.File) {
	err := os.RemoveAll(strings.TrimSuffix(lock.Name(), lockSuffix))
	lock.Close()
	if err == nil {
		_ = os.Remove(lock.Name())
	}
}
