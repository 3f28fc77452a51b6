package portmap

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"time"

	"github.com/huin/goupnp"
	"github.com/huin/goupnp/soap"

	"github.com/tandem/tandem/internal/printable"
)

const (
	// maxDocument bounds what is read of a router's answer. Descriptions have a few kB.
	maxDocument, maxHeaders = 256 << 10, 16 << 10
	// maxFault bounds how much of a router's own words an error repeats.
	maxFault = 80
	// addTries is how many public ports are asked for.
	addTries = 4
	// firstUserPort is the lowest port that routers commonly map.
	firstUserPort = 1024

	faultConflict      = 718 // another machine has that public port
	faultOnlyPermanent = 725 // the router takes no lease but 0, for ever
)

// The services that map ports, best first. All three take the same arguments.
var services = []string{
	"urn:schemas-upnp-org:service:WANIPConnection:2",
	"urn:schemas-upnp-org:service:WANIPConnection:1",
	"urn:schemas-upnp-org:service:WANPPPConnection:1",
}

// upnpRouter speaks to a UPnP Internet Gateway Device.
type upnpRouter struct {
	gateway netip.Addr
	group   netip.AddrPort
	web     http.Client

	// Known once the device has been found.
	local   netip.Addr
	service *goupnp.Service
}

func newUPnPRouter(gateway netip.Addr, group netip.AddrPort) *upnpRouter {
	return &upnpRouter{gateway: gateway, group: group, web: http.Client{
		Transport: gatewayOnly{gateway, &http.Transport{DisableKeepAlives: true, MaxResponseHeaderBytes: maxHeaders}},
	}}
}

// gatewayOnly keeps a router's documents from sending us anywhere else, by a
// URL or a redirect, and from being endless.
type gatewayOnly struct {
	gateway netip.Addr
	next    http.RoundTripper
}

func (g gatewayOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	if !isOn(request.URL, g.gateway) {
		return nil, ErrNoRouter
	}
	response, err := g.next.RoundTrip(request)
	if err == nil {
		response.Body = struct {
			io.Reader
			io.Closer
		}{io.LimitReader(response.Body, maxDocument), response.Body}
	}
	return response, err
}

func (*upnpRouter) protocol() Protocol { return UPnP }

func (r *upnpRouter) publicAddr(ctx context.Context) (addr netip.Addr, err error) {
	if r.service != nil {
		return r.externalAddress(ctx)
	}
	found, ok := r.find(ctx)
	if !ok {
		return addr, ErrNoRouter
	}
	// A DSL router may list several connections, of which one is up.
	for _, r.service = range found {
		if addr, err = r.externalAddress(ctx); err == nil && addr.IsGlobalUnicast() {
			break
		}
	}
	return addr, err
}

func (r *upnpRouter) find(ctx context.Context) ([]*goupnp.Service, bool) {
	// Connecting a UDP socket sends nothing, and shows which address faces the router.
	probe, err := net.DialUDP("udp4", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(r.gateway, r.group.Port())))
	if err != nil {
		return nil, false
	}
	r.local = probe.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap()
	probe.Close()
	location, ok := search(ctx, r.local, r.gateway, r.group)
	if !ok {
		return nil, false
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location.String(), nil)
	if err != nil {
		return nil, false
	}
	response, err := r.web.Do(request)
	if err != nil {
		return nil, false
	}
	defer response.Body.Close()
	found := parseDescription(response.Body, location)
	return found, len(found) > 0
}

func parseDescription(document io.Reader, location *url.URL) (found []*goupnp.Service) {
	var root goupnp.RootDevice
	decoder := xml.NewDecoder(document)
	decoder.DefaultSpace = goupnp.DeviceXMLNamespace
	if decoder.Decode(&root) != nil {
		return nil
	}
	if base, err := url.Parse(root.URLBaseStr); err == nil && base.IsAbs() {
		location = base
	}
	root.SetURLBase(location)
	for _, kind := range services {
		found = append(found, root.Device.FindService(kind)...)
	}
	return found
}

// perform sends one action. Arguments are structs of strings, in the order that
// the specification gives.
func perform[In, Out any](ctx context.Context, r *upnpRouter, action string, in *In, out *Out) (fault int, err error) {
	client := soap.SOAPClient{EndpointURL: r.service.ControlURL.URL, HTTPClient: r.web}
	err = client.PerformActionCtx(ctx, r.service.ServiceType, action, in, out)
	if f, ok := errors.AsType[*soap.SOAPFaultError](err); ok {
		detail := f.Detail.UPnPError
		why := fmt.Sprintf("error %d, %s", detail.Errorcode, printable.Line(detail.ErrorDescription, maxFault))
		return detail.Errorcode, refused(UPnP, why)
	}
	if err != nil {
		return 0, ErrNoRouter
	}
	return 0, nil
}

func (r *upnpRouter) externalAddress(ctx context.Context) (netip.Addr, error) {
	var out struct{ NewExternalIPAddress string }
	_, err := perform(ctx, r, "GetExternalIPAddress", &struct{}{}, &out)
	addr, _ := netip.ParseAddr(out.NewExternalIPAddress) // empty when the router has none
	if !addr.Is4() {
		addr = netip.Addr{}
	}
	return addr, err
}

func (r *upnpRouter) add(ctx context.Context, local, wanted uint16, lease time.Duration) (uint16, time.Duration, error) {
	in := struct {
		NewRemoteHost, NewExternalPort, NewProtocol, NewInternalPort, NewInternalClient string
		NewEnabled, NewPortMappingDescription, NewLeaseDuration                         string
	}{"", "", "UDP", strconv.Itoa(int(local)), r.local.String(), "1", "tandem", strconv.Itoa(int(lease.Seconds()))}
	for try := 1; ; try++ {
		in.NewExternalPort = strconv.Itoa(int(wanted))
		fault, err := perform(ctx, r, "AddPortMapping", &in, &struct{}{})
		switch {
		case fault == faultConflict && try < addTries:
			wanted = uint16(firstUserPort + rand.IntN(1<<16-firstUserPort))
		case fault == faultOnlyPermanent && try < addTries:
			in.NewLeaseDuration = "0"
		default:
			return wanted, lease, err
		}
	}
}

func (r *upnpRouter) remove(ctx context.Context, _, public uint16) error {
	in := struct{ NewRemoteHost, NewExternalPort, NewProtocol string }{"", strconv.Itoa(int(public)), "UDP"}
	_, err := perform(ctx, r, "DeletePortMapping", &in, &struct{}{})
	return err
}
