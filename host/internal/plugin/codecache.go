package plugin

import (
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strings"

	"foundry/host/internal/cache"
	"foundry/host/internal/plugin/guard"
	"foundry/host/internal/run"
)

// A module's entry in the cache holds its guarded form, a folder of wazero's
// native code, and a checksum beside each of those files. wazero's own checksum
// leaves out the counts and offsets, by which it allocates and jumps.
const (
	guardedFile = "guarded"
	sumSuffix   = ".sum"
)

// compileCached compiles through the cache, and without it where that fails.
func compileCached(ctx context.Context, module run.Record, limits Limits, opts Options) (*compiled, error) {
	var dir string
	if opts.Cache != nil {
		if entry, err := opts.Cache.Entry("modules", fmt.Sprintf("%s-%d", module.Hash, guard.Version)); err == nil {
			dir = entry
		}
	}
	var guarded []byte
	var err error
	if dir != "" && dropDamaged(dir) {
		guarded, err = os.ReadFile(filepath.Join(dir, guardedFile))
	}
	cached := guarded != nil && err == nil
	if !cached {
		if opts.OnCompile != nil {
			opts.OnCompile()
		}
		if guarded, err = guard.Rewrite(ctx, module.Body); err != nil {
			return nil, err
		}
	}
	if dir == "" {
		return compile(ctx, guarded, limits, "")
	}
	c, err := compile(ctx, guarded, limits, dir)
	switch {
	case err == nil:
		if !cached {
			_ = cache.WriteFile(filepath.Join(dir, guardedFile), guarded)
		}
		addSums(dir)
		return c, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	_ = os.RemoveAll(dir)
	return compile(ctx, guarded, limits, "")
}

// entryFiles lists the finished files of an entry that need a checksum.
func entryFiles(dir string) []string {
	files := []string{filepath.Join(dir, guardedFile)}
	folders, _ := os.ReadDir(dir)
	for _, folder := range folders {
		native, _ := os.ReadDir(filepath.Join(dir, folder.Name()))
		for _, file := range native {
			// wazero's files are named by a hash alone. The rest are sums, or still being written.
			if !strings.ContainsAny(file.Name(), ".-") {
				files = append(files, filepath.Join(dir, folder.Name(), file.Name()))
			}
		}
	}
	return files
}

// dropDamaged removes each file that does not match its checksum, and reports
// whether the entry was whole.
func dropDamaged(dir string) (whole bool) {
	files := entryFiles(dir)
	whole = len(files) > 1
	for _, file := range files {
		want, _ := os.ReadFile(file + sumSuffix)
		if got, err := checksum(file); err != nil || got != string(want) {
			_ = os.Remove(file + sumSuffix)
			_ = os.RemoveAll(file)
			whole = false
		}
	}
	return whole
}

func addSums(dir string) {
	for _, file := range entryFiles(dir) {
		if _, err := os.Stat(file + sumSuffix); err == nil {
			continue
		}
		if sum, err := checksum(file); err == nil {
			_ = cache.WriteFile(file+sumSuffix, []byte(sum))
		}
	}
}

// checksum finds accidents only: whoever can write the cache can write a sum.
func checksum(file string) (string, error) {
	f, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum := crc32.NewIEEE()
	size, err := io.Copy(sum, f)
	return fmt.Sprintf("%d %08x\n", size, sum.Sum32()), err
}
