// Command goguest is a plugin whose exports each do one kind of work and return
// a checksum of it.
package main

import (
	"crypto/sha256"
	"encoding/json"
	"hash/crc32"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

func main() {}

func next(x uint32) uint32 { return x*1664525 + 1013904223 }

type order struct {
	ID    int      `json:"id"`
	Name  string   `json:"name"`
	Tags  []string `json:"tags"`
	Total float64  `json:"total"`
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

//go:wasmexport json
func roundTrip(n uint32) uint32 {
	orders := make([]order, n)
	for i := range orders {
		orders[i] = order{i, "order " + strconv.Itoa(i), []string{"new", "paid"}, float64(i) / 8}
	}
	text, err := json.Marshal(orders)
	must(err)
	var back []order
	must(json.Unmarshal(text, &back))
	return crc32.ChecksumIEEE(text) + uint32(len(back))
}

//go:wasmexport sort
func sortNumbers(n uint32) uint32 {
	numbers, x := make([]uint32, n), n
	for i := range numbers {
		x = next(x)
		numbers[i] = x
	}
	slices.Sort(numbers)
	return numbers[n/2]
}

//go:wasmexport hash
func hash(n uint32) uint32 {
	sum := sha256.Sum256(make([]byte, n))
	return crc32.ChecksumIEEE(sum[:])
}

var address = regexp.MustCompile(`[a-z]+@[a-z]+\.(com|org)`)

//go:wasmexport regexp
func search(n uint32) uint32 {
	return uint32(len(address.FindAllString(strings.Repeat("write to ada@example.org today, ", int(n)), -1)))
}

//go:wasmexport fib
func fibonacci(n uint32) uint32 { return fib(n) }

func fib(n uint32) uint32 {
	if n < 2 {
		return n
	}
	return fib(n-1) + fib(n-2)
}

//go:wasmexport deep
func deep(n uint32) uint32 { return descend(n, map[uint32]uint32{}) }

func descend(n uint32, seen map[uint32]uint32) uint32 {
	if n == 0 {
		return 0
	}
	seen[n%64]++
	return next(descend(n-1, seen)) + seen[n%64]
}

// nested decodes arrays within arrays, which recurses through large functions.
//
//go:wasmexport nested
func nested(n uint32) (depth uint32) {
	var v any
	must(json.Unmarshal([]byte(strings.Repeat("[", int(n))+"0"+strings.Repeat("]", int(n))), &v))
	for list, ok := v.([]any); ok; list, ok = list[0].([]any) {
		depth++
	}
	return depth
}

// goroutines makes the runtime unwind the wasm stack at every switch.
//
//go:wasmexport goroutines
func goroutines(n uint32) (sum uint32) {
	results := make(chan uint32)
	for i := range n {
		go func() {
			defer func() { results <- recover().(uint32) }()
			panic(deep(i % 200))
		}()
	}
	for range n {
		sum += <-results
	}
	return sum
}
