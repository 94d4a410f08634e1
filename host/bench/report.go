package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// report prints Markdown as the measures go, and keeps their verdicts for the end.
type report struct {
	out      io.Writer
	verdicts [][]string
}

func (r *report) heading(text string) { fmt.Fprintf(r.out, "\n## %s\n", text) }

func (r *report) say(format string, args ...any) { fmt.Fprintf(r.out, "\n"+format+"\n", args...) }

func (r *report) table(columns ...string) {
	fmt.Fprintln(r.out)
	r.row(columns...)
	fmt.Fprintln(r.out, strings.Repeat("|---", len(columns))+"|")
}

func (r *report) row(cells ...string) { fmt.Fprintf(r.out, "| %s |\n", strings.Join(cells, " | ")) }

func (r *report) verdict(measure, target, measured string, met bool) {
	word := "**Missed**"
	if met {
		word = "Met"
	}
	r.verdicts = append(r.verdicts, []string{measure, target, measured, word})
}

func (r *report) unmeasured(measure, target string) {
	r.verdicts = append(r.verdicts, []string{measure, target, "", "Not measured"})
}

// lead judges whether a is so many times b. A zero is a figure that was not taken.
func (r *report) lead(measure string, factor float64, peer string, a, b float64) {
	target := fmt.Sprintf("%g times as fast as %s", factor, peer)
	if a == 0 || b == 0 {
		r.unmeasured(measure, target)
		return
	}
	r.verdict(measure, target, ratio(a, b), a >= factor*b)
}

func (r *report) conclude() {
	r.heading("Targets")
	r.table("Measure", "Target", "Measured", "Verdict")
	for _, cells := range r.verdicts {
		r.row(cells...)
	}
}

// sample is repeated readings of one thing.
type sample []float64

// percentile is by nearest rank, and zero for no readings.
func (s sample) percentile(p float64) float64 {
	if len(s) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(s))[max(0, int(math.Ceil(p*float64(len(s))/100))-1)]
}

func (s sample) median() float64 { return s.percentile(50) }

// spread gives the median, then the least and the greatest.
func (s sample) spread(unit string) string {
	return fmt.Sprintf("%s%s (%s to %s)", figure(s.median()), unit, figure(s.percentile(0)), figure(s.percentile(100)))
}

// figure gives two or three significant digits, and all those of a whole number.
func figure(x float64) string {
	switch size := math.Abs(x); {
	case size >= 100:
		return count(int(math.Round(x)))
	case size >= 10:
		return strconv.FormatFloat(x, 'f', 1, 64)
	default:
		return strconv.FormatFloat(x, 'f', 2, 64)
	}
}

func count(n int) string {
	if n > -1000 && n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), max(n, -n)%1000)
}

func ratio(a, b float64) string {
	if a == 0 || b == 0 {
		return ""
	}
	return figure(a/b) + "×"
}

func megabytes(bytes float64) string { return figure(bytes/1e6) + " MB" }

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
