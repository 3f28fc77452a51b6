package server

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"
)

// cappedListener closes at once a connection that is over a limit.
type cappedListener struct {
	*net.TCPListener
	maxTotal, maxPerClient int

	mu        sync.Mutex
	total     int
	perClient tally[client]
}

func (l *cappedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.AcceptTCP()
		if err != nil {
			return nil, err
		}
		from := clientOf(addrPort(conn.RemoteAddr()).Addr())
		if l.admit(from) {
			return &countedConn{conn, sync.OnceFunc(func() { l.release(from) })}, nil
		}
		conn.Close()
	}
}

func (l *cappedListener) admit(from client) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.total >= l.maxTotal || l.perClient[from] >= l.maxPerClient {
		return false
	}
	l.total++
	l.perClient[from]++
	return true
}

func (l *cappedListener) release(from client) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.total--
	l.perClient.release(from)
}

type countedConn struct {
	*net.TCPConn
	release func()
}

func (c *countedConn) Close() error {
	c.release()
	return c.TCPConn.Close()
}

// A certificate follows its files, so that renewing it needs no restart.
type certificate struct {
	certFile, keyFile string
	log               *slog.Logger

	mu       sync.Mutex
	loaded   *tls.Certificate
	modified [2]time.Time
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	var modified [2]time.Time
	for i, name := range []string{c.certFile, c.keyFile} {
		if info, err := os.Stat(name); err == nil {
			modified[i] = info.ModTime()
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.loaded != nil && modified == c.modified {
		return c.loaded, nil
	}
	c.modified = modified
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	switch {
	case err == nil:
		c.loaded = &pair
	case c.loaded == nil:
		return nil, fmt.Errorf("%w: the TLS certificate and key must be a pair of PEM files: %w", ErrConfig, err)
	default:
		c.log.Warn("keeping the old TLS certificate", "error", err)
	}
	return c.loaded, nil
}
