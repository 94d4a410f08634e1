// Package guard rewrites an untrusted wasm module so that a host can bound its
// time, native stack and tables. It imports wazero and the standard library.
//
// # Time
//
// Go cannot preempt compiled wasm, so a spinning guest would stall the whole
// process at the next collection. wazero's own check leaves the guest at every
// loop head, which is slow, and misses recursion. The guard adds a countdown
// instead, and calls [YieldFunc] when it runs out. A function entry or loop
// head pays in advance for the longest path to the next such point; paying for
// the whole loop would overcharge Go, where a function is one loop around a
// switch. Bulk operations pay by length. The time that an import takes is
// unknown, so all but Extism's word-sized accessors yield first.
//
// # Stack
//
// A second counter holds the bytes of native stack that are left. wazero gives
// each value that it spills a slot of its own, so a frame's size follows from
// the function's data flow and not from its count of locals. The guard
// estimates it from above. wazero's own ceiling remains behind the estimate.
//
// The top frame need not be counted, so a function counts its frame only over a
// span of code that holds all its calls, and pays the fuel for its entry there
// too. A short path around the span, such as the base case of a recursion,
// touches neither counter; the price of the call covers it, as for a short leaf.
//
// # Other memory
//
// Every table gets a maximum. wazero allocates at each ref.func and keeps the
// result as long as the instance, so that instruction becomes a read of a
// constant global.
//
// # Snapshots
//
// A Go module that can change no table and no segment has all its state in its
// memory and its globals. The guard exports those globals, and moves the copying
// of data from instantiation to [InitExport], so that a host can restore a saved
// instance instead. See [ResumeExport]. It also leaves the module's table empty,
// and fills a slot when it is first called.
//
// # Trust
//
// wazero allocates what a count asks for before it reads the items, and parts
// of its compiler are quadratic and cannot be interrupted. So the guard reads
// the module first, and refuses one that would cost too much. Then wazero
// validates the original, which proves that it names nothing that the guard
// adds. Where wazero could read an encoding otherwise than the guard does, the
// encoding is refused: the two must agree on where each instruction starts.
package guard
