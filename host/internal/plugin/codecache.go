package plugin

import (
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"foundry/host/internal/cache"
	"foundry/host/internal/plugin/guard"
	"foundry/host/internal/run"
)

// A module's entry in the cache holds its guarded form, a folder of wazero's native
// code, a checksum beside each of those files, and what comes of starting it.
//
// wazero validates a module before it looks in its cache, which for Go's megabytes
// of code is most of a load. So the guarded form of such a module is kept hollow,
// and its native code under the name by which wazero looks for the hollow form's.
const (
	guardedFile = "guarded"
	sumSuffix   = ".sum"
)

// compileCached compiles through the cache, and without it where that fails.
func compileCached(ctx context.Context, module run.Record, limits Limits, opts Options) (*compiled, error) {
	var entry string
	if opts.Cache != nil {
		if dir, err := opts.Cache.Entry("modules", fmt.Sprintf("%s-%d", module.Hash, guard.Version)); err == nil {
			entry = dir
		}
	}
	c := compileFromEntry(ctx, entry, limits)
	if c == nil {
		if opts.OnCompile != nil {
			opts.OnCompile()
		}
		guarded, err := guard.Rewrite(ctx, module.Body)
		if err != nil {
			return nil, err
		}
		if c = compileIntoEntry(ctx, entry, guarded, limits); c == nil {
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			return compile(ctx, guarded, limits, "")
		}
	}
	c.entry = entry
	return c, nil
}

// compileFromEntry returns nil unless the entry is whole.
func compileFromEntry(ctx context.Context, entry string, limits Limits) *compiled {
	if entry == "" || !dropDamaged(entry) {
		return nil
	}
	guarded, err := os.ReadFile(filepath.Join(entry, guardedFile))
	if err != nil {
		return nil
	}
	c, err := compile(ctx, guarded, limits, entry)
	if err != nil {
		return nil
	}
	// If wazero found no code for its version and this processor, it has compiled the traps.
	if c.resumable() && !c.hasCode() {
		c.close()
		return nil
	}
	return c
}

// compileIntoEntry returns nil if it fails. wazero writes to folders that no other
// process sees, so that whatever gets a checksum is known to be the module's code.
func compileIntoEntry(ctx context.Context, entry string, guarded []byte, limits Limits) *compiled {
	if entry == "" {
		return nil
	}
	scratch, err := os.MkdirTemp(entry, "partial-")
	if err != nil {
		return nil
	}
	defer os.RemoveAll(scratch)
	whole := filepath.Join(scratch, "whole")
	c, err := compile(ctx, guarded, limits, whole)
	if err != nil {
		return nil
	}
	if c.resumable() {
		guarded = hollowOut(ctx, guarded, limits, whole, filepath.Join(scratch, "hollow"))
	}
	for _, name := range nativeFiles(whole) {
		install(filepath.Join(whole, name), filepath.Join(entry, name))
	}
	if staged := filepath.Join(scratch, guardedFile); os.WriteFile(staged, guarded, 0o600) == nil {
		install(staged, filepath.Join(entry, guardedFile))
	}
	return c
}

// hollowOut renames the native code in a folder for the module's hollow form, and
// returns that form. If it cannot, it returns the module. It learns the name by
// having wazero compile the hollow form into a spare folder.
func hollowOut(ctx context.Context, guarded []byte, limits Limits, dir, spare string) []byte {
	hollow, err := guard.Hollow(guarded)
	if err != nil {
		return guarded
	}
	c, err := compile(ctx, hollow, limits, spare)
	if err != nil {
		return guarded
	}
	c.close()
	from, to, ok := renaming(nativeFiles(dir), nativeFiles(spare))
	if !ok || os.Rename(filepath.Join(dir, from), filepath.Join(dir, to)) != nil {
		return guarded
	}
	return hollow
}

// renaming picks the module's file from those of its two forms. Each must have just
// that and the code of the SDK's kernel, which could else be taken for the module's
// when another process is deleting the entry.
func renaming(whole, hollow []string) (from, to string, ok bool) {
	if len(whole) != 2 || len(hollow) != 2 {
		return "", "", false
	}
	for i, kernel := range whole {
		if j := slices.Index(hollow, kernel); j >= 0 {
			from, to = whole[1-i], hollow[1-j]
			return from, to, from != to
		}
	}
	return "", "", false
}

// install moves a file into an entry, after its checksum. It is best effort.
func install(from, to string) {
	sum, err := checksum(from)
	if err == nil && os.MkdirAll(filepath.Dir(to), 0o700) == nil && cache.WriteFile(to+sumSuffix, []byte(sum)) == nil {
		_ = os.Rename(from, to)
	}
}

// nativeFiles lists wazero's finished files, by their paths from its folder.
func nativeFiles(dir string) (names []string) {
	folders, _ := os.ReadDir(dir)
	for _, folder := range folders {
		if !strings.HasPrefix(folder.Name(), "wazero") {
			continue
		}
		files, _ := os.ReadDir(filepath.Join(dir, folder.Name()))
		for _, file := range files {
			// wazero's files are named by a hash alone. The rest are sums, or still being written.
			if !strings.ContainsAny(file.Name(), ".-") {
				names = append(names, filepath.Join(folder.Name(), file.Name()))
			}
		}
	}
	return names
}

// dropDamaged removes each file that does not match its checksum, and reports
// whether the entry was whole.
func dropDamaged(entry string) (whole bool) {
	native := nativeFiles(entry)
	whole = len(native) > 0
	for _, name := range append(native, guardedFile) {
		file := filepath.Join(entry, name)
		want, _ := os.ReadFile(file + sumSuffix)
		if got, err := checksum(file); err != nil || got != string(want) {
			_ = os.RemoveAll(file)
			whole = false
		}
	}
	return whole
}

// A file of native code has counts and offsets at both ends, by which wazero
// allocates and jumps, and which its own checksum leaves out. These bounds take in
// those of the largest module, and spare reading the rest twice.
const nativeHead, nativeTail = 2<<20 + 64<<10, 4 << 10

// checksum finds accidents only: whoever can write the cache can write a sum.
func checksum(file string) (string, error) {
	f, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return "", err
	}
	var checked io.Reader = f
	if size := info.Size(); filepath.Base(file) != guardedFile && size > nativeHead+nativeTail {
		checked = io.MultiReader(io.LimitReader(f, nativeHead), io.NewSectionReader(f, size-nativeTail, nativeTail))
	}
	sum := crc32.NewIEEE()
	_, err = io.Copy(sum, checked)
	return fmt.Sprintf("%d %08x\n", info.Size(), sum.Sum32()), err
}
