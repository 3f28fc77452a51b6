package rendezvous_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tandem/tandem/internal/rendezvous"
	"github.com/tandem/tandem/internal/server"
)

func Example() {
	ctx := context.Background()
	// This stands in for `tandem serve`.
	local, err := server.Start(server.Config{HTTP: "127.0.0.1:0", UDP: []string{"127.0.0.1:0"}})
	if err != nil {
		log.Fatal(err)
	}
	defer local.Shutdown(ctx) //nolint:errcheck // it has no relays to cut

	client, _ := rendezvous.NewClient(local.URL(), nil)
	status, replies := make(chan error, 1), make(chan string, 1)
	host := client.Host(rendezvous.HostConfig{
		Key:      []byte("the session's secret key"),
		Listing:  rendezvous.Listing{Game: "chess", Invite: "the-invite"},
		OnStatus: func(err error) { status <- err },
		OnReply:  func(reply string) { replies <- reply },
	})
	defer host.Close()
	fmt.Println(host.Code(), <-status)

	_, invite, _ := client.LookUp(ctx, host.Code())
	fmt.Println(invite, client.Reply(ctx, host.Code(), "the-reply"), <-replies)
	// Output:
	// FCJ-XNJ-XBM <nil>
	// the-invite <nil> the-reply
}
