package grant

import (
	"net/netip"
	"strings"
	"testing"
)

func TestOnlyAWholeHostGetsATunnel(t *testing.T) {
	in := newInternet(t, nil, "whole.example.com", "GET read.example.com", "docs.example.com/guide", "asked.example.com",
		"inner.example.com", "GET 10.0.0.1")
	in.Ask, in.names["inner.example.com"] = rules("POST asked.example.com/pay"), []string{"10.0.0.1"}
	ctx := t.Context()
	must(t, in.Tunnel(ctx, "whole.example.com:443"))
	for _, host := range []string{"read", "docs", "asked", "inner", "other"} {
		refusal(t, in.Tunnel(ctx, host+".example.com:443"))
	}
	refusal(t, in.Tunnel(ctx, "whole.example.com:22"))

	for request, allowed := range map[string]bool{
		"GET read": true, "POST read": false, "POST docs/guide/a": true, "GET docs/admin": false,
		"GET asked/pay": true, "POST asked/pay": false, "GET inner": true, "POST inner": false,
	} {
		method, place, _ := strings.Cut(request, " ")
		host, path, _ := strings.Cut(place, "/")
		if err := in.Check(ctx, method, "https://"+host+".example.com/"+path, Gate{}); (err == nil) != allowed {
			t.Errorf("%s gave %v", request, err)
		}
	}
	equal(t, len(in.dials), 0)
}

func TestConnectChecksTheAddressThatItDials(t *testing.T) {
	in := newInternet(t, nil, "GET read.example.com", "localhost:4141")
	in.Forbidden = func(addr netip.AddrPort) bool { return addr.Port() == 4141 }
	conn, err := in.Connect(t.Context(), "read.example.com:443")
	must(t, err)
	conn.Close()

	in.names["read.example.com"] = []string{"10.0.0.1"}
	for hostPort, reason := range map[string]string{
		"read.example.com:443":  "which resolves to the private address 10.0.0.1",
		"other.example.com:443": "which is not granted",
		"localhost:4141":        "which is Foundry's own address",
	} {
		_, err := in.Connect(t.Context(), hostPort)
		equal(t, refusal(t, err).Reason, reason)
	}
	equal(t, strings.Join(in.dials, " "), "203.0.113.1:443")
}

func TestASecretIsTypedOnlyOnItsHostsAndNotInTheClear(t *testing.T) {
	in := newInternet(t, nil, "*", "localhost:8080")
	in.Secrets = []Secret{{Name: "PW", Value: "swordfish", Hosts: rules("GET login.example.com", "localhost:8080")}}
	for _, address := range []string{"https://login.example.com/form", "http://localhost:8080/"} {
		value, err := in.SecretFor(t.Context(), "PW", address)
		must(t, err)
		equal(t, value, "swordfish")
	}
	for _, c := range [][3]string{
		{"PW", "https://other.example.com/", "PW@other.example.com"},
		{"PW", "http://login.example.com/", "PW@login.example.com:80"},
		{"OTHER", "https://login.example.com/", "OTHER@login.example.com"},
	} {
		_, err := in.SecretFor(t.Context(), c[0], c[1])
		equal(t, refusal(t, err).Allow, c[2])
	}
}
