package rendezvous

import "time"

func (c *Client) SetTimeout(timeout time.Duration) { c.timeout = timeout }
