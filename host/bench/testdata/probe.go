package main

// The benchmarks add this file to the foundry command, for a profile or a soak.

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/pprof"
	"syscall"
)

var profilePrefix = os.Getenv("BENCH_PROFILE")

func init() {
	if profilePrefix != "" {
		if err := pprof.StartCPUProfile(profileFile("cpu")); err != nil {
			panic(err)
		}
	}
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGHUP)
	go func() {
		for range asked {
			runtime.GC()
			runtime.GC() // the first only moves what is in pools
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			fmt.Println(memory.HeapAlloc, runtime.NumGoroutine())
		}
	}()
}

func exitProfiled(status int) {
	if profilePrefix != "" {
		pprof.StopCPUProfile()
		if err := pprof.WriteHeapProfile(profileFile("heap")); err != nil {
			panic(err)
		}
	}
	os.Exit(status)
}

func profileFile(kind string) *os.File {
	file, err := os.Create(fmt.Sprintf("%s-%d.%s", profilePrefix, os.Getpid(), kind))
	if err != nil {
		panic(err)
	}
	return file
}
