package rendezvous

import (
	"context"
	"time"

	"github.com/tandem/tandem/internal/roomapi"
)

func (c *Client) SetTimeout(timeout time.Duration) { c.timeout = timeout }

// HostOnce makes each of a host's two requests once, whatever the first brings.
func (c *Client) HostOnce(ctx context.Context, onReply func(string)) [2]error {
	h := &Host{client: c, config: HostConfig{OnReply: onReply}, token: roomapi.NewToken(nil)}
	_, registering := h.register(ctx, Listing{})
	_, collecting := h.collect(ctx, 0)
	return [2]error{registering, collecting}
}
