package app

import (
	"context"
	"errors"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"
)

func TestAPeersAddressIsKnownUnderEveryNameAndThroughAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		urls, failure := []string{"http://one.test:4141", "https://two.test", "http://localhost:5000", ""}, error(nil)
		names := map[string]string{"one.test": "::ffff:198.51.100.1", "two.test": "198.51.100.2", "localhost": "127.0.0.1"}
		p := &peers{
			advertised: func(context.Context) ([]string, error) { return urls, failure },
			resolve: func(_ context.Context, _, host string) ([]netip.Addr, error) {
				addr, err := netip.ParseAddr(names[host])
				if err != nil {
					return nil, err
				}
				return []netip.Addr{addr}, nil
			},
		}
		expect := func(when string, want map[string]bool) {
			t.Helper()
			for target, isPeer := range want {
				if p.has(netip.MustParseAddrPort(target)) != isPeer {
					t.Errorf("%s: want %s to be a peer's: %t", when, target, isPeer)
				}
			}
		}
		expect("at first", map[string]bool{
			"198.51.100.1:4141": true, "198.51.100.2:443": true, "[::1]:5000": true,
			"198.51.100.1:443": false, "198.51.100.3:4141": false, "127.0.0.1:4141": false,
		})
		urls, failure = nil, errors.New("the database is away")
		time.Sleep(peersInterval)
		expect("in an outage", map[string]bool{"198.51.100.1:4141": true})
		urls, failure = []string{"http://one.test:4242"}, nil
		time.Sleep(peersInterval)
		expect("after a move", map[string]bool{"198.51.100.1:4242": true, "198.51.100.1:4141": false})
		clear(names)
		time.Sleep(peersInterval)
		expect("while its name does not resolve", map[string]bool{"198.51.100.1:4242": true})
	})
}
