// Package testcert makes TLS certificates for servers on loopback, in tests.
package testcert

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Cert is a self-signed certificate for 127.0.0.1.
type Cert struct {
	CertFile, KeyFile string
	// Trust is a client's configuration that accepts it.
	Trust *tls.Config
}

// New writes a fresh certificate and key into the test's folder.
func New(t testing.TB) Cert {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	check(err)

	folder := t.TempDir()
	cert := Cert{filepath.Join(folder, "cert.pem"), filepath.Join(folder, "key.pem"), &tls.Config{RootCAs: x509.NewCertPool()}}
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	cert.Trust.RootCAs.AppendCertsFromPEM(certPEM)
	check(os.WriteFile(cert.CertFile, certPEM, 0o600))
	check(os.WriteFile(cert.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
	return cert
}
