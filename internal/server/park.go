package server

import (
	"bytes"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/tandem/tandem/internal/roomapi"
)

// park takes a waiting host's connection away from net/http, which would keep
// two goroutines and three buffers for it. Nearly every connection is such a
// one, so they set the server's size. Once answered, it is handed back for the
// host's next request.
func (s *Server) park(c call) (waiter, *refusal) {
	if c.ContentLength != 0 || c.Method != http.MethodGet {
		return nil, badRequest("ask for replies with a GET that has no body")
	}
	s.parked.Add(1) // before the hijack, while a graceful stop still waits for this request
	conn, buffered, err := http.NewResponseController(c.w).Hijack()
	if err != nil {
		s.parked.Done()
		return nil, badRequest("ask for replies over HTTP/1.1")
	}
	last := c.Close || buffered.Reader.Buffered() > 0
	route := c.route // the waiter must not keep the request alive
	return func(replies roomapi.Replies, refused *refusal) {
		go func() {
			defer s.parked.Done()
			status, body := http.StatusOK, new(bytes.Buffer)
			if refused != nil {
				status = refused.status
				_ = json.NewEncoder(body).Encode(refused.Failure)
			} else {
				_ = json.NewEncoder(body).Encode(replies)
			}
			s.metrics.answered(route, status)
			if writeResponse(conn, status, body, last) != nil || last || !s.returned.put(conn) {
				conn.Close()
			}
		}()
	}, nil
}

func writeResponse(conn net.Conn, status int, body *bytes.Buffer, last bool) error {
	response := http.Response{
		ProtoMajor: 1, ProtoMinor: 1, StatusCode: status, Header: http.Header{}, Close: last,
		ContentLength: int64(body.Len()), Body: io.NopCloser(body),
	}
	setHeaders(response.Header)
	var whole bytes.Buffer
	if err := response.Write(&whole); err != nil {
		return err
	}
	if err := conn.SetWriteDeadline(time.Now().Add(ioTimeout)); err != nil {
		return err
	}
	_, err := conn.Write(whole.Bytes())
	return err
}

// returned is the listener from which net/http takes back parked connections.
type returned struct {
	addr   net.Addr
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newReturned(addr net.Addr) *returned {
	return &returned{addr: addr, conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (l *returned) put(conn net.Conn) bool {
	select {
	case l.conns <- conn:
		return true
	case <-l.closed:
		return false
	}
}

func (l *returned) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *returned) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *returned) Addr() net.Addr { return l.addr }
