package plugin

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	wasm "github.com/tetratelabs/wazero/api"

	"foundry/host/internal/plugin/guard"
)

const hostNamespace = "foundry:host/v1"

// hostFunction is a function that a guarded module may import.
type hostFunction struct {
	namespace, name string
	signature
	serve func(c *call, stack []uint64)
}

var (
	i32 = []wasm.ValueType{wasm.ValueTypeI32}
	i64 = []wasm.ValueType{wasm.ValueTypeI64}

	i32i32 = slices.Concat(i32, i32)
	i64i32 = slices.Concat(i64, i32)
	i64i64 = slices.Concat(i64, i64)
)

var hostFunctions = sync.OnceValue(func() []hostFunction {
	return slices.Concat([]hostFunction{
		// Entering Go is all that a yield needs: the scheduler and the collector get
		// in, and every host function first checks whether the call must stop.
		{guard.Namespace, guard.YieldFunc, signature{}, func(*call, []uint64) {}},
		{guard.Namespace, guard.ExceededFunc, signature{i32, nil}, func(c *call, s []uint64) { c.halt(guard.Limit(s[0])) }},
		{hostNamespace, "call", signature{i64, i64}, func(c *call, s []uint64) { s[0] = c.answerWith(c.hostCall(c.block(s[0])), s[0]) }},
	}, copyFunctions(), memoryFunctions(), serviceFunctions(), hyperFunctions())
})

func env(name string, params, results []wasm.ValueType, serve func(c *call, s []uint64)) hostFunction {
	return hostFunction{guard.EnvNamespace, name, signature{params, results}, serve}
}

// memoryFunctions take the place of Extism's kernel.
func memoryFunctions() []hostFunction {
	le := binary.LittleEndian
	length := func(c *call, s []uint64) { s[0] = c.arena.blocks[s[0]] }
	return []hostFunction{
		env("alloc", i64, i64, func(c *call, s []uint64) {
			var err error
			s[0], err = c.arena.alloc(s[0])
			c.check(err)
		}),
		env("free", i64, nil, func(c *call, s []uint64) { c.arena.release(s[0]) }),
		env("length", i64, i64, length),
		env("length_unsafe", i64, i64, length),
		env("load_u8", i64, i32, func(c *call, s []uint64) { s[0] = uint64(c.view(s[0], 1)[0]) }),
		env("load_u64", i64, i64, func(c *call, s []uint64) { s[0] = le.Uint64(c.view(s[0], 8)) }),
		env("store_u8", i64i32, nil, func(c *call, s []uint64) { c.view(s[0], 1)[0] = byte(s[1]) }),
		env("store_u64", i64i64, nil, func(c *call, s []uint64) { le.PutUint64(c.view(s[0], 8), s[1]) }),
		env("input_length", nil, i64, func(c *call, s []uint64) { s[0] = c.input.length }),
		env("input_offset", nil, i64, func(c *call, s []uint64) { s[0] = c.input.offset }),
		env("input_load_u8", i64, i32, func(c *call, s []uint64) { s[0] = uint64(c.view(c.input.offset+s[0], 1)[0]) }),
		env("input_load_u64", i64, i64, func(c *call, s []uint64) { s[0] = le.Uint64(c.view(c.input.offset+s[0], 8)) }),
		env("input_set", i64i64, nil, func(c *call, s []uint64) { c.input = span{s[0], s[1]} }),
		env("output_set", i64i64, nil, func(c *call, s []uint64) { c.output = span{s[0], s[1]} }),
		env("output_length", nil, i64, func(c *call, s []uint64) { s[0] = c.output.length }),
		env("output_offset", nil, i64, func(c *call, s []uint64) { s[0] = c.output.offset }),
		env("error_set", i64, nil, func(c *call, s []uint64) { c.errorBlock = s[0] }),
		env("error_get", nil, i64, func(c *call, s []uint64) { s[0] = c.errorBlock }),
		env("memory_bytes", nil, i64, func(c *call, s []uint64) { s[0] = uint64(len(c.arena.bytes)) }),
		env("reset", nil, nil, func(c *call, _ []uint64) {
			c.arena, c.input, c.output, c.errorBlock = arena{bytes: c.arena.bytes[:0]}, span{}, span{}, 0
		}),
	}
}

