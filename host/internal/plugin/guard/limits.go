package guard

import (
	"errors"
	"fmt"
)

// What a running guest may take.
const (
	maxStack         = 16 << 20 // bytes of native stack, as estimated
	maxTableElements = 1 << 20  // in all tables together, at 8 bytes each
)

// What a module may hold. Each is well above what compilers produce.
const (
	maxModuleBytes    = 256 << 20
	maxCodeBytes      = 32 << 20
	maxCustomSections = 1_000
	maxNameBytes      = 4_096
	maxTypes          = 20_000
	maxParams         = 1_000 // and as many results
	maxImports        = 5_000
	maxFunctions      = 250_000
	maxModuleLocals   = 10_000_000
	maxTables         = 16
	maxGlobals        = 20_000 // and as many functions named by ref.func
	maxExports        = 100_000
	maxSegments       = 200_000 // of data, and as many of elements
	maxElements       = 1 << 20 // in all segments together
)

// What one function may hold.
const (
	maxFunctionBytes = 4 << 20
	maxLocals        = 50_000
	maxNesting       = 20_000
	maxBranchTable   = 65_536
	maxOperands      = 10_000
	maxBlocks        = 200_000
)

// What compiling may cost, in the unit of the prices in cost.go.
const (
	// maxBuildCost is for the part of a function's cost that builds up data,
	// and so bounds the compiler's memory.
	maxBuildCost    = 2e9
	maxFunctionCost = 4e9
	maxModuleCost   = 40e9
)

var (
	errTooComplex = errors.New("it would take too long to compile, for its mix of branches, locals and calls; build with optimisation, or split the function")
	errTooLarge   = errors.New("the module would take too long to compile; build with optimisation, or split it")
)

func tooMany(what string, n, limit int64) error {
	return fmt.Errorf("too many %s: %d, and the limit is %d", what, n, limit)
}

// Proposals that wazero's default features leave out, each with its remedy.
var (
	errThreads       = unsupported("threads and atomics", "build without atomics and shared memory")
	errTailCalls     = unsupported("tail calls", "build without the tail-call feature")
	errExceptions    = unsupported("exceptions", "build without the exception-handling feature")
	errGC            = unsupported("garbage-collected types", "build for linear memory")
	errTypedRefs     = unsupported("typed function references", "build without the function-references feature")
	errMemory64      = unsupported("64-bit memories and tables", "build for wasm32")
	errMultiMemory   = unsupported("multiple memories", "build without the multi-memory feature")
	errPageSizes     = unsupported("custom page sizes", "build with 64 KiB pages")
	errRelaxedSIMD   = unsupported("relaxed SIMD instructions", "build without the relaxed-simd feature")
	errWideArith     = unsupported("wide arithmetic instructions", "build without the wide-arithmetic feature")
	errExtendedConst = unsupported("extended constant expressions", "build without the extended-const feature")
	errTableImport   = unsupported("imported tables", "link without --import-table")
)

func unsupported(feature, remedy string) error {
	return fmt.Errorf("%s are not supported; %s", feature, remedy)
}
