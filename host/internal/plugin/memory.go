package plugin

import "github.com/tetratelabs/wazero/experimental"

// memories are an instance's linear memories: the guest's, and that of the SDK's
// unused kernel. Each is reserved whole where the system allows. On Go's heap a
// memory is copied as it grows, which cannot be interrupted, takes several times
// its size, and is given back only long after the instance has gone.
type memories struct{ all []*memory }

func (m *memories) Allocate(_, limit uint64) experimental.LinearMemory {
	mem := &memory{mapping: reserve(limit)}
	m.all = append(m.all, mem)
	return mem
}

// guest returns the guest's memory, which is made after the kernel's.
func (m *memories) guest() []byte {
	if len(m.all) < 2 {
		return nil
	}
	if mem := m.all[1]; mem.mapping != nil {
		return mem.mapping[:mem.size]
	}
	return m.all[1].heap
}

// release must not be called while the guest runs.
func (m *memories) release() {
	for _, mem := range m.all {
		if mem.mapping != nil {
			unreserve(mem.mapping)
		}
	}
	m.all = nil
}

type memory struct {
	mapping []byte
	heap    []byte // used when there is no mapping
	size    uint64
}

func (m *memory) Reallocate(size uint64) []byte {
	if m.size = size; m.mapping != nil {
		return m.mapping[:size:size]
	}
	m.heap = append(m.heap, make([]byte, size-uint64(len(m.heap)))...)
	return m.heap
}

// Free leaves the work to release, since wazero skips it when instantiation fails.
func (*memory) Free() {}
