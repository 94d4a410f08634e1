// Extism times fresh instances of a module on the stock Extism SDK. For each line of
// JSON, {Calls, Request}, it prints one of {Took, Replies}.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"os"
	"time"

	extism "github.com/extism/go-sdk"
)

func main() {
	timeout := flag.Duration("timeout", 0, "the time for a call, or 0 for no limit")
	flag.Parse()
	ctx := context.Background()
	compiled, err := extism.NewCompiledPlugin(ctx,
		extism.Manifest{Wasm: []extism.Wasm{extism.WasmFile{Path: flag.Arg(0)}}, Timeout: uint64(timeout.Milliseconds())},
		extism.PluginConfig{EnableWasi: true}, nil)
	if err != nil {
		log.Fatal(err)
	}
	for in := json.NewDecoder(os.Stdin); in.More(); {
		var order struct {
			Calls   int
			Request json.RawMessage
		}
		if err := in.Decode(&order); err != nil {
			log.Fatal(err)
		}
		var replies []json.RawMessage
		began := time.Now()
		for range order.Calls {
			reply, err := callFresh(ctx, compiled, order.Request)
			if err != nil {
				log.Fatal(err)
			}
			replies = append(replies, reply)
		}
		if err := json.NewEncoder(os.Stdout).Encode(map[string]any{"Took": time.Since(began), "Replies": replies}); err != nil {
			log.Fatal(err)
		}
	}
}

func callFresh(ctx context.Context, compiled *extism.CompiledPlugin, request []byte) ([]byte, error) {
	instance, err := compiled.Instance(ctx, extism.PluginInstanceConfig{})
	if err != nil {
		return nil, err
	}
	defer instance.Close(ctx)
	_, reply, err := instance.CallWithContext(ctx, "foundry_call", request)
	return reply, err
}
