// Package cache keeps what is slow to make, such as compiled code, on disk for
// one user. Its contents are run without checks, so nobody else may write there.
package cache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// maxEntries bounds each kind. A compiled Go plugin takes some 25 MB.
const maxEntries = 48

// Cache is a folder of entries, each a folder named by its content's hash.
type Cache struct{ dir string }

// Open opens the cache under root, which it makes if need be.
func Open(root string) (*Cache, error) {
	dir, err := filepath.Abs(filepath.Join(root, "v1"))
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err == nil {
		err = checkPrivate(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the cache in %s: %w; set FOUNDRY_CACHE to a folder of your own", root, err)
	}
	return &Cache{dir: dir}, nil
}

// Dir returns the folder that holds every entry.
func (c *Cache) Dir() string { return c.dir }

// Entry returns the folder for a key, which is made if need be and marked as
// used. Making one evicts the entries of its kind that were used longest ago.
func (c *Cache) Entry(kind, key string) (string, error) {
	dir := filepath.Join(c.dir, kind, key)
	now := time.Now()
	if err := os.Chtimes(dir, now, now); !errors.Is(err, fs.ErrNotExist) {
		return dir, err
	}
	evict(filepath.Dir(dir))
	return dir, os.MkdirAll(dir, 0o700)
}

// evict is best effort: a cache that stays too large does no harm.
func evict(dir string) {
	entries, _ := os.ReadDir(dir)
	var infos []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			infos = append(infos, info)
		}
	}
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range infos[min(len(infos), maxEntries-1):] {
		_ = os.RemoveAll(filepath.Join(dir, info.Name()))
	}
}

// WriteFile writes a file so that a reader sees all of it or none.
func WriteFile(path string, data []byte) error {
	f, err := os.CreateTemp(filepath.Dir(path), "partial-")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(data)
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
