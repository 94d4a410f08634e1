// Bench measures Foundry beside its peers, and prints the figures as Markdown. See
// docs/performance.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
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
	// needs are the programs without which it has nothing to show.
	needs []string
	// limit ends one that hangs.
	limit time.Duration
}

var serving = []string{"foundry", "adder.wasm"}

var measures = []measure{
	{"start", "First answer", startup, nil, 3 * time.Minute},
	{"runs", "Runs a second", throughput, nil, 6 * time.Minute},
	{"instance", "A fresh instance", freshInstance, []string{"plain.wasm", "echo.wasm"}, 2 * time.Minute},
	{"live", "Live runs", liveRuns, serving, 2 * time.Minute},
	{"reload", "Save to reloaded", reload, []string{"foundry"}, 3 * time.Minute},
	{"events", "Events to websockets", fanOut, serving, time.Minute},
	{"growth", "Growth", growth, serving, 5 * time.Minute},
	{"waiting", "Waiting runs", waitingRuns, serving, 10 * time.Minute},
	{"soak", "Soak", soak, []string{"foundry-probed", "adder.wasm"}, 2 * time.Minute},
}

type options struct {
	dir, profile       string
	only               []string
	buildOnly, noBuild bool
	soak               time.Duration
	progress           io.Writer
	sizes
}

// sizes say how much each measure does.
type sizes struct {
	starts, rounds int
	// A round of load and its warm-up each last so long, and have at least leastRuns.
	round, warmUp time.Duration
	leastRuns     int
	// rest is the quiet before a reading of memory.
	rest time.Duration
	// instances are made in a round.
	instances int
	// turns and stored are the lesser sizes of growth.
	turns, stored            int
	live, waiting, pacedRuns int
}

var (
	fullSizes = sizes{
		starts: 9, rounds: 5, round: 2 * time.Second, warmUp: 6 * time.Second, leastRuns: 100, rest: 2 * time.Second,
		instances: 100, turns: 20, stored: 1000, live: 5000, waiting: 100_000, pacedRuns: 200,
	}
	quickSizes = sizes{
		starts: 5, rounds: 3, round: 2 * time.Second, warmUp: time.Second, leastRuns: 50, rest: time.Second,
		instances: 50, turns: 10, stored: 100, live: 500, waiting: 5000, pacedRuns: 100,
	}
)

func main() {
	opts := options{progress: os.Stderr, sizes: fullSizes}
	flag.StringVar(&opts.dir, "dir", "bin/bench", "keep programs and journals in this `folder`, which must be on a disk")
	flag.StringVar(&opts.profile, "profile", "", "write CPU and heap profiles of each foundry process to this `folder`")
	flag.BoolVar(&opts.buildOnly, "build", false, "build the programs, and measure nothing")
	flag.BoolVar(&opts.noBuild, "no-build", false, "use the programs that were last built")
	flag.DurationVar(&opts.soak, "soak", 10*time.Minute, "the `length` of the soak")
	only := flag.String("only", "", "run only these `contenders`, with commas between: "+strings.Join(contenderNames(), ", "))
	quick := flag.Bool("quick", false, "do less of everything")
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "Usage: bench [flags] [measure...]\n\nThe measures are %s.\nBy default it takes all but the soak.\n\n", strings.Join(measureNames(), ", "))
		flag.PrintDefaults()
	}
	flag.Parse()
	if *only != "" {
		opts.only = strings.Split(*only, ",")
	}
	if *quick {
		opts.sizes = quickSizes
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := bench(ctx, opts, flag.Args(), os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// bench takes the named measures. One that fails stops no other, and a missed target is no error.
func bench(ctx context.Context, opts options, names []string, out io.Writer) error {
	if runtime.GOOS != "linux" {
		return errors.New("the benchmarks read /proc, so they need Linux")
	}
	if err := errors.Join(checkNames("measure", names, measureNames()), checkNames("contender", opts.only, contenderNames())); err != nil {
		return err
	}
	chosen := slices.DeleteFunc(slices.Clone(measures), func(m measure) bool {
		return !slices.Contains(names, m.name) && (len(names) > 0 || m.name == "soak")
	})
	l, err := openLab(ctx, opts)
	if err != nil {
		return err
	}
	defer l.close()
	// All is built first, so that no build counts against a measure's limit.
	if err := l.prepare(ctx, chosen); opts.buildOnly {
		return err
	}
	r := &report{out: out}
	if err := l.describe(ctx, r); err != nil {
		return err
	}
	var failed []string
	for _, m := range chosen {
		if ctx.Err() != nil {
			break
		}
		if !l.take(ctx, m, r) {
			failed = append(failed, m.name)
		}
	}
	r.conclude()
	if len(failed) > 0 {
		return fmt.Errorf("these measures failed: %s", strings.Join(failed, ", "))
	}
	return ctx.Err()
}

func (l *lab) prepare(ctx context.Context, chosen []measure) error {
	for _, m := range chosen {
		_ = l.need(ctx, m.needs...) // each outcome is kept in l.built
		switch {
		case m.needs == nil:
			l.entrants(ctx)
		case m.name == "instance" && l.wanted("extism"):
			_ = l.need(ctx, "extism")
		}
	}
	return errors.Join(slices.Collect(maps.Values(l.built))...)
}

func (l *lab) take(ctx context.Context, m measure, r *report) (ok bool) {
	limit := m.limit
	if m.name == "soak" {
		limit += l.soak
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it took more than %s", limit))
	defer cancel()
	r.heading(m.title)
	began, verdicts := time.Now(), len(r.verdicts)
	err := l.need(ctx, m.needs...)
	if err == nil {
		err = m.take(ctx, l, r)
	}
	if err != nil {
		if cause := context.Cause(ctx); !errors.Is(err, cause) {
			err = errors.Join(cause, err)
		}
		r.say("This failed:\n\n```\n%s\n```", err)
		if len(r.verdicts) == verdicts {
			r.unmeasured(m.title, "")
		}
	}
	l.log("%s took %s", m.name, time.Since(began).Round(time.Second))
	return err == nil
}

func measureNames() (names []string) {
	for _, m := range measures {
		names = append(names, m.name)
	}
	return names
}

func contenderNames() (names []string) {
	for _, c := range contenders {
		names = append(names, c.name)
	}
	return append(names, "extism")
}

func checkNames(kind string, given, known []string) error {
	for _, name := range given {
		if !slices.Contains(known, name) {
			return fmt.Errorf("there is no %s %q; choose from %s, and put flags before measures", kind, name, strings.Join(known, ", "))
		}
	}
	return nil
}
