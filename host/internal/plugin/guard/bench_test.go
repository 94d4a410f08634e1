package guard

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tetratelabs/wazero"

	"foundry/host/internal/testenv"
)

type workload struct {
	export string
	size   uint64
}

var realGuests = []struct {
	name      string
	build     func(testing.TB) []byte
	workloads []workload
}{
	{"go", goGuest, []workload{{"json", 300}, {"sort", 20_000}, {"hash", 300_000}, {"regexp", 500}, {"fib", 26}}},
	{"c", cGuest, []workload{{"sort", 5_000}, {"sieve", 500_000}, {"matrix", 120}, {"format", 4_000}, {"fib", 28}}},
}

func goGuest(t testing.TB) []byte { return testenv.GoPlugin(t, "./testdata/goguest") }
func cGuest(t testing.TB) []byte  { return testenv.C(t, "testdata/guest.c") }

// BenchmarkOverhead runs each workload unguarded, guarded and under wazero's own
// time-out. The three take turns, and the best time of each counts, so that the
// ratios hold on a busy machine.
func BenchmarkOverhead(b *testing.B) {
	for _, lang := range realGuests {
		b.Run(lang.name, func(b *testing.B) {
			module := lang.build(b)
			guests := [...]*guest{
				original(b, wazero.NewRuntimeConfig(), module),
				guarded(b, module),
				original(b, wazero.NewRuntimeConfig().WithCloseOnContextDone(true), module),
			}
			for _, w := range lang.workloads {
				b.Run(w.export, func(b *testing.B) {
					best := [...]time.Duration{time.Hour, time.Hour, time.Hour}
					guests[1].yields = 0
					for b.Loop() {
						for i, g := range guests {
							start := time.Now()
							must(g.call(w.export, w.size))(b)
							best[i] = min(best[i], time.Since(start))
						}
					}
					b.ReportMetric(float64(best[0]), "ns/op")
					b.ReportMetric(float64(best[1])/float64(best[0]), "x-guarded")
					b.ReportMetric(float64(best[2])/float64(best[0]), "x-stock")
					b.ReportMetric(float64(best[1])*float64(b.N)/float64(guests[1].yields), "ns/yield")
				})
			}
		})
	}
}

// BenchmarkYieldGap times how long hostile guests run between yields,
// which is how late they can stop.
func BenchmarkYieldGap(b *testing.B) {
	// Each load depends on the last, and lands far from it in 256 MiB.
	const miss = `i32.load local.get $x i32.add i32.const 1664525 i32.mul i32.const 1013904223 i32.add
		local.tee $x i32.const 4 i32.shr_u i32.const 0x0ffffffc i32.and `
	for name, code := range map[string]string{
		"spin":   "",
		"misses": "local.get $x i32.const 4 i32.shr_u i32.const 0x0ffffffc i32.and " + strings.Repeat(miss, 50) + "drop",
		"fill":   "(memory.fill (i32.const 0) (i32.const 0) (i32.const 0x10000000))",
	} {
		b.Run(name, func(b *testing.B) {
			g := guarded(b, testenv.WAT(b, `(module (memory 4096)
				(func $touch (memory.fill (i32.const 0) (i32.const 0) (i32.const 0x10000000))) (start $touch)
				(func (export "run") (local $x i32) (loop `+code+` br 0)))`))
			g.stopAt = b.N + 1
			b.ResetTimer()
			if _, err := g.call("run"); !errors.Is(err, errStopped) {
				b.Fatal(err)
			}
		})
	}
}

func BenchmarkRewrite(b *testing.B) {
	module := goGuest(b)
	b.SetBytes(int64(len(module)))
	b.ReportAllocs()
	for b.Loop() {
		rewrite(b, module)
	}
}

func BenchmarkInspect(b *testing.B) {
	module := goGuest(b)
	for b.Loop() {
		must(Inspect(module))(b)
	}
}
