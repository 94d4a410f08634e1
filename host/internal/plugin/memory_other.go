//go:build !linux && !darwin

package plugin

// reserve returns nil, which leaves a guest's memory on Go's heap.
func reserve(uint64) []byte { return nil }

func unreserve([]byte) {}
