package plugin

import "github.com/tetratelabs/wazero/experimental"

// memories are an instance's linear memories. Each is reserved whole where the
// system allows. On Go's heap a memory is copied as it grows, which cannot be
// interrupted, takes several times its size, and is given back only long after the
// instance has gone.
type memories struct {
	// from is what the guest's memory begins as, or nil for zeros.
	from *image
	// err is why it could not, which wazero gives an allocator no way to say.
	err error
	// The SDK's unused kernel has its memory made first, and nothing else tells the two apart.
	kernel, own *memory
}

func (m *memories) Allocate(initial, limit uint64) experimental.LinearMemory {
	if m.kernel == nil {
		m.kernel = &memory{mapping: reserve(initial)}
		return m.kernel
	}
	m.own = &memory{mapping: reserve(limit)}
	if m.from != nil {
		m.err = m.from.fill(m.own)
	}
	return m.own
}

// guest returns the guest's memory, in place.
func (m *memories) guest() []byte {
	if m.own == nil {
		return nil
	}
	return m.own.bytes
}

// release must not be called while the guest runs.
func (m *memories) release() {
	for _, mem := range []*memory{m.kernel, m.own} {
		if mem != nil && mem.mapping != nil {
			unreserve(mem.mapping)
		}
	}
	m.kernel, m.own = nil, nil
}

type memory struct {
	mapping []byte
	heap    []byte // used when there is no mapping
	bytes   []byte // as much of either as the guest has
}

func (m *memory) Reallocate(size uint64) []byte {
	room := m.mapping
	if room == nil {
		m.heap = append(m.heap, make([]byte, size-min(size, uint64(len(m.heap))))...)
		room = m.heap
	}
	if size > uint64(len(room)) {
		return nil
	}
	m.bytes = room[:size:size]
	return m.bytes
}

// Free leaves the work to release, since wazero skips it when instantiation fails.
func (*memory) Free() {}
