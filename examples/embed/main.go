// Embed is a shop's server with Foundry inside it. Customers sign in with the
// shop's own keys, and the agent looks up their orders with the shop's own code.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"time"

	"foundry/host"
	"foundry/sdk/api"
)

// These stand for the shop's database.
var (
	customers = map[string]string{"key-1": "customer-1", "key-2": "customer-2"}
	orders    = map[string][]string{"customer-1": {"tent", "stove"}, "customer-2": {"lantern"}}
)

func authorize(r *http.Request) (host.Caller, error) {
	customer, ok := customers[r.Header.Get("X-Shop-Key")]
	if !ok {
		return host.Caller{}, errors.New("send your key as X-Shop-Key")
	}
	return host.Caller{Name: customer, Owner: customer, Roles: []host.Role{host.RoleRun}}, nil
}

// listOrders takes the customer from the run, where the model cannot change it.
func listOrders(_ context.Context, run api.Run, _ struct{}) ([]string, error) {
	return orders[run.Owner], nil
}

func serve(ctx context.Context, listener net.Listener, dataDir, model string, out io.Writer) error {
	tool := host.NewTool("list_orders", "List the customer's orders.", listOrders)
	tool.ReadOnly = true

	foundry, err := host.Open(ctx, host.Config{
		DataDir: dataDir, Model: model, Tools: []host.Tool{tool}, Authorize: authorize,
		OnEvent: func(e api.Event) {
			if e.Category == "run" || e.Category == "tool" {
				fmt.Fprintln(out, e.RunID, e.Type)
			}
		},
	})
	if err != nil {
		return err
	}
	web := &http.Server{Handler: foundry.Handler(), ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	// Foundry closes first, so that clients see their runs finish.
	return errors.Join(err, foundry.Close(), web.Close())
}

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "the address to listen at")
	dataDir := flag.String("data", ".foundry", "the folder of the journal")
	model := flag.String("model", "offline", "the model, as PROVIDER/NAME")
	flag.Parse()

	listener, err := net.Listen("tcp", *addr)
	if err != nil {
		log.Fatal(err)
	}
	log.Println("listening on", listener.Addr())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err = serve(ctx, listener, *dataDir, *model, os.Stdout)
	if stop(); err != nil {
		log.Fatal(err)
	}
}