// copyFunctions move a block in one crossing, where Extism's take one for each word.
func copyFunctions() []hostFunction {
	return []hostFunction{
		{hostNamespace, "block_from", signature{i32i32, i64}, func(c *call, s []uint64) { s[0] = c.put(c.guestBytes(s[0], s[1])) }},
		{hostNamespace, "block_read", signature{slices.Concat(i64, i32i32), nil}, func(c *call, s []uint64) {
			to := c.guestBytes(s[1], s[2])
			copy(to, c.view(s[0], uint64(len(to))))
		}},
	}
}

var errOutsideMemory = errors.New("it asked for a copy that reaches outside its own memory")

// guestBytes returns a range of the guest's memory in place, given as two i32 arguments.
func (c *call) guestBytes(pointer, size uint64) []byte {
	memory := c.session.instance.guest.memories.guest()
	start, length := uint64(uint32(pointer)), uint64(uint32(size))
	if length == 0 {
		return nil
	}
	if start+length > uint64(len(memory)) {
		c.halt(errOutsideMemory)
	}
	return memory[start : start+length]
}

// serviceFunctions take the place of the Extism SDK's config, variables, HTTP and logs.
func serviceFunctions() []hostFunction {
	functions := []hostFunction{
		env("config_get", i64, i64, func(c *call, s []uint64) { s[0] = c.put(c.setting(c.block(s[0]))) }),
		env("var_get", i64, i64, func(c *call, s []uint64) {
			s[0] = c.answerWith(c.session.instance.vars.values[string(c.block(s[0]))], s[0])
		}),
		env("var_set", i64i64, nil, func(c *call, s []uint64) {
			c.check(c.session.instance.vars.set(c.block(s[0]), c.block(s[1])))
			c.arena.release(s[0])
			c.arena.release(s[1])
		}),
		env("http_request", i64i64, i64, func(c *call, s []uint64) {
			s[0] = c.answerWith(c.extismRequest(c.block(s[0]), c.block(s[1])), s[0], s[1])
		}),
		env("http_status_code", nil, i32, func(c *call, s []uint64) { s[0] = uint64(c.http.status) }),
		env("http_headers", nil, i64, func(c *call, s []uint64) { s[0] = c.put(c.http.headers) }),
		// 1 is debug: the journal keeps all but the trace level.
		env("get_log_level", nil, i32, func(_ *call, s []uint64) { s[0] = 1 }),
		env("log_trace", i64, nil, func(c *call, s []uint64) { c.arena.release(s[0]) }),
	}
	for _, level := range []string{"debug", "info", "warn", "error"} {
		functions = append(functions, env("log_"+level, i64, nil, func(c *call, s []uint64) { c.logBlock(level, s[0]) }))
	}
	return functions
}

func (c *call) logBlock(level string, offset uint64) {
	c.log(level, c.block(offset))
	c.arena.release(offset)
}

// maxSettingName keeps what can be the name of no setting off the tape.
const maxSettingName = maxInline

func (c *call) setting(name []byte) []byte {
	if !c.showSettings || len(name) > maxSettingName {
		return nil
	}
	return c.exchange(opSetting, name, func() answer {
		return answer{data: []byte(c.session.grants.Settings[string(name)])}
	}).data
}

// maxVariableBytes bounds Extism's variables, which last as long as the instance.
const maxVariableBytes = 16 << 20

type variables struct {
	values map[string][]byte
	bytes  int
}

// set deletes the variable when the value is empty.
func (v *variables) set(name, value []byte) error {
	const overhead = 64
	if old, ok := v.values[string(name)]; ok {
		v.bytes -= overhead + len(name) + len(old)
		delete(v.values, string(name))
	}
	if len(value) == 0 {
		return nil
	}
	if v.bytes += overhead + len(name) + len(value); v.bytes > maxVariableBytes {
		return fmt.Errorf("its Extism variables are larger than %d MiB; keep large data in state or in files", maxVariableBytes>>20)
	}
	if v.values == nil {
		v.values = map[string][]byte{}
	}
	v.values[string(name)] = slices.Clone(value)
	return nil
}
