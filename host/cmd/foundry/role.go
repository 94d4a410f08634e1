package main

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"foundry/host/internal/config"
	"foundry/host/internal/event"
	"foundry/host/internal/server"
)

// nodeFlags are the flags of one server among several.
type nodeFlags struct{ role, advertise string }

func (f *nodeFlags) declare(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.role, "role", "", "on PostgreSQL, be a node with the `ROLE` all, api (takes no runs) or worker (serves no API)")
	cmd.Flags().StringVar(&f.advertise, "advertise", "", "tell the other nodes to reach this one at `URL` (default http:// and the address)")
	roles := []string{config.RoleAll, config.RoleAPI, config.RoleWorker}
	_ = cmd.RegisterFlagCompletionFunc("role", cobra.FixedCompletions(roles, cobra.ShellCompDirectiveNoFileComp))
}

// apply lays the flags over the config.
func (f nodeFlags) apply(settings *config.Server) error {
	settings.Role, settings.Advertise = cmp.Or(f.role, settings.Role), cmp.Or(f.advertise, settings.Advertise)
	if _, err := settings.CheckNode(); err != nil {
		return fmt.Errorf("--%w", err)
	}
	return nil
}

// reachable returns a listener's address, with the machine's first IP in place of "any".
func reachable(addr *net.TCPAddr) *net.TCPAddr {
	if !addr.IP.IsUnspecified() {
		return addr
	}
	own, _ := net.InterfaceAddrs()
	for _, a := range own {
		if network, ok := a.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			return &net.TCPAddr{IP: network.IP, Port: addr.Port}
		}
	}
	return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: addr.Port}
}

// workerPaths are the probes, the metrics, and the view of a browser, which other nodes forward.
var workerPaths = regexp.MustCompile(`^/(health(/live)?|api/metrics|api/approvals/[^/]+/view)$`)

// asWorker lets through only what a node that serves no API still answers.
func asWorker(api http.Handler, basePath string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if workerPaths.MatchString(r.URL.Path) || workerPaths.MatchString(strings.TrimPrefix(r.URL.Path, basePath)) {
			api.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusNotFound)
		_, _ = w.Write(event.Marshal(server.Failure{Detail: server.FailureDetail{
			Code: "not_found", Message: "this node is a worker, and serves no API; send the request to a node whose role is all or api",
		}}))
	})
}
