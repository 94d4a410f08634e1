// Package suggest finds what a mistyped name was meant to be.
package suggest

import (
	"fmt"
	"slices"
	"strings"
)

// maxListed bounds the names that one message lists.
const maxListed = 30

// Nearest returns the valid name with the fewest edits from name, and whether it
// is close enough to be a slip.
func Nearest(name string, valid []string) (nearest string, likely bool) {
	name = strings.ToLower(name[:min(len(name), 128)])
	best := -1
	for _, candidate := range valid {
		lower := strings.ToLower(candidate)
		d := distance(name, lower)
		if len(name) >= 3 && (strings.HasPrefix(lower, name) || strings.HasPrefix(name, lower)) {
			d = min(d, 2)
		}
		if best < 0 || d < best {
			best, nearest = d, candidate
		}
	}
	return nearest, best >= 0 && best <= max(2, len(name)/3)
}

// Hint finishes a sentence about an unknown name: it offers the near miss, or
// lists the valid names.
func Hint(name string, valid []string) string {
	if nearest, likely := Nearest(name, valid); likely {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	if len(valid) == 0 {
		return "there are none"
	}
	listed := slices.Sorted(slices.Values(valid))
	if len(listed) > maxListed {
		listed = append(listed[:maxListed], "...")
	}
	return "choose from " + strings.Join(listed, ", ")
}

// distance counts insertions, deletions, substitutions and swaps of neighbours.
func distance(a, b string) int {
	var twoBack []int
	previous := make([]int, len(b)+1)
	for j := range previous {
		previous[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row := make([]int, len(b)+1)
		row[0] = i
		for j := 1; j <= len(b); j++ {
			cost := 1
			if a[i-1] == b[j-1] {
				cost = 0
			}
			row[j] = min(previous[j]+1, row[j-1]+1, previous[j-1]+cost)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], twoBack[j-2]+1)
			}
		}
		twoBack, previous = previous, row
	}
	return previous[len(b)]
}
