package guest

import "unsafe"

// extism is the [Host] behind the module's imports. Data crosses in blocks of
// the host's memory.
type extism struct{}

func (extism) Call(request []byte) []byte {
	return takeBlock(hostCall(writeBlock(request))) // the host frees the request
}

func (extism) Config(name string) string {
	key := writeBlock([]byte(name))
	defer free(key)
	return string(takeBlock(configGet(key)))
}

func (extism) Log(level Level, message string) {
	block := writeBlock([]byte(message)) // the host frees it
	switch level {
	case Debug:
		logDebug(block)
	case Warn:
		logWarn(block)
	case Error:
		logError(block)
	default:
		logInfo(block)
	}
}

// inputRoom takes each input that fits, so that calls do not each touch new pages.
var inputRoom [16 << 10]byte

// readInput returns the call's input, which is valid until the next call.
func readInput() []byte {
	size := inputLength()
	if size > uint64(len(inputRoom)) {
		return read(inputOffset(), make([]byte, size))
	}
	return read(inputOffset(), inputRoom[:size])
}

func writeOutput(data []byte) {
	outputSet(writeBlock(data), uint64(len(data)))
}

// takeBlock reads a block and frees it. Block 0 is empty.
func takeBlock(block uint64) []byte {
	if block == 0 {
		return nil
	}
	data := read(block, make([]byte, length(block)))
	free(block)
	return data
}

func read(block uint64, into []byte) []byte {
	blockRead(block, unsafe.SliceData(into), uint32(len(into)))
	return into
}

func writeBlock(data []byte) uint64 {
	return blockFrom(unsafe.SliceData(data), uint32(len(data)))
}

//go:wasmimport foundry:host/v1 block_from
//go:noescape
func blockFrom(data *byte, size uint32) uint64

//go:wasmimport foundry:host/v1 block_read
//go:noescape
func blockRead(block uint64, into *byte, size uint32)

//go:wasmimport foundry:host/v1 call
func hostCall(request uint64) uint64

//go:wasmimport extism:host/env free
func free(block uint64)

//go:wasmimport extism:host/env length
func length(block uint64) uint64

//go:wasmimport extism:host/env input_offset
func inputOffset() uint64

//go:wasmimport extism:host/env input_length
func inputLength() uint64

//go:wasmimport extism:host/env output_set
func outputSet(block, size uint64)

//go:wasmimport extism:host/env error_set
func errorSet(block uint64)

//go:wasmimport extism:host/env config_get
func configGet(key uint64) uint64

//go:wasmimport extism:host/env log_debug
func logDebug(block uint64)

//go:wasmimport extism:host/env log_info
func logInfo(block uint64)

//go:wasmimport extism:host/env log_warn
func logWarn(block uint64)

//go:wasmimport extism:host/env log_error
func logError(block uint64)
