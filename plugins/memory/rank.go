package main

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// maxQueryWords bounds the work for a long message.
const maxQueryWords = 200

// rank orders notes by how well they match the query, and then newest first. It
// also returns how many match at all. A word counts for less the more notes have
// it, so that no language needs a list of its common words.
func rank(notes []note, query string) (ranked []note, matching int) {
	indexes := make([][]string, len(notes))
	for i, n := range notes {
		indexes[i] = slices.Sorted(slices.Values(words(n.Text)))
	}
	terms := words(query)
	terms = slices.Compact(slices.Sorted(slices.Values(terms[:min(len(terms), maxQueryWords)])))

	scores := map[int]float64{}
	for _, term := range terms {
		var ids []int
		for i, index := range indexes {
			if has(index, term) {
				ids = append(ids, notes[i].ID)
			}
		}
		for _, id := range ids {
			scores[id] += 1 / float64(len(ids))
		}
	}
	return slices.SortedFunc(slices.Values(notes), func(a, b note) int {
		return cmp.Or(cmp.Compare(scores[b.ID], scores[a.ID]), cmp.Compare(b.ID, a.ID))
	}), len(scores)
}

// has looks for a term among sorted words. Unless the term is short, it may be
// the start of a word, or its plural.
func has(index []string, term string) bool {
	if len(term) > 3 {
		term = strings.TrimSuffix(term, "s")
	}
	i, exact := slices.BinarySearch(index, term)
	return exact || len(term) >= 3 && i < len(index) && strings.HasPrefix(index[i], term)
}

// words splits text into lower-case words. In scripts that are written without
// spaces, each character is one.
func words(text string) (list []string) {
	separates := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) && !unicode.IsMark(r) }
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), separates) {
		start := 0
		for i, r := range word {
			if r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai) {
				list = append(list, word[start:i], string(r))
				start = i + len(string(r))
			}
		}
		list = append(list, word[start:])
	}
	return slices.DeleteFunc(list, func(word string) bool { return word == "" })
}
