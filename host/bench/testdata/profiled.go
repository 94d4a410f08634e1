package main

import (
	"fmt"
	"os"
	"runtime/pprof"
)

// The benchmarks' -profile adds this file to the foundry command.

var profilePrefix = os.Getenv("BENCH_PROFILE")

func init() {
	if profilePrefix != "" {
		if err := pprof.StartCPUProfile(profileFile("cpu")); err != nil {
			panic(err)
		}
	}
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
