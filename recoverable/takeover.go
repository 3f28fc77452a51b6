package recoverable

import (
	"fmt"
	"slices"
	"time"

	"github.com/tandem/tandem/recoverable/internal/election"
)

// takeOverStagger is how much longer each standby waits than the one ranked above
// it, so that it hears of that one's taking over first.
const takeOverStagger = time.Second

// TakeOver makes a standby that has lost its host the host, without an election.
func (p *Party) TakeOver() error {
	g := p.guest
	switch {
	case p.host != nil:
		return nil
	case g == nil:
		return ErrEnded
	case g.conn != nil && g.conn.Silence() < election.Patience:
		return hostAlive(g.conn.Silence())
	case g.rank() < 0 && g.heirs.Secrets:
		return fmt.Errorf("%w (%s)", ErrNotStandby, secretsAdvice)
	case g.rank() < 0:
		return ErrNotStandby
	}
	p.now = p.endpoint.Now().Sub(p.began)
	g.listenToHost()
	if !p.node.Fork(p.now) {
		return hostAlive(p.node.Silence(p.now))
	}
	g.migrate()
	return nil
}

// hostAlive says how much longer a host must be silent to be taken for dead.
func hostAlive(silence time.Duration) error {
	const step = 100 * time.Millisecond
	wait := (max(election.Patience-silence, 1) + step - 1).Truncate(step)
	return fmt.Errorf("%w; ask it to hand over, or if it has just died, try again in %v", ErrHostAlive, wait)
}

// rank returns this guest's place among the standbys, or -1.
func (g *guest) rank() int {
	if !g.fit() {
		return -1
	}
	return slices.Index(g.node.Roll().Standbys, g.node.Self().ID)
}

// meansToTakeOver reports whether [Config.TakeOver] applies.
func (g *guest) meansToTakeOver() bool {
	return g.config.TakeOver && g.conn == nil && !g.migrating && !g.greeted && g.rank() >= 0 && !g.reachesMajority()
}

func (g *guest) takeOverIfDue() {
	if g.meansToTakeOver() && g.clock-g.lostAt >= time.Duration(g.rank())*takeOverStagger {
		g.node.Fork(g.now) // it refuses for as long as the host was heard too lately
	}
}

// reachesMajority reports whether enough voters answer to hold an election. If they
// hold none, they still hear the host.
func (g *guest) reachesMajority() bool {
	voters, reached := g.node.Roll().Voters, 1
	for _, voter := range voters {
		if conn := g.connTo(voter.ID); conn != nil && voter.ID != g.node.Host() && conn.Silence() < 2*pathKeepAlive {
			reached++
		}
	}
	return 2*reached > len(voters)
}
