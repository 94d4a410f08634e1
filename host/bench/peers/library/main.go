// Library runs the project in the working folder through the host package, so that
// Foundry is also measured as its peers are, with no HTTP in between.
package main

import (
	"context"
	"log"

	"foundry/host"
	"foundry/host/bench/peers/lines"
)

func main() {
	ctx := context.Background()
	h, err := host.Open(ctx, host.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer h.Close()
	lines.Serve(func(message string) (string, error) {
		result, err := h.Run(ctx, host.Request{Message: message})
		return result.Output, err
	})
}
