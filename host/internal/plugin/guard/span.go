package guard

import "slices"

// A span is the part of a function that holds all its calls, and that runs with
// the frame counted. Elsewhere the function is the top frame, as a leaf is.
//
// It is the tail of a block, of one arm of an if, or of the function. It is in no
// loop, and no branch in it goes further out than its end. So it is entered at
// most once, and left only at its end.
type span struct {
	start, end uint32 // offsets in the code; end is that of an else or an end
	blockType  []byte // of its label, or nil for the function's
}

func (p *span) holds(offset uint32) bool { return p.start <= offset && offset < p.end }

// A tail is the latest place in a label's current arm where a span could start.
type tail struct {
	usable bool
	joins  bool // the label itself has been a target since, so paths meet at the span's end
	start  uint32
	reach  int // the index of the outermost label that has been a target since
}

// restartTail moves the innermost label's tail to the reader. The label around
// it still needs to know of the branches that this leaves behind.
func (s *scanner) restartTail(usable bool) {
	i := len(s.labels) - 1
	if i > 0 {
		outer := &s.labels[i-1].tail
		outer.reach = min(outer.reach, s.labels[i].tail.reach)
	}
	s.labels[i].tail = tail{usable: usable, start: uint32(s.r.pos), reach: i}
}

// offerStart is for the start of a basic block, where each live local already
// has a slot in the estimate of the frame. A span becomes a block with no
// parameters, so it cannot take operands, which unreachable code may do unseen.
func (s *scanner) offerStart() {
	if s.calls || len(s.labels) == 0 || s.current().arrivals == none {
		return
	}
	if l := &s.labels[len(s.labels)-1]; l.loops == 0 && l.params == 0 && s.height == l.height {
		s.restartTail(true)
	}
}

// closeArm is for the else or end at an offset, before the next basic block
// opens. The first tail that can hold all the calls so far is the narrowest.
func (s *scanner) closeArm(offset int) {
	i := len(s.labels) - 1
	if l := &s.labels[i]; s.calls && s.span.end == 0 && l.tail.usable && l.tail.reach == i {
		s.span = span{start: l.tail.start, end: uint32(offset), blockType: l.blockType}
		s.spanSlots = 0
		if l.tail.joins && i > 0 {
			s.spanSlots = int64(len(s.variables) + l.results)
		}
	}
	s.restartTail(false)
}

// settleSpan adds the edits that enter and leave the span. The charge on entry
// is made there too, so a path around the span must be short enough to be free.
func (s *scanner) settleSpan() {
	if s.fuel > maxFree || len(s.variables) > maxSpanLocals {
		s.span, s.spanSlots = span{end: uint32(len(s.code) - 1)}, 0
	}
	insert := func(offset uint32, kind editKind) {
		i := slices.IndexFunc(s.edits, func(e edit) bool { return e.start >= offset })
		if i < 0 {
			i = len(s.edits)
		}
		s.edits = slices.Insert(s.edits, i, edit{start: offset, end: offset, kind: kind})
	}
	insert(s.span.start, editEnter)
	insert(s.span.end, editLeave)
}
