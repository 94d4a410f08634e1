// Bench measures Foundry beside its peers, and prints the figures as Markdown. See
// docs/performance.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A measure prints its table and gives its verdicts.
type measure struct {
	name, title string
	take        func(context.Context, *lab, *report) error
}

var measures = []measure{
	{"start", "First answer", startup},
	{"runs", "Runs a second", throughput},
}

type options struct {
	dir, profile string
	only         []string
	noBuild      bool
	progress     io.Writer
	sizes
}

// sizes say how much each measure does.
type sizes struct {
	starts, rounds int
	// A round and the warm-up each last so long, and have at least leastRuns.
	round, warmUp time.Duration
	leastRuns     int
}

var (
	fullSizes  = sizes{starts: 11, rounds: 5, round: 3 * time.Second, warmUp: 6 * time.Second, leastRuns: 100}
	quickSizes = sizes{starts: 11, rounds: 3, round: 2 * time.Second, warmUp: time.Second, leastRuns: 50}
)

func main() {
	opts := options{progress: os.Stderr, sizes: fullSizes}
	flag.StringVar(&opts.dir, "dir", "bin/bench", "keep programs and journals in this `folder`, which must be on a real disk")
	flag.StringVar(&opts.profile, "profile", "", "write CPU and heap profiles of each foundry process to this `folder`")
	flag.BoolVar(&opts.noBuild, "no-build", false, "use the programs that were last built")
	flag.Func("only", "run only these `contenders`, with commas between", func(list string) error {
		opts.only = strings.Split(list, ",")
		return nil
	})
	quick := flag.Bool("quick", false, "do less of everything")
	build := flag.Bool("build", false, "build the programs, and measure nothing")
	flag.Parse()
	if *quick {
		opts.sizes = quickSizes
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := bench(ctx, opts, flag.Args(), *build, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func bench(ctx context.Context, opts options, names []string, buildOnly bool, out io.Writer) error {
	if runtime.GOOS != "linux" {
		return errors.New("the benchmarks read /proc, so they need Linux")
	}
	l, err := openLab(ctx, opts)
	if err != nil {
		return err
	}
	defer l.close()
	if buildOnly {
		var failures []error
		for _, e := range l.entrants(ctx) {
			failures = append(failures, e.err)
		}
		return errors.Join(failures...)
	}
	r := &report{out: out}
	var failures []error
	for _, m := range measures {
		if len(names) == 0 || slices.Contains(names, m.name) {
			r.heading(m.title)
			failures = append(failures, m.take(ctx, l, r))
		}
	}
	r.conclude()
	return errors.Join(failures...)
}
