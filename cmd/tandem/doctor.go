package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"time"

	"github.com/tandem/tandem/internal/portmap"
	"github.com/tandem/tandem/internal/rendezvous"
	"github.com/tandem/tandem/transport"
)

// diagnosisPoll is how often the endpoint is asked whether it has its answers.
const diagnosisPoll = 10 * time.Millisecond

// errProblems sets the exit status when the report has named a problem.
var errProblems = errors.New("tandem: the doctor found problems")

// An exam is what the command line asks to have tried.
type exam struct {
	transport.Config
	server  *rendezvous.Client
	ownSTUN bool
	mapPort bool
}

func doctor(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	e := exam{Config: transport.Config{STUN: transport.DefaultSTUN()}}
	flags := newFlags("doctor", stderr)
	asJSON := flags.Bool("json", false, "print one JSON object")
	flags.TextVar(&e.Listen, "listen", netip.AddrPort{}, "the local UDP `address` to try (default: any)")
	flags.BoolVar(&e.mapPort, "portmap", false, "also ask the router to map the port, and remove the mapping again")
	flags.Func("stun", "STUN servers, as `host:port,…` or none (default "+strings.Join(e.STUN, ",")+")", func(value string) error {
		if e.STUN, e.ownSTUN = commaList(value), true; value == "none" {
			e.STUN = nil
		}
		return nil
	})
	flags.Func("server", "try a rendezvous server's `URL`, with its STUN and TURN", func(value string) (err error) {
		e.server, err = rendezvous.NewClient(value, nil)
		return err
	})
	// Not a flags.Func, whose error would print the password.
	relay := flags.String("turn", "", "try a relay, as `USER:PASSWORD@HOST:PORT`")
	if err := parse(flags, args); err != nil {
		return err
	}
	if *relay != "" {
		at := strings.LastIndexByte(*relay, '@')
		user, password, ok := strings.Cut((*relay)[:max(at, 0)], ":")
		if !ok {
			fmt.Fprintln(stderr, "tandem: write -turn as USER:PASSWORD@HOST:PORT")
			return errUsage
		}
		e.Relay = transport.Relay{Addr: (*relay)[at+1:], Username: user, Password: password}
	}

	r, err := e.run(ctx)
	if err != nil {
		return err
	}
	if *asJSON {
		err = json.NewEncoder(stdout).Encode(r)
	} else {
		err = r.print(stdout)
	}
	if err == nil && len(r.Problems) > 0 {
		return errProblems
	}
	return err
}

func (e exam) run(ctx context.Context) (report, error) {
	var problems []error
	if e.server != nil {
		servers, err := e.server.Servers(ctx)
		if problems = append(problems, err); err == nil && !e.ownSTUN {
			e.STUN = servers.STUN
		}
		if e.Relay.Addr == "" {
			e.Relay = transport.Relay{Addr: servers.Relay, Username: servers.Username, Password: servers.Password}
		}
	}
	key, err := transport.NewSessionKey(nil)
	if err != nil {
		return report{}, err
	}
	endpoint, err := transport.Open(e.Config)
	if err != nil {
		return report{}, err
	}
	defer func() {
		endpoint.Close(0, "")
		<-endpoint.Done()
	}()
	// Only an endpoint in use asks for a relay. Nobody is given the invite.
	if err := endpoint.Host(key); err != nil {
		return report{}, err
	}
	if e.mapPort {
		problems = append(problems, tryMapping(endpoint))
	}
	for !endpoint.Diagnosis().Ready && ctx.Err() == nil {
		time.Sleep(diagnosisPoll)
	}
	return newReport(endpoint.Diagnosis(), problems), ctx.Err()
}

// tryMapping returns within portmap.Timeout.
func tryMapping(endpoint *transport.Endpoint) error {
	first := make(chan error, 1)
	mapper := portmap.Map(portmap.Config{Port: endpoint.LocalAddr().Port(), OnChange: func(m portmap.Mapping, err error) {
		endpoint.SetMappedAddr(m.Public)
		select {
		case first <- err:
		default:
		}
	}})
	defer mapper.Close()
	return <-first
}
