// Chat is a terminal chat between two people, on the transport alone.
//
//	go run ./examples/chat         hosts, and prints an invite
//	go run ./examples/chat INVITE  joins
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/signal"
	"strings"
	"time"
	"unicode"

	"github.com/tandem/tandem/transport"
)

const (
	// patience leaves a human time to paste a reply.
	patience = 10 * time.Minute
	// maxLine bounds what is typed, and what is shown of the other's line.
	maxLine = 64 << 10
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdin, os.Stdout)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, in io.Reader, out io.Writer) error {
	config := transport.Config{Game: "tandem-chat"}
	flags := flag.NewFlagSet("chat", flag.ContinueOnError)
	flags.TextVar(&config.Listen, "listen", netip.AddrPort{}, "the local UDP `address`")
	stun := flags.String("stun", strings.Join(transport.DefaultSTUN(), ","), "STUN `servers`, or none")
	passphrase := flags.String("passphrase", "", "the `words` that lock the invite")
	flags.Func("turn", "a relay, as `user:password@host:port`", func(text string) error {
		at := strings.LastIndex(text, "@")
		config.Relay.Addr = text[at+1:]
		config.Relay.Username, config.Relay.Password, _ = strings.Cut(text[:max(at, 0)], ":")
		return nil
	})
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *stun != "none" {
		config.STUN = strings.Split(*stun, ",")
	}

	endpoint, err := transport.Open(config)
	if err != nil {
		return err
	}
	defer func() {
		endpoint.Close(0, "")
		<-endpoint.Done()
	}()
	c := &chat{endpoint: endpoint, out: out}
	if flags.NArg() == 0 {
		err = c.host(*passphrase)
	} else {
		err = c.join(strings.Join(flags.Args(), " "), config.Game, *passphrase)
	}
	if err != nil {
		return err
	}
	return c.loop(ctx, readLines(in))
}

// readLines cuts a line that is too long to one byte over maxLine.
func readLines(in io.Reader) <-chan string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		reader := bufio.NewReaderSize(in, maxLine+1)
		for {
			line, more, err := reader.ReadLine()
			if err != nil {
				return
			}
			lines <- string(line)
			for more {
				_, more, _ = reader.ReadLine()
			}
		}
	}()
	return lines
}

type chat struct {
	endpoint *transport.Endpoint
	out      io.Writer
	code     func(transport.Invite) string // nil on the guest
	friend   *transport.Conn
}

func (c *chat) host(passphrase string) error {
	c.code = transport.Invite.Code
	if passphrase != "" {
		lock, err := transport.NewPassphrase(passphrase, nil)
		if err != nil {
			return err
		}
		c.code = func(invite transport.Invite) string { return invite.LockedCode(lock) }
	}
	key, err := transport.NewSessionKey(nil)
	if err != nil {
		return err
	}
	return c.endpoint.Host(key)
}

func (c *chat) join(code, game, passphrase string) error {
	invite, err := transport.UnlockInvite(code, game, passphrase)
	if err != nil {
		return err
	}
	fmt.Fprintln(c.out, "Connecting...")
	_, err = c.endpoint.Dial(invite, patience)
	return err
}

// loop is shaped like a game's: poll, read, write, flush.
func (c *chat) loop(ctx context.Context, lines <-chan string) error {
	for ticks := time.Tick(20 * time.Millisecond); ; c.endpoint.Flush() {
		select {
		case <-ctx.Done():
			return nil
		case line, ok := <-lines:
			if !ok {
				return nil
			}
			if err := c.typed(line); err != nil {
				fmt.Fprintln(c.out, err)
			}
		case <-ticks:
			for event, ok := c.endpoint.Poll(); ok; event, ok = c.endpoint.Poll() {
				if over, err := c.handle(event); over {
					return err
				}
			}
			c.read()
		}
	}
}

func (c *chat) typed(line string) error {
	switch {
	case len(line) > maxLine:
		return fmt.Errorf("that line is over %d bytes, so it was not sent; split it", maxLine)
	case c.friend != nil:
		return c.friend.SendMessage(0, []byte(line))
	case c.code != nil:
		return c.endpoint.Accept(line)
	}
	return errors.New("not connected yet, so that was not sent")
}

func (c *chat) handle(event transport.Event) (over bool, err error) {
	switch event.Kind {
	case transport.EventInvite:
		fmt.Fprintf(c.out, "Send your friend this invite. If they get a reply, paste it here.\n%s\n", c.code(event.Invite))
	case transport.EventReply:
		if c.friend == nil {
			fmt.Fprintf(c.out, "Send the host this reply.\n%s\n", event.Reply)
		}
	case transport.EventSTUNFailed, transport.EventRelayFailed:
		fmt.Fprintln(c.out, event.Err)
	case transport.EventConnected:
		if c.friend != nil {
			event.Conn.Close(0, "")
			break
		}
		c.friend = event.Conn
		c.endpoint.StopHosting()
		fmt.Fprintf(c.out, "Connected (%v). Type away; Ctrl-C leaves.\n", c.friend.Stats().Path)
	case transport.EventClosed:
		if c.friend != nil && event.Conn != c.friend {
			break
		}
		c.read()
		if errors.Is(event.Err, transport.ErrClosed) {
			fmt.Fprintln(c.out, "Your friend has left.")
			return true, nil
		}
		return true, event.Err
	}
	return false, nil
}

func (c *chat) read() {
	for c.friend != nil {
		line, ok := c.friend.ReadMessage(0)
		if !ok {
			return
		}
		fmt.Fprintf(c.out, "> %s\n", strings.Map(printable, string(line[:min(len(line), maxLine)])))
	}
}

// printable keeps the other's text from commanding the terminal.
func printable(r rune) rune {
	if unicode.IsGraphic(r) {
		return r
	}
	return unicode.ReplacementChar
}
