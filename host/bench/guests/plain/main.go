//go:build wasip1

// The echo plugin with only encoding/json and Extism's own imports, so that the stock
// Extism SDK can run the same module as Foundry does.
package main

import (
	"encoding/binary"
	"encoding/json"
)

type content struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

//go:wasmexport foundry_manifest
func manifest() int32 {
	write([]byte(`{"abi":1,"tools":[{"name":"echo"}]}`))
	return 0
}

//go:wasmexport foundry_call
func call() int32 {
	var request struct {
		Input struct{ Text string }
	}
	var reply struct {
		Output struct {
			Content []content `json:"content"`
		} `json:"output"`
	}
	if err := json.Unmarshal(read(), &request); err != nil {
		return 1
	}
	reply.Output.Content = []content{{"text", request.Input.Text}}
	data, err := json.Marshal(reply)
	if err != nil {
		return 1
	}
	write(data)
	return 0
}

func read() []byte {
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

func write(data []byte) {
	block := alloc(uint64(len(data)))
	i := 0
	for ; i+8 <= len(data); i += 8 {
		storeU64(block+uint64(i), binary.LittleEndian.Uint64(data[i:]))
	}
	for ; i < len(data); i++ {
		storeU8(block+uint64(i), uint32(data[i]))
	}
	outputSet(block, uint64(len(data)))
}

//go:wasmimport extism:host/env input_length
func inputLength() uint64

//go:wasmimport extism:host/env input_load_u8
func inputLoadU8(offset uint64) uint32

//go:wasmimport extism:host/env input_load_u64
func inputLoadU64(offset uint64) uint64

//go:wasmimport extism:host/env alloc
func alloc(size uint64) uint64

//go:wasmimport extism:host/env store_u8
func storeU8(address uint64, value uint32)

//go:wasmimport extism:host/env store_u64
func storeU64(address, value uint64)

//go:wasmimport extism:host/env output_set
func outputSet(address, size uint64)

// Only the host calls the exports, which linters would otherwise take for dead code.
var _, _ = manifest, call

func main() {}
