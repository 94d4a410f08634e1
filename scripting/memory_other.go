//go:build !linux && !windows

package scripting

import (
	"fmt"
	"os"
	"runtime/metrics"
	"time"
)

// capMemory watches what the runtime has mapped, since macOS enforces no limit on it.
// A large allocation counts from when it is made, before its pages are touched.
func capMemory(bytes int64) error {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	used := func() int64 {
		metrics.Read(samples)
		return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
	}
	limit := used() + bytes
	go func() {
		for range time.Tick(10 * time.Millisecond) {
			if used() > limit {
				fmt.Fprintln(os.Stderr, outOfMemory)
				os.Exit(2)
			}
		}
	}()
	return nil
}
