package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/tactfetch/tact/event"
	"github.com/tactfetch/tact/exits"
	"github.com/tactfetch/tact/internal/fetcher/netguard"
	"github.com/tactfetch/tact/internal/machine"
	"github.com/tactfetch/tact/internal/web/weburl"
)

// connector makes one connection.
type connector struct {
	*Client
	route     route
	userAgent string
	resolved  bool   // the origin's name was looked up
	server    string // the origin's address, once it has been reached
}

func (r route) proxied() bool { return r.exit.Kind != exits.Direct }

func (d *connector) open(ctx context.Context) (*conn, *Failure) {
	return d.establish(ctx, func(c *conn) *Failure {
		if d.route.proxied() {
			if failure := d.greetProxy(c); failure != nil || d.route.forwards() {
				return failure
			}
			if failure := c.tunnel(address(d.route.site), d.userAgent); failure != nil {
				return failure
			}
		}
		if !weburl.IsHTTPS(d.route.site) {
			return nil
		}
		return d.startTLS(ctx, c)
	})
}

// establish dials and then runs setUp, both within the connect timeout.
func (d *connector) establish(ctx context.Context, setUp func(*conn) *Failure) (*conn, *Failure) {
	deadline := time.Now().Add(d.config.ConnectTimeout)
	hasRoom := d.pool.beginDial()
	if !hasRoom {
		return nil, &Failure{Shortage: true, Text: "all that the limit on open files allows are in use; raise it (ulimit -n)"}
	}
	socket, failure := d.dial(ctx, deadline)
	if failure != nil {
		d.pool.cancelDial()
		return nil, failure
	}
	c := d.pool.add(d.route, socket.(*net.TCPConn), d.server)
	_ = socket.SetDeadline(deadline) // a closed socket fails its next use
	stop := context.AfterFunc(ctx, func() { socket.Close() })
	failure = setUp(c)
	cancelled := !stop()
	if cancelled && failure == nil {
		failure = failAt(event.FaultNetwork, "connect", ctx.Err())
	}
	if failure != nil {
		d.pool.discard(c)
		return nil, failure
	}
	_ = socket.SetDeadline(time.Time{})
	return c, nil
}

func (d *connector) dial(ctx context.Context, deadline time.Time) (net.Conn, *Failure) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	exit := d.route.exit
	if d.route.proxied() {
		socket, _, err := d.reach(ctx, &net.Dialer{ControlContext: d.guardProxy}, exit.Address)
		if err != nil {
			return nil, proxyDialFailure(err)
		}
		return socket, nil
	}
	dialer := &net.Dialer{ControlContext: d.guardAddress}
	if exit.Address != "" {
		dialer.LocalAddr = &net.TCPAddr{IP: net.ParseIP(exit.Address)}
	}
	target := address(d.route.site)
	socket, lookedUp, err := d.reach(ctx, dialer, target)
	d.resolved = lookedUp
	if err != nil {
		return nil, dialFailure(target, err)
	}
	if server, ok := socket.RemoteAddr().(*net.TCPAddr); ok {
		d.server = server.IP.String()
	}
	return socket, nil
}

var errOtherVersion = errors.New("no address of the exit's IP version")

// reach looks up the host of target, which has a port too, and connects to it.
func (c *Client) reach(ctx context.Context, dialer *net.Dialer, target string) (_ net.Conn, lookedUp bool, err error) {
	defer func() {
		if machine.LacksFiles(err) {
			c.pool.shrink(time.Now())
		}
	}()
	host, portText, splitErr := net.SplitHostPort(target)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err := cmp.Or(splitErr, portErr); err != nil {
		return nil, false, err
	}
	answer, err := c.names.Lookup(ctx, time.Now(), host)
	if err != nil {
		return nil, false, err
	}
	addresses := answer.Addresses
	if bound, isBound := dialer.LocalAddr.(*net.TCPAddr); isBound && !bound.IP.IsUnspecified() {
		addresses = slices.DeleteFunc(slices.Clone(addresses), func(a netip.Addr) bool { return a.Is4() != (bound.IP.To4() != nil) })
	}
	if len(addresses) == 0 {
		return nil, answer.Fresh, errOtherVersion
	}
	socket, err := dialAny(ctx, dialer, addresses, uint16(port))
	if _, isRefused := errors.AsType[*Failure](err); err != nil && !isRefused && !isShortage(err) {
		c.names.Forget(host) // the server may have moved
	}
	return socket, answer.Fresh, err
}

// guardAddress checks each address just before it is dialled. An earlier check
// could be passed by an odd spelling, or by a name whose records then change.
func (d *connector) guardAddress(ctx context.Context, _, dialled string, _ syscall.RawConn) error {
	host := weburl.HostOf(d.route.site)
	target, _ := netip.ParseAddrPort(dialled) // the zero address is not public
	if failure := d.checkAllowed(ctx, host, netguard.Address(target.Addr())); failure != nil {
		return failure
	}
	if failure := d.checkNotRelay(d.route.site, target); failure != nil {
		return failure
	}
	return nil
}

// checkNotRelay refuses a site at the relay's own address, where a request would come round again.
func (c *Client) checkNotRelay(site string, target netip.AddrPort) *Failure {
	if netguard.Reaches(target, c.config.Relay) {
		return &Failure{Refused: true, Text: weburl.AuthorityOf(site) + " is this relay itself"}
	}
	return nil
}

func (d *connector) guardProxy(_ context.Context, _, dialled string, _ syscall.RawConn) error {
	if target, _ := netip.ParseAddrPort(dialled); netguard.Reaches(target, d.config.Relay) {
		return errors.New("it is this relay itself")
	}
	return nil
}

// checkAllowed refuses a host whose address is not public, unless AllowHost allows it.
func (c *Client) checkAllowed(ctx context.Context, host string, class netguard.Class) *Failure {
	switch {
	case class == netguard.Public, c.config.AllowHost != nil && c.config.AllowHost(ctx, host):
		return nil
	case ctx.Err() != nil: // no answer is not a refusal
		return failAt(event.FaultNetwork, "ask whether "+host+" is allowed", ctx.Err())
	}
	// The address is left out: whoever can submit URLs need not learn the network's map.
	return &Failure{Refused: true, Text: fmt.Sprintf("%s leads to a %s address; --allow-private permits that", host, class)}
}
