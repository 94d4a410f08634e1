package guard

import "strconv"

// The exports of a module that can be resumed: one whose instances have no state
// but their memory and their mutable globals. Only libraries built by Go are made
// so, since others start in less time than restoring would take.
const (
	// ResumeExport, () -> (), does nothing. A host that restores an instance's
	// state calls it in place of InitExport. No data is in the memory before that.
	ResumeExport = "foundry:resume"
	// GlobalPrefix begins the name of each mutable global, the guard's own included.
	GlobalPrefix = "foundry:global:"
	// DrewExport is one of those globals. It holds the last [Draw] that the guest made, or 0.
	DrewExport = GlobalPrefix + "drew"
)

// maxImageBytes bounds the data of a module that can be resumed, gaps included.
const maxImageBytes = 64 << 20

// A segment is data that is copied to a fixed address as an instance is made.
type segment struct {
	address int64
	bytes   []byte
}

// resumable is what the guard adds to a module that can be resumed.
type resumable struct {
	// image is all the data as one segment, which InitExport copies into place.
	// Go writes tens of thousands, and wazero keeps a slice of each in every instance.
	image segment
	// draws are the functions that set DrewExport, by their place among the bodies.
	draws map[int]Draw
}

// findResumable returns nil for a module that cannot be resumed.
func (m *module) findResumable() *resumable {
	if m.hiddenState || len(m.initializers) == 0 || len(m.segments) == 0 || m.imported[kindGlobal]+m.imported[kindMemory] > 0 {
		return nil
	}
	start, end := m.segments[0].address, int64(0)
	for _, s := range m.segments {
		start, end = min(start, s.address), max(end, s.address+int64(len(s.bytes)))
	}
	if start < 0 || end > int64(m.MemoryPages)<<16 || end-start > maxImageBytes {
		return nil
	}
	image := make([]byte, end-start)
	for _, s := range m.segments {
		copy(image[s.address-start:], s.bytes)
	}
	draws := findDraws(image, len(m.bodies))
	if draws == nil {
		return nil
	}
	return &resumable{segment{start, image}, draws}
}

func (m *module) drewGlobal() uint32 {
	return m.fuelGlobal() + addedCounters + uint32(len(m.referenced))
}

// markDraw begins the code of a body, if it is one that draws.
func (m *module) markDraw(out buffer, body int) buffer {
	if m.resumable == nil || m.resumable.draws[body] == 0 {
		return out
	}
	return out.i32(int64(m.resumable.draws[body])).op(opGlobalSet, m.drewGlobal())
}

func (r *resumable) dataSections() (count, data buffer) {
	const passive = 1
	return buffer{1}, buffer{1, passive}.sized(r.image.bytes)
}

// copyImage does what instantiating the original would.
func (r *resumable) copyImage(out buffer) buffer {
	return out.i32(int64(int32(r.image.address))).i32(0).i32(int64(len(r.image.bytes))).raw(prefixMisc, opMemoryInit&0xff, 0, 0)
}

func (m *module) exportState(exports *vector) {
	exports.add(buffer{}.name(ResumeExport).op(kindFunc, m.resumeFunc()))
	exports.add(buffer{}.name(DrewExport).op(kindGlobal, m.drewGlobal()))
	for _, global := range append([]uint32{m.fuelGlobal(), m.stackGlobal()}, m.variables...) {
		exports.add(buffer{}.name(GlobalPrefix+strconv.Itoa(int(global))).op(kindGlobal, global))
	}
}
