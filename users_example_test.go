package tandem_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/arche"
	"github.com/tandem/tandem/tandemtest"
)

// panicking stands in for the *testing.T that an example lacks.
type panicking struct{}

func (panicking) Helper()                           {}
func (panicking) Errorf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
func (panicking) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

// A player's Wi-Fi fails for ten seconds. The game does nothing but draw the state.
func ExampleSession_Users() {
	net := tandemtest.New(panicking{}, arche.ECS, schema)
	host, ann := net.Host(tandem.WithName("Hal")), net.Join(tandem.WithName("Ann"))
	net.Settle()
	show := func() {
		for _, user := range host.Session.Users() {
			fmt.Print(user.Name, " is ", user.Presence, "; ")
		}
		fmt.Println("Ann's game is", ann.Session.State())
	}

	net.Partition(ann)
	net.Run(10 * time.Second)
	show()
	net.Heal()
	net.Settle()
	show()
	// Output:
	// Hal is connected; Ann is dropped; Ann's game is reconnecting
	// Hal is connected; Ann is connected; Ann's game is playing
}

// The host's AI drives a car while its owner is away, for a minute at most.
func ExampleAbsence() {
	net := tandemtest.New(panicking{}, arche.ECS, schema)
	host, ann := net.Host(), net.Join()
	car := ann.Spawn(Position{}, tandem.Recoverable{WhileAway: tandem.RunByHost, KeepFor: time.Minute})
	net.Settle()

	ann.Crash()
	net.Run(10 * time.Second)
	fmt.Println("the host drives:", host.Has(car, tandem.Mine{}))
	ann.Rejoin()
	net.Settle()
	fmt.Println("Ann drives:", ann.Has(car, tandem.Mine{}))
	// Output:
	// the host drives: true
	// Ann drives: true
}

func ExampleWithAuthenticate() {
	accounts := map[string]tandem.UserID{"ann's token": "ann@example.org"}
	net := tandemtest.New(panicking{}, arche.ECS, schema)
	net.Host(tandem.WithAuthenticate(func(_ context.Context, applicant tandem.Applicant) (tandem.UserID, error) {
		if id, ok := accounts[string(applicant.Token)]; ok {
			return id, nil
		}
		return "", errors.New("sign in again")
	}))
	ann, eve := net.Join(tandem.WithToken([]byte("ann's token"))), net.Join()
	net.Settle()
	fmt.Println(ann.Session.Me())
	fmt.Println(eve.Session.Err())
	// Output:
	// ann@example.org
	// tandem: the host could not confirm who this user is (sign in again)
}

// In a game with accounts, signing in on a second machine can sign the first out.
func ExampleWithCollisionPolicy() {
	net := tandemtest.New(panicking{}, arche.ECS, schema)
	net.Host(
		tandem.WithCollisionPolicy(tandem.AlwaysReconnect),
		tandem.WithAuthenticate(func(context.Context, tandem.Applicant) (tandem.UserID, error) { return "ann", nil }),
	)
	desktop := net.Join()
	net.Settle()
	laptop := net.Join()
	net.Run(time.Second)
	fmt.Println(laptop.Session.State(), errors.Is(desktop.Session.Err(), tandem.ErrReplaced))
	// Output: playing true
}

func ExampleSession_Ban() {
	net := tandemtest.New(panicking{}, arche.ECS, schema)
	host, eve := net.Host(), net.Join()
	net.Settle()
	if err := host.Session.Ban(eve.User(), "no cheating"); err != nil {
		panic(err)
	}
	net.Run(time.Second)
	fmt.Println(eve.Session.Err())
	// Output: tandem: banned from this session (no cheating)
}
