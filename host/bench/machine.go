package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// describe prints the hardware and the toolchains. It refuses a folder in memory, where
// a sync costs nothing.
func (l *lab) describe(ctx context.Context, r *report) error {
	kind, err := fileSystem(l.dir)
	if err != nil {
		return err
	}
	if kind == "tmpfs" || kind == "ramfs" {
		return fmt.Errorf("%s is in memory, which would flatter the journal; give -dir a folder on a disk", l.dir)
	}
	sync, err := syncTime(filepath.Join(l.scratch, "sync"))
	if err != nil {
		return err
	}
	// What cannot be found out is left blank.
	processor, _ := field("/proc/cpuinfo", "model name")
	memory, _ := kibField("/proc/meminfo", "MemTotal")
	node, _ := l.command(ctx, l.scratch, "node", "--version").Output()
	r.table("Processor", "Memory", "Disk", "Toolchains")
	r.row(fmt.Sprintf("%d cores of %s", runtime.NumCPU(), cmp.Or(processor, runtime.GOARCH)), fmt.Sprintf("%.0f GiB", memory/(1<<30)),
		fmt.Sprintf("%s; %s ms to append 4 KiB and sync", kind, figure(sync)), fmt.Sprintf("%s, Node %s", runtime.Version(), bytes.TrimSpace(node)))
	return nil
}

// fileSystem returns the type of the mount that holds a folder.
func fileSystem(dir string) (string, error) {
	dir, err1 := filepath.EvalSymlinks(dir)
	mounts, err2 := os.ReadFile("/proc/self/mounts")
	var nearest, kind string
	for line := range strings.Lines(string(mounts)) {
		fields := strings.Fields(line)
		if at := strings.TrimSuffix(fields[1], "/") + "/"; strings.HasPrefix(dir+"/", at) && len(at) >= len(nearest) {
			nearest, kind = at, fields[2]
		}
	}
	return kind, errors.Join(err1, err2)
}

// syncTime returns the median milliseconds of a small durable write.
func syncTime(path string) (float64, error) {
	file, err := os.Create(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	var took sample
	for range 21 {
		began := time.Now()
		_, err := file.Write(make([]byte, 4096))
		if err := errors.Join(err, file.Sync()); err != nil {
			return 0, err
		}
		took = append(took, milliseconds(time.Since(began)))
	}
	return took.median(), nil
}
