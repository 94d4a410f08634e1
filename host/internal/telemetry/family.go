package telemetry

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

const (
	// maxNames bounds the agents, models or tools that one metric tells apart. The rest are otherName.
	maxNames  = 100
	otherName = "(other)"
)

// buckets are the bounds of every histogram, in seconds.
var buckets = []float64{0.01, 0.05, 0.25, 1, 2.5, 5, 10, 30, 60, 300, 1800}

// family is one metric in Prometheus's text format. Only its first label may take a name
// from outside: any other has the host's own words.
type family struct {
	name, kind, help string
	labels           []string
	names            map[string]bool
	// series are keyed by their labels as they are written.
	series map[string]*series
}

type series struct {
	sum   float64
	count int64
	// within counts, for each bucket, the observations that are no greater.
	within []int64
}

func newFamily(name, kind, help string, labels ...string) *family {
	return &family{name: "foundry_" + name, kind: kind, help: help, labels: labels, names: map[string]bool{}, series: map[string]*series{}}
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// add adds to a counter or a gauge, or makes an observation.
func (f *family) add(amount float64, values ...string) {
	pairs := make([]string, len(values))
	for i, value := range values {
		value = fmt.Sprintf("%.128s", strings.ToValidUTF8(value, ""))
		if i == 0 && !f.names[value] && len(f.names) == maxNames {
			value = otherName
		} else if i == 0 {
			f.names[value] = true
		}
		pairs[i] = f.labels[i] + `="` + labelEscapes.Replace(value) + `"`
	}
	key := strings.Join(pairs, ",")
	s := f.series[key]
	if s == nil {
		s = &series{within: make([]int64, len(buckets))}
		f.series[key] = s
	}
	s.sum, s.count = s.sum+amount, s.count+1
	for i, bound := range buckets {
		if amount <= bound {
			s.within[i]++
		}
	}
}

func (f *family) write(out *bytes.Buffer) {
	fmt.Fprintf(out, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", f.name, f.help, f.kind)
	sample := func(suffix, labels string, value float64) {
		if labels != "" {
			labels = "{" + labels + "}"
		}
		fmt.Fprintf(out, "%s%s%s %s\n", f.name, suffix, labels, strconv.FormatFloat(value, 'f', -1, 64))
	}
	for _, labels := range slices.Sorted(maps.Keys(f.series)) {
		s := f.series[labels]
		if f.kind != "histogram" {
			sample("", labels, s.sum)
			continue
		}
		for i, bound := range buckets {
			sample("_bucket", fmt.Sprintf(`%s,le="%g"`, labels, bound), float64(s.within[i]))
		}
		sample("_bucket", labels+`,le="+Inf"`, float64(s.count))
		sample("_sum", labels, s.sum)
		sample("_count", labels, float64(s.count))
	}
}
