package guest

import "encoding/binary"

// extism is the [Host] behind the module's imports. Data crosses in blocks of
// the host's memory, which the guest reaches eight bytes at a time.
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

func readInput() []byte {
	data := make([]byte, inputLength())
	i := 0
	for ; i+8 <= len(data); i += 8 {
		binary.LittleEndian.PutUint64(data[i:], inputLoadU64(uint64(i)))
	}
	for ; i < len(data); i++ {
		data[i] = byte(inputLoadU8(uint64(i)))
	}
	return data
}

func writeOutput(data []byte) {
	outputSet(writeBlock(data), uint64(len(data)))
}

// takeBlock reads a block and frees it. Block 0 is empty.
func takeBlock(block uint64) []byte {
	if block == 0 {
		return nil
	}
	data := make([]byte, length(block))
	i := 0
	for ; i+8 <= len(data); i += 8 {
		binary.LittleEndian.PutUint64(data[i:], loadU64(block+uint64(i)))
	}
	for ; i < len(data); i++ {
		data[i] = byte(loadU8(block + uint64(i)))
	}
	free(block)
	return data
}

func writeBlock(data []byte) uint64 {
	block := alloc(uint64(len(data)))
	if block == 0 && len(data) > 0 {
		panic("sdk: the host has no room for the data that this plugin is sending")
	}
	i := 0
	for ; i+8 <= len(data); i += 8 {
		storeU64(block+uint64(i), binary.LittleEndian.Uint64(data[i:]))
	}
	for ; i < len(data); i++ {
		storeU8(block+uint64(i), uint32(data[i]))
	}
	return block
}

//go:wasmimport foundry:host/v1 call
func hostCall(request uint64) uint64

//go:wasmimport extism:host/env alloc
func alloc(size uint64) uint64

//go:wasmimport extism:host/env free
func free(block uint64)

//go:wasmimport extism:host/env length
func length(block uint64) uint64

//go:wasmimport extism:host/env load_u8
func loadU8(address uint64) uint32

//go:wasmimport extism:host/env load_u64
func loadU64(address uint64) uint64

//go:wasmimport extism:host/env store_u8
func storeU8(address uint64, value uint32)

//go:wasmimport extism:host/env store_u64
func storeU64(address, value uint64)

//go:wasmimport extism:host/env input_length
func inputLength() uint64

//go:wasmimport extism:host/env input_load_u8
func inputLoadU8(offset uint64) uint32

//go:wasmimport extism:host/env input_load_u64
func inputLoadU64(offset uint64) uint64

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
