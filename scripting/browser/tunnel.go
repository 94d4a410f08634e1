package browser

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"net"
	"net/http"
	"time"

	"foundry/scripting/internal/proxy"
)

const tlsHandshakeRecord = 0x16

// intercept answers a CONNECT to a host that is not granted whole. The proxy is
// itself the far end, and serves the requests inside like all others, so that a
// rule with a method or a path holds under TLS too.
func (p *gateway) intercept(w http.ResponseWriter, r *http.Request) {
	near, err := proxy.Accept(w)
	if err != nil {
		return
	}
	defer context.AfterFunc(r.Context(), func() { near.Close() })()
	inner := &tunnel{Conn: near, scheme: "http", hostPort: r.URL.Host}
	if first, _ := near.Ahead.Peek(1); len(first) == 1 && first[0] == tlsHandshakeRecord {
		inner.Conn, inner.scheme = tls.Server(near, p.certificate.config), "https"
	}
	p.tunnels.Hand(inner)
}

// tunnel is the inside of a CONNECT that the proxy serves itself.
type tunnel struct {
	net.Conn
	scheme, hostPort string
}

type tunnelKey struct{}

func withTunnel(ctx context.Context, conn net.Conn) context.Context {
	if t, ok := conn.(*tunnel); ok {
		return context.WithValue(ctx, tunnelKey{}, t)
	}
	return ctx
}

// certificate is what the proxy shows for any host. Its key is never stored, and
// only the one browser that is given its pin trusts it.
type certificate struct {
	config *tls.Config
	pin    string
}

func newCertificate() (certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return certificate{}, err
	}
	template := &x509.Certificate{
		DNSNames: []string{nowhere}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
	}
	template.Subject.CommonName = "Foundry's proxy"
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		return certificate{}, err
	}
	public, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
	if err != nil {
		return certificate{}, err
	}
	sum := sha256.Sum256(public)
	return certificate{
		config: &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}},
		pin:    base64.StdEncoding.EncodeToString(sum[:]),
	}, nil
}
