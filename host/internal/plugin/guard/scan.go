package guard

import "slices"

// A body is a function's code, and what the guard will do to it.
type body struct {
	locals, code []byte // the declarations with their count, and the instructions
	edits        []edit // in the order of their offsets
	scratch      uint32 // the first index that is free for a local
	needsScratch bool
	calls        bool
	indirect     bool  // some of its calls are through a table
	span         span  // empty if it makes no call
	fuel         int64 // charged on entry, or with the frame if it calls; may be zero
	frame        int64 // bytes of native stack
	cost         int64 // of compiling
}

// An edit replaces code[start:end], which may be empty.
type edit struct {
	start, end uint32
	kind       editKind
	value      uint32
}

type editKind byte

const (
	editCall      editKind = iota // call the function value
	editIndirect                  // if the table is lazy, call through its function
	editReference                 // read the global value
	editReturn                    // within the span, branch to the label value, and so to editLeave
	editEnter                     // count the frame, and open the span's block
	editLeave                     // close that block, and give the frame back
	editCharge                    // charge value; while scanning, value is the block that pays
	editLoop                      // the same, at the head of a loop with no parameters
	editFixed                     // charge value
	editLength                    // charge the top operand, shifted right by value
)

// A scanner reads functions into flow graphs. It sees code that is not yet
// validated. One scanner serves a whole module, to reuse its slices.
type scanner struct {
	m *module
	r reader
	graph
	body

	labels    []label
	height    int   // of the operand stack
	spilled   int   // the operands below this height have been given a slot
	slots     int64 // for values that are not in locals
	spanSlots int64 // for values that may differ by path at the end of the span
	widest    int   // the most arguments and results of one call
	vectors   bool
	previous  instruction
}

func (s *scanner) scan(sig signature, code []byte) (body, error) {
	if len(code) > maxFunctionBytes {
		return body{}, tooMany("bytes", int64(len(code)), maxFunctionBytes)
	}
	*s = scanner{m: s.m, r: reader{data: code}, graph: s.emptied(), body: body{edits: s.edits[:0]}, labels: s.labels[:0]}
	s.readLocals(sig)
	s.locals, s.code = code[:s.r.pos], code[s.r.pos:]
	s.r.data, s.r.pos = s.code, 0
	s.labels = append(s.labels, label{op: opBlock, results: len(sig.results), arrivals: none, condition: none, tail: tail{usable: true}})
	s.open(none, 0).charged = true
	s.slots = int64(len(sig.params))

	var in instruction
	for len(s.labels) > 0 && s.r.err == nil {
		start := s.r.pos
		if s.m.instruction(&s.r, &in); s.r.err != nil {
			break
		}
		s.step(&in, start)
		s.previous = in
		s.checkLimits()
	}
	if err := s.r.finish(); err != nil {
		return body{}, err
	}
	flowCost, flowBytes := s.traceLocals(maxBuildCost - s.cost)
	buildCost := s.cost + flowCost
	if s.cost = buildCost + s.shapeCost(); buildCost > maxBuildCost || s.cost > maxFunctionCost {
		return body{}, errTooComplex
	}
	s.settle(flowBytes)
	b := s.body
	b.edits = slices.Clone(b.edits)
	return b, nil
}

func (s *scanner) readLocals(sig signature) {
	for _, t := range sig.params {
		s.declare(t, 1)
	}
	s.vectors = slices.Contains(sig.params, typeV128)
	for range s.r.count("locals", maxLocals) {
		n, t := int64(s.r.u32()), s.r.valueType()
		if total := n + int64(len(s.variables)); total > maxLocals {
			s.r.fail(tooMany("locals", total, maxLocals))
			return
		}
		s.declare(t, int(n))
		s.vectors = s.vectors || t == typeV128
	}
	s.scratch = uint32(len(s.variables))
	s.cost = priceFunction + priceLocal*int64(len(s.variables)) + priceValue*int64(len(sig.params)+len(sig.results))
}

func (s *scanner) checkLimits() {
	switch {
	case len(s.labels) > maxNesting:
		s.r.fail(tooMany("nested blocks", int64(len(s.labels)), maxNesting))
	case s.height > maxOperands:
		s.r.fail(tooMany("operands on the stack", int64(s.height), maxOperands))
	case len(s.blocks) > maxBlocks:
		s.r.fail(tooMany("basic blocks", int64(len(s.blocks)), maxBlocks))
	case s.cost > maxBuildCost:
		s.r.fail(errTooComplex)
	}
}

func (s *scanner) edit(start, end int, kind editKind, value uint32) {
	s.edits = append(s.edits, edit{uint32(start), uint32(end), kind, value})
}

