package grant

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
)

// Check decides one request that the caller sends itself, over a connection from
// [Network.Connect]. A name that cannot be looked up passes: Connect fails on
// it, and a proxy further on may know it.
func (n *Network) Check(ctx context.Context, method, address string, gate Gate) error {
	n.once.Do(n.prepare)
	t, err := parseTarget(method, address)
	if err == nil {
		err = n.checkRules(t)
	}
	if err == nil {
		err = n.approve(request{target: t}, gate)
	}
	if err == nil {
		_, err = n.checkedAddresses(ctx, t)
		err = onlyRefusal(err)
	}
	if err != nil {
		return n.scrubError(err)
	}
	return nil
}

// Tunnel decides a connection to HOST:PORT whose requests nobody will read. Only
// a rule with no method and no path can grant that, and only if no request to
// the host needs approval.
func (n *Network) Tunnel(ctx context.Context, hostPort string) error {
	t, err := parseTarget(http.MethodConnect, "https://"+hostPort)
	if err != nil {
		return err
	}
	whole := n.withRules(slices.DeleteFunc(slices.Clone(n.Rules), func(r Rule) bool { return len(r.methods)+len(r.path) > 0 }))
	if err := whole.checkRules(t); err != nil {
		return err
	}
	if slices.ContainsFunc(n.Ask, func(r Rule) bool { return r.reaches(t) }) {
		return &Refusal{Kind: KindNet, Target: t.hostPort(), Reason: "which needs approval"}
	}
	_, err = whole.checkedAddresses(ctx, t)
	return onlyRefusal(err)
}

// Connect dials HOST:PORT for what [Network.Check] or [Network.Tunnel] has
// passed. It dials only an address that it has checked itself, but knows no
// method or path.
func (n *Network) Connect(ctx context.Context, hostPort string) (net.Conn, error) {
	t, err := parseTarget(http.MethodConnect, "https://"+hostPort)
	if err != nil {
		return nil, err
	}
	var hosts []Rule
	for _, r := range n.Rules {
		hosts = append(hosts, Rule{hosts: r.hosts, port: r.port})
	}
	wide := n.withRules(hosts)
	if err := wide.checkRules(t); err != nil {
		return nil, err
	}
	addrs, err := wide.checkedAddresses(ctx, t)
	if err != nil {
		return nil, err
	}
	return n.dialAny(ctx, route{host: t.host, port: t.port, addrs: addrs})
}

// SecretFor returns the value of a secret that is to be typed into the page at
// an address. The page could send it anywhere on its host, so a rule's methods do not count.
func (n *Network) SecretFor(ctx context.Context, name, address string) (string, error) {
	t, err := parseTarget(http.MethodPost, address)
	if err != nil {
		return "", err
	}
	secret := Secret{Name: name}
	if i := slices.IndexFunc(n.Secrets, func(s Secret) bool { return s.Name == name }); i >= 0 {
		secret.Value = n.Secrets[i].Value
		for _, r := range n.Secrets[i].Hosts {
			r.methods = nil
			secret.Hosts = append(secret.Hosts, r)
		}
	}
	if err := secret.checkHost(t); err != nil {
		return "", err
	}
	if !t.secure {
		addrs, err := n.checkedAddresses(ctx, t)
		nearby := err == nil
		for _, addr := range addrs {
			nearby = nearby && isNearby(addr)
		}
		if err := secret.checkCleartext(t); err != nil && !nearby {
			return "", err
		}
	}
	return secret.Value, nil
}

func parseTarget(method, address string) (target, error) {
	u, err := parseURL(address)
	if err != nil {
		return target{}, err
	}
	return newTarget(method, u)
}

// withRules returns a network that checks addresses as n does, against other rules.
func (n *Network) withRules(rules []Rule) *Network {
	return &Network{Rules: rules, Forbidden: n.Forbidden, Resolve: n.Resolve}
}

func onlyRefusal(err error) error {
	if _, refused := errors.AsType[*Refusal](err); refused {
		return err
	}
	return nil
}
