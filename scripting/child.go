package scripting

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strconv"
)

// childArgument, as the first of two arguments, makes any program that imports this
// package serve scripts instead of running its main. The second is the memory cap.
const childArgument = "--foundry-script-child"

// outOfMemory is how the Go runtime says so on standard error.
const outOfMemory = "out of memory"

func init() {
	if len(os.Args) != 3 || os.Args[1] != childArgument {
		return
	}
	fmt.Fprintln(os.Stderr, serve(os.Args[2]))
	os.Exit(1)
}

// serve runs scripts until the parent goes. It returns only if it cannot begin.
func serve(memory string) error {
	memoryBytes, err := strconv.ParseInt(memory, 10, 64)
	if err != nil {
		return err
	}
	signal.Ignore(os.Interrupt) // a terminal sends it to the parent too, which decides
	runtime.GOMAXPROCS(2)
	debug.SetTraceback("none")
	debug.SetMaxStack(int(min(memoryBytes/4, 64<<20)))
	debug.SetMemoryLimit(memoryBytes / 4 * 3)

	orders := make(chan order)
	go func() {
		// The pipe closes however the parent ends, also by SIGKILL.
		readLines(os.Stdin, orders, nil)
		os.Exit(0)
	}()
	if err := capMemory(memoryBytes); err != nil {
		return fmt.Errorf("its memory could not be capped: %w", err)
	}
	m, err := newMachine(orders, newEncoder(os.Stdout))
	if err != nil {
		return err
	}
	for {
		m.send(m.run(<-orders))
	}
}
