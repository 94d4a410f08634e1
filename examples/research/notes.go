package main

import (
	"context"
	"slices"
	"strings"

	"foundry/sdk"
)

type note struct {
	ID   string `json:"id"`
	Text string `json:"text"`
}

// notes are those of a made-up bakery, which has tried delivering by cargo bike.
var notes = []note{
	{"N1", "In the spring trial, a cargo bike delivery cost 1.10 and a van delivery 2.90."},
	{"N2", "Inside the old town the bike took 14 minutes a round less than the van, which has to park."},
	{"N3", "The bike carries 80 kg. The two hotel orders weigh 130 kg each morning."},
	{"N4", "Ice kept the bike off the road on 11 days last winter. The van ran on all of them."},
	{"N5", "The van's lease ends in March, and a new one would cost a fifth more."},
	{"N6", "Cakes arrived damaged in 6 of 90 bike deliveries, and in 1 of 110 by van."},
}

type searchInput struct {
	Words string `json:"words" jsonschema:"words, of which a note must have at least one"`
}

var searchTool = sdk.NewTool("search_notes", "Search the notes.", search, sdk.ReadOnly())

func search(_ context.Context, in searchInput) ([]note, error) {
	words, found := strings.Fields(strings.ToLower(in.Words)), []note{}
	for _, n := range notes {
		if slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(n.Text), word) }) {
			found = append(found, n)
		}
	}
	return found, nil
}
