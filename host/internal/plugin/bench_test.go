package plugin

import (
	"bytes"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"foundry/host/internal/testenv"
)

// BenchmarkStop reports how long after its deadline a runaway's call returns.
func BenchmarkStop(b *testing.B) {
	const deadline = 100 * time.Millisecond
	for _, r := range runaways {
		b.Run(r.name, func(b *testing.B) {
			u := open(b, r.guest.load(b, Limits{CallTimeout: deadline}), &Grants{})
			var late []float64
			for b.Loop() {
				u.host = newTestHost()
				start := time.Now()
				_, err := u.raw()
				late = append(late, (time.Since(start)-deadline).Seconds()*1000)
				wantError(b, err, "timed out")
			}
			slices.Sort(late)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(late[len(late)/2], "median-ms-late")
			b.ReportMetric(late[len(late)-1], "worst-ms-late")
		})
	}
}

// BenchmarkPeakMemory reports how far the process's resident memory rises while a
// guest takes all that it can under the default limits.
func BenchmarkPeakMemory(b *testing.B) {
	wasmGuest := func(g watGuest) func(*testing.B) *Module {
		return func(b *testing.B) *Module { return g.load(b, Limits{}) }
	}
	for _, c := range []struct {
		name string
		load func(*testing.B) *Module
	}{
		{"memory", wasmGuest(watGuest{call: fillMemory + "unreachable"})},
		{"blocks", wasmGuest(watGuest{call: forever(`(call $store_u8 ` + block(4096) + ` (i32.const 1))`)})},
		{"stack", wasmGuest(endlessRecursion)},
		{"table", wasmGuest(watGuest{fields: `(table 1 funcref)`, call: `(loop $more (br_if $more (i32.ge_s (table.grow 0 (ref.null func) (i32.const 1000)) (i32.const 0)))) unreachable`})},
		{"go", func(b *testing.B) *Module {
			return load(b, testenv.GoPlugin(b, "./testdata/probe"), Options{Cache: probeOptions(b).Cache})
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			u := open(b, c.load(b), &Grants{})
			var peak float64
			for b.Loop() {
				debug.FreeOSMemory()
				before := resetPeak(b)
				if _, err := u.call("hoard", input{}); err == nil {
					b.Fatal("the guest met no limit")
				}
				peak = max(peak, peakMiB(b)-before)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(peak, "peak-MiB")
		})
	}
}

func resetPeak(b *testing.B) float64 {
	if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
		b.Skip("this needs Linux's peak resident size:", err)
	}
	return peakMiB(b)
}

func peakMiB(b *testing.B) float64 { return procKiB(b, "status", "VmHWM") / 1024 }

func procKiB(b *testing.B, file, field string) float64 {
	kib, err := strconv.ParseFloat(string(regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(readFile(b, "/proc/self/"+file))[1]), 64)
	if err != nil {
		b.Fatal(err)
	}
	return kib
}

// BenchmarkCall echoes 1 KB through a Go guest, with the call recorded.
func BenchmarkCall(b *testing.B) {
	in := input{Text: strings.Repeat("x", 1024)}
	for _, name := range []string{"fresh", "no-snapshot", "warm"} {
		b.Run(name, func(b *testing.B) {
			m := loadProbe(b)
			m.Manifest.Snapshot = new(name != "no-snapshot")
			u := open(b, m, &Grants{})
			u.must("echo", in)
			for b.Loop() {
				if u.host.calls = nil; name != "warm" {
					u.session.Close()
				}
				u.must("echo", in)
			}
		})
	}
}

// BenchmarkLive reports what each of many instances holds after ten calls.
func BenchmarkLive(b *testing.B) {
	const instances = 5000
	m, in := loadProbe(b), input{Text: strings.Repeat("x", 1024)}
	if runtime.GOOS != "linux" {
		b.Skip("this reads Linux's /proc")
	}
	held := func() (kib, mappings float64) {
		debug.FreeOSMemory()
		return procKiB(b, "smaps_rollup", "Pss") + procKiB(b, "status", "VmPTE"), countMappings(b)
	}
	for b.Loop() {
		kib, mappings := held()
		var sessions []*Session
		for range instances {
			u := &user{b, m.Open(&Grants{}), newTestHost()}
			for range 10 {
				u.must("echo", in)
			}
			sessions = append(sessions, u.session)
		}
		kibAfter, mappingsAfter := held()
		b.ReportMetric(0, "ns/op")
		b.ReportMetric((kibAfter-kib)/instances, "KiB/instance")
		b.ReportMetric((mappingsAfter-mappings)/instances, "mappings/instance")
		for _, s := range sessions {
			s.Close()
		}
	}
}

// BenchmarkReload reports what each round of loading, running and closing leaves behind.
func BenchmarkReload(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Skip("this reads Linux's /proc")
	}
	module, opts := loadProbe(b).Record.Body, probeOptions(b)
	round := func() {
		m, err := Load(b.Context(), module, opts)
		if err != nil {
			b.Fatal(err)
		}
		defer m.Close()
		for range 20 {
			u := &user{b, m.Open(&Grants{}), newTestHost()}
			u.must("echo", input{})
			u.session.Close()
		}
	}
	held := func() (kib, mappings, descriptors float64) {
		for range 5 { // wazero frees native code in finalizers.
			debug.FreeOSMemory()
		}
		open, _ := os.ReadDir("/proc/self/fd")
		return procKiB(b, "smaps_rollup", "Pss"), countMappings(b), float64(len(open))
	}
	round()
	kib, mappings, descriptors := held()
	for b.Loop() {
		round()
	}
	kibAfter, mappingsAfter, descriptorsAfter := held()
	b.ReportMetric((kibAfter-kib)/float64(b.N), "KiB/op")
	b.ReportMetric((mappingsAfter-mappings)/float64(b.N), "mappings/op")
	b.ReportMetric((descriptorsAfter-descriptors)/float64(b.N), "descriptors/op")
}

func countMappings(b *testing.B) float64 {
	return float64(bytes.Count(readFile(b, "/proc/self/maps"), []byte("\n")))
}

func BenchmarkLoad(b *testing.B) {
	module := testenv.GoPlugin(b, "./testdata/probe")
	loadProbe(b)
	for name, opts := range map[string]Options{"cold": {}, "cached": probeOptions(b)} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				m, err := Load(b.Context(), module, opts)
				if err != nil {
					b.Fatal(err)
				}
				// The first call takes in the snapshot.
				u := &user{b, m.Open(&Grants{}), newTestHost()}
				u.must("echo", input{})
				u.session.Close()
				m.Close()
			}
		})
	}
}
