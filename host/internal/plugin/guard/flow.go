package guard

import "slices"

// none ends a list, or stands for no block.
const none = -1

// A graph is a function's control flow and its uses of locals. Blocks are in
// the order of the code, so only an edge to a loop's head leads backwards.
type graph struct {
	blocks     []block
	edges      []edge
	variables  []variable
	clock      int64 // ticks at each instruction
	localBytes int64 // of slots, for values that grow old within their block
	pending    []int32
}

// A block is a run of instructions with one way in.
type block struct {
	arrivals int32 // a list of edges
	// A local has one value on all arrivals unless a block in first..last sets it.
	first, last int32
	charged     bool
	callAhead   bool  // a call can come between its start and the next charge
	checks      int32 // tests of the countdown within it

	fuel  int64 // for its own instructions
	run   int64 // the most fuel from a charge to its start
	ahead int64 // the most fuel from its start to the next charge

	chain  int32 // how many blocks in a row before it have one arrival
	joins  int32 // the most joins of paths on the way to it
	bounds int32 // how many addresses wazero may remember as checked

	loops      int32 // for the head of a loop, how many it is in, with its own
	values     int32 // operands that it takes from its arrivals
	live, phis int32 // locals that are live at its start, and that may differ by arrival
	// Each holds one more than the local that traceLocals last found to be live
	// at its start, set in it, and live at its end.
	liveIn, sets, liveOut int32
}

type edge struct{ from, next int32 }

// A variable is a local or a parameter.
type variable struct {
	size       int64
	uses, defs []int32 // blocks that read it before any write, and that write it
	definedAt  int64
	spilled    bool // its latest value has a slot
}

func (g *graph) emptied() graph {
	return graph{blocks: g.blocks[:0], edges: g.edges[:0], variables: g.variables[:0], pending: g.pending[:0]}
}

func (g *graph) here() int32     { return int32(len(g.blocks) - 1) }
func (g *graph) current() *block { return &g.blocks[len(g.blocks)-1] }

// link returns a list of edges with one more, from the current block.
func (g *graph) link(list int32) int32 { return g.linkFrom(g.here(), list) }

func (g *graph) linkFrom(from, list int32) int32 {
	if from == none || from > 0 && g.blocks[from].arrivals == none {
		return list // Nothing leaves a block that nothing reaches.
	}
	g.edges = append(g.edges, edge{from, list})
	return int32(len(g.edges) - 1)
}

// open starts a block. Its arrivals parted ways in the block first, or later.
func (g *graph) open(arrivals, first int32) *block {
	b := block{arrivals: arrivals, first: first, last: g.here()}
	for e := arrivals; e != none; e = g.edges[e].next {
		from := &g.blocks[g.edges[e].from]
		b.run = max(b.run, from.run+from.fuel)
		joins := from.joins + from.checks
		if e == arrivals {
			b.chain, b.bounds, b.joins = from.chain+1, from.bounds, joins
		} else {
			b.chain, b.bounds, b.joins = 0, min(b.bounds, from.bounds), max(b.joins, joins+1)
		}
	}
	g.blocks = append(g.blocks, b)
	return g.current()
}

func (g *graph) declare(valueType byte, n int) {
	size := int64(8)
	switch valueType {
	case typeI32, typeF32:
		size = 4
	case typeV128:
		size = 16
	}
	start := len(g.variables)
	g.variables = slices.Grow(g.variables, n)[:start+n]
	for i := start; i < len(g.variables); i++ {
		v := &g.variables[i]
		*v = variable{size: size, uses: v.uses[:0], defs: v.defs[:0]}
	}
}

func endsWith(blocks []int32, b int32) bool { return len(blocks) > 0 && blocks[len(blocks)-1] == b }

func (g *graph) use(local uint32) {
	v := &g.variables[local]
	switch {
	case endsWith(v.defs, g.here()):
		if !v.spilled && g.clock-v.definedAt >= registerLife {
			v.spilled = true
			g.localBytes += v.size
		}
	case !endsWith(v.uses, g.here()):
		v.uses = append(v.uses, g.here())
	}
}

func (g *graph) define(local uint32) {
	v := &g.variables[local]
	v.definedAt, v.spilled = g.clock, false
	if !endsWith(v.defs, g.here()) {
		v.defs = append(v.defs, g.here())
	}
}

// longestPaths sets each block's ahead and callAhead, and returns the greatest ahead.
func (g *graph) longestPaths() (longest int64) {
	for i := len(g.blocks) - 1; i >= 0; i-- {
		b := &g.blocks[i]
		b.ahead += b.fuel
		longest = max(longest, b.ahead)
		for e := b.arrivals; e != none && !b.charged; e = g.edges[e].next {
			from := &g.blocks[g.edges[e].from]
			from.ahead = max(from.ahead, b.ahead)
			from.callAhead = from.callAhead || b.callAhead
		}
	}
	return longest
}

// traceLocals follows each local back from its reads to its writes, as wazero
// does to build SSA form. It returns the price of that, and the bytes of stack
// for the values met on the way. It gives up once the price passes budget.
func (g *graph) traceLocals(budget int64) (cost, bytes int64) {
	bytes = g.localBytes
	for i := 0; i < len(g.variables) && cost <= budget; i++ {
		v, mark := &g.variables[i], int32(i+1)
		for _, b := range v.defs {
			g.blocks[b].sets = mark
		}
		for _, b := range v.uses {
			g.blocks[b].liveIn = mark
		}
		g.pending = append(g.pending, v.uses...)
		for len(g.pending) > 0 {
			b := &g.blocks[g.pending[len(g.pending)-1]]
			g.pending = g.pending[:len(g.pending)-1]
			b.live++
			arrivals := 0
			for e := b.arrivals; e != none; e = g.edges[e].next {
				arrivals++
				switch from := &g.blocks[g.edges[e].from]; {
				case from.sets == mark && from.liveOut != mark:
					from.liveOut = mark
					bytes += v.size
				case from.sets != mark && from.liveIn != mark:
					from.liveIn = mark
					g.pending = append(g.pending, g.edges[e].from)
				}
			}
			cost += priceLive * int64(1+arrivals)
			if arrivals > 1 && v.setWithin(b.first, b.last) {
				b.phis++
				bytes += v.size
				if b.loops > 0 && b.phis > loopRegisters {
					bytes += v.size * int64(arrivals)
				}
				cost += pricePhi * int64(arrivals)
			}
		}
	}
	return cost, bytes
}

func (v *variable) setWithin(first, last int32) bool {
	i, _ := slices.BinarySearch(v.defs, first)
	return i < len(v.defs) && v.defs[i] <= last
}
