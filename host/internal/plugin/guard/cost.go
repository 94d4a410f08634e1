package guard

// Fuel. A unit is one plain instruction.
const (
	// quantum is what a guest spends between yields: some tens of microseconds
	// of ordinary code, and a few milliseconds if every load misses the cache.
	quantum = 1 << 18
	// A path gets another charge once it has run up maxRun. That keeps a rare
	// long path from setting the price of a loop, and any charge far below the
	// quantum.
	maxRun = 512
	// maxFree is the most that a function may spend with no charge on entry,
	// if it makes no call meanwhile. Its caller pays fuelCall for that.
	maxFree  = 64
	fuelCall = 16
	// fuelAccessor is for an import that moves one word.
	fuelAccessor = 512
	// A bulk operation costs its length, shifted right. Neither shift lets the
	// countdown wrap.
	shiftBytes    = 3
	shiftElements = 1
)

var classFuel = [...]int64{classPlain: 1, classAccess: 4, classSlow: 4, classVector: 2}

// Native stack.
const (
	// frameOverhead is for the return address, saved registers and contexts.
	frameOverhead = 128
	// A value is taken to stay in a register while it is among the top
	// operandRegisters operands, or in a local for fewer than registerLife
	// instructions, unless a call or a branch comes first.
	operandRegisters = 6
	registerLife     = 12
	// A branch to a loop's head copies all that the loop changes to new values,
	// of which loopRegisters are taken to fit in registers.
	loopRegisters = 8
	// bulkSlots is for the values that wazero keeps around a call of memmove.
	bulkSlots = 4
	// A function with more than maxSpanLocals is counted from its entry. A span
	// that starts later adds joins of paths, which are not priced, and which
	// cost the square of the live locals to compile.
	maxSpanLocals = 64
)

// The price of compiling, in about a nanosecond of wazero's compiler.
// BenchmarkCompileWorst compiles the largest accepted function of each shape
// that these were fitted to.
const (
	priceFunction = 10_000
	priceLocal    = 20
	priceGlobal   = 20 // for each function
	priceValue    = 1_000
	priceCall     = 1_500
	priceIndirect = 15_000
	priceReload   = 300 // of each mutable global after each call
	priceCheck    = 15_000
	priceBlock    = 1_000
	priceEdge     = 1_000
	priceEdgePair = 3   // for each pair of edges in a function
	priceTypePair = 30  // for each pair of values in a type
	priceLookup   = 10  // for each block searched
	priceAlias    = 3   // for each join of paths before each read of a local
	priceBound    = 50  // for each checked address, in each block
	priceLive     = 50  // for each live value, in each block and on each edge
	pricePhi      = 600 // for each arrival
	pricePhiPair  = 1   // for each pair of one block's parameters, on each arrival
)

var classPrice = [...]int64{classPlain: 500, classAccess: 5_000, classSlow: 12_000, classVector: 4_000}

// shapeCost prices the parts of compiling that grow faster than the code. It
// needs the counts that traceLocals leaves.
//
// Where paths meet, wazero may make every live local a parameter of the block.
// It then removes those that never differ, in passes that are quadratic in each
// block's parameters. It takes a pass for each level of nested loops, and at
// worst one more for each value that a loop changes.
func (g *graph) shapeCost() int64 {
	// The products can pass the range of an integer.
	var cost, pass, passes float64
	size := float64(len(g.edges))
	for i := range g.blocks {
		b := &g.blocks[i]
		live, phis, checks := float64(b.live+b.values), float64(b.phis+b.values), float64(b.checks)
		var arrivals float64
		for e := b.arrivals; e != none; e = g.edges[e].next {
			arrivals++
		}
		if b.loops > 0 {
			arrivals++ // from the loop's own check
		} else if arrivals == 1 {
			arrivals = 0
		}
		cost += pricePhiPair * live * live * (arrivals*float64(1+b.loops) + 2*checks)
		cost += 4 * checks * (priceLive*live + priceBound*float64(b.bounds))
		size += 3 * checks
		pass += pricePhiPair * phis * phis * arrivals
		if b.loops > 0 {
			passes += phis
		}
	}
	return int64(min(cost+passes*pass/2+priceEdgePair*size*size, maxModuleCost))
}

// outlineCost prices what wazero does for types and for the thunks of imports.
func (m *module) outlineCost() (cost int64) {
	for _, t := range m.types {
		n := int64(len(t.params) + len(t.results))
		cost += priceFunction + priceValue*n + priceTypePair*n*n
	}
	for f := range m.yieldFunc() {
		sig := m.signatureOf(f)
		cost += priceFunction + 2*priceValue*int64(len(sig.params)+len(sig.results))
	}
	return cost
}

// totalCost prices all that has been read of the module so far.
func (m *module) totalCost() int64 {
	globals := int64(m.globalCount() + len(m.referenced))
	return m.cost + priceGlobal*globals*int64(len(m.funcTypes))
}
