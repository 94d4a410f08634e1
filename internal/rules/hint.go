package rules

import (
	"fmt"
	"strings"
)

const maxListed = 30

// hint finishes a sentence about an unknown name with the nearest one, and the others.
func hint(name string, valid []string) string {
	if len(valid) == 0 {
		return "there are none"
	}
	name = strings.ToLower(name[:min(len(name), 128)])
	nearest, best := "", -1
	for _, candidate := range valid {
		lower := strings.ToLower(candidate)
		d := distance(name, lower)
		if len(name) >= 3 && (strings.Contains(lower, name) || len(lower) >= 3 && strings.Contains(name, lower)) {
			d = min(d, 2)
		}
		if best < 0 || d < best {
			nearest, best = candidate, d
		}
	}
	return fmt.Sprintf("the nearest is %q", nearest) + when(len(valid) > 1, ", of "+listOf(valid))
}

func listOf(names []string) string {
	if len(names) > maxListed {
		return strings.Join(names[:maxListed], ", ") + ", ..."
	}
	return strings.Join(names, ", ")
}

// distance counts insertions, deletions and substitutions.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
