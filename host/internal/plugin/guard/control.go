package guard

// A label is an open block, loop or if, or the function itself.
type label struct {
	op              uint16
	params, results int
	height          int    // of the operands beneath it
	first           int32  // the first block that starts inside it
	loops           int32  // how many of it and the labels around it are loops
	arrivals        int32  // the edges so far that lead to its end
	condition       int32  // the block that skips an if with no else so far, or none
	blockType       []byte // as encoded, or nil for the function
	tail            tail
}

// control takes in an instruction that opens, closes or leaves a block.
func (s *scanner) control(in *instruction, start int) {
	top := &s.labels[len(s.labels)-1]
	switch in.op {
	case opBlock, opLoop, opIf:
		s.enter(in, start)
	case opElse:
		if top.op != opIf {
			s.r.malformed("an else without an if")
			return
		}
		s.closeArm(start)
		top.arrivals = s.link(top.arrivals)
		arrival := s.linkFrom(top.condition, none)
		top.op, top.condition = opElse, none
		s.resume(top.height, top.params, arrival, s.here()+1)
	case opEnd:
		s.closeArm(start)
		arrivals := s.linkFrom(top.condition, s.link(top.arrivals))
		s.resume(top.height, top.results, arrivals, top.first)
		s.labels = s.labels[:len(s.labels)-1]
	case opBrIf:
		s.pop(1)
		s.branch(in.index)
		s.resume(s.height, 0, s.link(none), s.here()+1)
	case opBrTable:
		s.pop(1)
		for i := uint32(0); i <= in.index && s.r.err == nil; i++ {
			s.cost += priceBlock + priceBound*int64(s.current().bounds)
			s.branch(s.r.u32())
		}
		s.resume(top.height, 0, none, s.here()+1)
	case opReturn:
		in.index = uint32(len(s.labels) - 1)
		s.edit(start, s.r.pos, editReturn, in.index)
		fallthrough
	case opBr:
		s.branch(in.index)
		fallthrough
	case opUnreachable:
		s.resume(top.height, 0, none, s.here()+1)
	}
	if in.op != opBlock && in.op != opNop {
		s.offerStart()
	}
}

func (s *scanner) enter(in *instruction, start int) {
	l := label{op: in.op, params: in.pops, results: in.pushes, first: s.here(), arrivals: none, condition: none}
	l.loops = s.labels[len(s.labels)-1].loops
	l.blockType, l.tail.reach = s.code[start+1:s.r.pos], len(s.labels)
	if in.op == opIf {
		s.pop(1)
		l.condition = s.here()
	}
	s.pop(l.params)
	l.height = s.height
	s.cost += priceValue * int64(l.params+l.results)
	if in.op == opBlock {
		s.push(l.params)
	} else {
		l.first++
		s.resume(l.height, l.params, s.link(none), l.first)
	}
	if in.op == opLoop {
		l.loops++
		s.current().loops = l.loops
		if l.params == 0 {
			s.charge(s.r.pos, editLoop)
		} else {
			s.charge(s.r.pos, editCharge)
		}
	}
	s.labels = append(s.labels, l)
}

func (s *scanner) branch(depth uint32) {
	if int64(depth) >= int64(len(s.labels)) {
		s.r.malformed("unknown label %d", depth)
		return
	}
	target := len(s.labels) - 1 - int(depth)
	l, top := &s.labels[target], &s.labels[len(s.labels)-1]
	l.tail.joins, top.tail.reach = true, min(top.tail.reach, target)
	carried := l.results
	if l.op == opLoop {
		carried = l.params
		head := &s.blocks[l.first]
		head.arrivals, head.last = s.link(head.arrivals), s.here()
	} else {
		l.arrivals = s.link(l.arrivals)
	}
	s.cost += priceEdge + priceValue*int64(carried)
}

// resume starts a block with values on top of height operands.
func (s *scanner) resume(height, values int, arrivals, first int32) {
	s.height, s.spilled = height, min(s.spilled, height)
	s.spill()
	s.push(values)
	s.spill()
	b := s.open(arrivals, first)
	b.fuel, b.values = int64(values), int32(values)
	s.cost += priceBlock + priceBound*int64(b.bounds) + priceLive*int64(s.height) + priceValue*int64(values)
}