// step takes in the instruction that lies between start and the reader.
func (s *scanner) step(in *instruction, start int) {
	if b := s.current(); b.run+b.fuel > maxRun {
		s.open(s.link(none), s.here()+1)
		s.charge(start, editCharge)
	}
	s.current().fuel += classFuel[in.class]
	s.cost += classPrice[in.class]
	s.clock++
	if in.op <= opReturn {
		s.control(in, start)
		return
	}
	s.pop(in.pops)
	switch in.op {
	case opCall:
		s.edit(start, s.r.pos, editCall, s.m.moved(in.index))
		s.call(in)
	case opCallIndirect:
		s.edit(start, s.r.pos, editIndirect, 0)
		if types := &s.m.indirectTypes; len(*types) < 2 && !slices.Contains(*types, in.index) {
			*types = append(*types, in.index)
		}
		s.indirect = true
		s.cost += priceIndirect
		s.slots++ // wazero spills one value of its own.
		s.call(in)
	case opRefFunc:
		s.edit(start, s.r.pos, editReference, s.m.reference(in.index))
		s.lookUp()
	case opGlobalGet:
		s.lookUp()
	case opTableGet:
		s.m.readsTable = true
	case opLocalGet, opLocalSet, opLocalTee:
		s.local(in)
	case opMemoryGrow, opTableGrow:
		s.edit(start, start, editFixed, quantum)
		s.check()
	case opMemoryInit, opMemoryCopy, opMemoryFill:
		s.bulk(start, shiftBytes)
	case opTableInit, opTableCopy, opTableFill:
		s.bulk(start, shiftElements)
	}
	switch in.op {
	case opTableSet, opTableGrow, opTableInit, opTableCopy, opTableFill, opElemDrop, opMemoryInit, opDataDrop:
		s.m.hiddenState = true
	}
	if in.class == classAccess {
		s.current().bounds++
		s.lookUp()
		s.lookUp()
	}
	s.vectors = s.vectors || in.op>>8 == prefixSIMD
	s.push(in.pushes)
}

func (s *scanner) local(in *instruction) {
	switch {
	case int64(in.index) >= int64(len(s.variables)):
		s.r.malformed("unknown local %d", in.index)
	case in.op == opLocalGet:
		s.lookUp()
		s.cost += priceAlias * int64(s.current().joins)
		s.use(in.index)
	default:
		s.define(in.index)
	}
}

// lookUp prices wazero's search for a value through the blocks that lead here.
func (s *scanner) lookUp() { s.cost += priceLookup * int64(s.current().chain) }

func (s *scanner) call(in *instruction) {
	s.calls, s.current().callAhead = true, true
	s.span = span{}
	s.widest = max(s.widest, in.pops+in.pushes)
	s.current().fuel += fuelCall + int64(in.pops+in.pushes)
	s.cost += priceValue * int64(in.pops+in.pushes)
	s.clobber()
}

// clobber notes a native call, which no value survives in a register.
func (s *scanner) clobber() {
	s.cost += priceCall + priceReload*int64(s.m.mutableGlobals) + priceLive*int64(s.height)
	s.clock += registerLife
	s.spill()
}

// check notes a test of the countdown, which has branches and a call of its own.
func (s *scanner) check() {
	s.current().checks++
	s.cost += priceCheck
	s.clobber()
}

// charge makes the current block, which starts at an offset, pay for itself.
func (s *scanner) charge(offset int, kind editKind) {
	b := s.current()
	b.charged, b.run, b.chain = true, 0, 1
	s.edit(offset, offset, kind, uint32(s.here()))
	s.check()
}

func (s *scanner) bulk(start int, shift uint32) {
	s.current().fuel += fuelCall
	s.slots += bulkSlots
	if fuel := s.previous.index >> shift; s.previous.op == opI32Const && fuel <= maxRun {
		s.current().fuel += int64(fuel)
		s.current().checks++
		s.cost += priceCheck
		s.clobber()
		return
	}
	s.needsScratch = true
	s.edit(start, start, editLength, shift)
	s.check()
	s.check() // wazero's fill is a loop of about the same shape.
}

func (s *scanner) pop(n int) {
	// Unreachable code may take operands that are not there.
	s.height = max(s.height-n, s.labels[len(s.labels)-1].height)
	s.spilled = min(s.spilled, s.height)
}

func (s *scanner) push(n int) {
	s.height += n
	if excess := s.height - s.spilled - operandRegisters; excess > 0 {
		s.slots += int64(excess)
		s.spilled += excess
	}
}

func (s *scanner) spill() {
	s.slots += int64(s.height - s.spilled)
	s.spilled = s.height
}

// settle fills in what is known only once the whole function has been read.
func (s *scanner) settle(localBytes int64) {
	longest := s.longestPaths()
	if entry := &s.blocks[0]; entry.callAhead || entry.ahead > maxFree {
		s.fuel = entry.ahead
	}
	for i, e := range s.edits {
		if e.kind == editCharge || e.kind == editLoop {
			s.edits[i].value = uint32(s.blocks[e.value].ahead)
		}
	}
	if s.calls {
		s.settleSpan()
	}
	slot := int64(8)
	if s.vectors {
		slot = 16
	}
	// Work that is paid for before a call may be done after it, and a deep
	// stack can unwind with no check between frames. Counting that work as
	// stack bounds it.
	s.frame = min(frameOverhead+localBytes+slot*(s.slots+s.spanSlots+int64(s.widest))+longest, maxStack+1)
}
