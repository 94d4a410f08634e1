package sdktests

import (
	"fmt"
	"strings"
	"testing"

	"foundry/host/internal/cache"
	"foundry/host/internal/plugin"
	"foundry/host/internal/run"
	"foundry/host/internal/testenv"
	"foundry/sdk/api"
)

// forgetful is the host of a call that asks for nothing. It keeps no record.
type forgetful struct{ run.Host }

func (forgetful) Record(_ string, body []byte) string { return run.Hash(body) }

// BenchmarkEcho sends a text to each SDK and back, in an instance that has been called before.
func BenchmarkEcho(b *testing.B) {
	for _, language := range languages {
		b.Run(language, func(b *testing.B) {
			m := must(plugin.Load(b.Context(), module(b, "testdata/"+language), plugin.Options{Cache: must(cache.Open(testenv.CacheDir()))}))
			defer m.Close()
			for _, kib := range []int{1, 64} {
				text := strings.Repeat("Some plain words", 64*kib)
				call := api.Call{Kind: api.KindTool, Name: "echo", Input: []byte(encode(map[string]string{"text": text}))}
				b.Run(fmt.Sprint(kib, "KiB"), func(b *testing.B) {
					session := m.Open(&plugin.Grants{})
					defer session.Close()
					if output := must(session.Call(b.Context(), call, forgetful{})); !strings.Contains(string(output), text) {
						b.Fatalf("got %.200s", output)
					}
					for b.Loop() {
						must(session.Call(b.Context(), call, forgetful{}))
					}
				})
			}
		})
	}
}
