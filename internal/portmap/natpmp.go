package portmap

import (
	"context"
	"net/netip"
	"strings"
	"time"

	"github.com/jackpal/gateway"
	natpmp "github.com/jackpal/go-nat-pmp"
)

// pmpTimeout allows two tries, 250 ms apart. The library takes no context, so
// it also bounds how long a request holds up Close.
const pmpTimeout = 750 * time.Millisecond

// gatewayRouters speaks only to the default gateway: no other machine on the
// network has any business mapping our ports.
func gatewayRouters() ([]router, error) {
	ip, err := gateway.DiscoverGateway()
	if err != nil {
		return nil, err
	}
	addr, _ := netip.AddrFromSlice(ip)
	return []router{
		pmpRouter{natpmp.NewClientWithTimeout(ip, pmpTimeout)},
		newUPnPRouter(addr.Unmap(), ssdpGroup),
	}, nil
}

// pmpRouter speaks NAT-PMP (RFC 6886).
type pmpRouter struct{ client *natpmp.Client }

func (pmpRouter) protocol() Protocol { return NATPMP }

func (r pmpRouter) publicAddr(context.Context) (netip.Addr, error) {
	result, err := r.client.GetExternalAddress()
	if err != nil {
		return netip.Addr{}, pmpError(err)
	}
	return netip.AddrFrom4(result.ExternalIPAddress), nil
}

func (r pmpRouter) add(ctx context.Context, local, wanted uint16, lease time.Duration) (uint16, time.Duration, error) {
	if ctx.Err() != nil {
		return 0, 0, ErrNoRouter
	}
	result, err := r.client.AddPortMapping("udp", int(local), int(wanted), int(lease.Seconds()))
	if err != nil {
		return 0, 0, pmpError(err)
	}
	if result.MappedExternalPort == 0 || result.PortMappingLifetimeInSeconds == 0 {
		return 0, 0, refused(NATPMP, "it granted no port")
	}
	return result.MappedExternalPort, time.Duration(result.PortMappingLifetimeInSeconds) * time.Second, nil
}

func (r pmpRouter) remove(_ context.Context, local, _ uint16) error {
	_, err := r.client.AddPortMapping("udp", int(local), 0, 0)
	return err
}

// pmpError tells a refusal from silence. The library's errors are only text.
func pmpError(err error) error {
	if _, code, ok := strings.Cut(err.Error(), "result code "); ok {
		return refused(NATPMP, "result code "+code)
	}
	return ErrNoRouter
}
