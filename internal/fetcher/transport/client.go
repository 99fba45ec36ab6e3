// Package transport sends one request, directly or through an exit.
//
// A request takes two steps, so that the caller can decide at the last moment:
// [Client.Connect] sends nothing to the origin that counts as a request, and
// [Exchange.Send] writes exactly one. Nothing is repeated and no redirect is followed.
//
// net/http's own transport is not used, because it repeats a request when a
// reused connection fails, and the repeat would have no permit. HTTP/1.1 is
// written and read here, on the caller's goroutine.
// HTTP/2 runs on connections of net/http that only this package's pool hands out.
package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/tactfetch/tact/exits"
	"github.com/tactfetch/tact/internal/fetcher/netguard"
	"github.com/tactfetch/tact/internal/lookup"
	"github.com/tactfetch/tact/internal/machine"
	"github.com/tactfetch/tact/internal/web/weburl"
)

// maxHeaderBytes bounds the status line and headers of a reply. It is curl's limit, which is above Chromium's.
const maxHeaderBytes = 300 << 10

// Config holds a client's settings.
type Config struct {
	// ConnectTimeout bounds a lookup, connection, proxy handshake and TLS together.
	ConnectTimeout time.Duration
	// Timeout runs from writing a request to the end of its reply.
	Timeout time.Duration
	// ExtendTimeout lets a body of known length go on past Timeout while it keeps a steady speed.
	ExtendTimeout bool
	// Insecure accepts any certificate and old TLS from origins.
	Insecure bool
	NoHTTP2  bool
	// AllowHost is asked about a host that has a private address. Nil refuses all such.
	AllowHost func(ctx context.Context, host string) bool
	// Relay is where this process listens as a proxy, if it does. That address is never dialled.
	Relay netip.AddrPort
	// RootCAs are the system's if nil.
	RootCAs *x509.CertPool
	// DNS is the resolver to ask, or zero for the system's.
	DNS netip.AddrPort
	// MaxSockets bounds the sockets of connections and of their lookups together. Zero sets no bound.
	MaxSockets int
}

// Client keeps connections open between requests. It is safe for concurrent use.
type Client struct {
	config   Config
	pool     *pool
	names    *lookup.Resolver
	http2    *http.Transport
	sessions tls.ClientSessionCache
	quirks   *quirkTable
}

// NewClient returns a client. Its owner calls [Client.Sweep] now and then, and
// [Client.Close] at the end.
func NewClient(config Config) *Client {
	return &Client{
		config: config, pool: newPool(cmp.Or(config.MaxSockets, machine.NoFileLimit)),
		names: lookup.New(lookup.Config{Server: config.DNS, Timeout: config.ConnectTimeout}),
		http2: newHTTP2Transport(), sessions: tls.NewLRUClientSessionCache(maxSessions), quirks: newQuirkTable(),
	}
}

// Request is one request. Its URL starts with a site in normal form, and its headers are valid.
type Request struct {
	URL string
	// Method is GET if it is empty.
	Method  string
	Headers []Header
	// Timeout takes the place of the client's, as a total, unless it is zero.
	Timeout time.Duration
	// Streams makes the timeout one for each silence of the origin's, and not a total.
	Streams bool
	// CutOff, if set, ends the wait for the head of the reply.
	CutOff context.Context
	// Body is for a request that streams, and may be nil. BodyLength is its size, or -1.
	// It is read on another goroutine, maybe until after the response is closed.
	Body       io.Reader
	BodyLength int64
}

// Header is one line of a request.
type Header struct{ Name, Value string }

func (r *Request) method() string { return cmp.Or(r.Method, http.MethodGet) }

// Exchange is the use of a connection for one request and its reply. The caller
// must call either Send or Release, once.
type Exchange struct {
	// Resolved reports that a name was looked up to make the connection, and not found in the cache.
	Resolved bool
	// Unverified reports a connection that only [Config.Insecure] allowed.
	Unverified bool
	// Address is the server's IP address. It is empty through a proxy, and if no connection was made.
	Address string

	client *Client
	conn   *conn
	site   string
	// These are set once the request is known.
	timeout time.Duration
	extends bool
}

// Connect prepares an exchange with a site, on an open connection if there is one.
// Connections belong to the *Exit that they were made through. A proxy is told userAgent.
func (c *Client) Connect(ctx context.Context, exit *exits.Exit, site, userAgent string) (Exchange, *Failure) {
	return c.connect(ctx, exit, site, userAgent, false)
}

// ConnectToUpgrade is [Client.Connect] for a request that switches protocols. That takes
// HTTP/1.1, and through a proxy a tunnel.
func (c *Client) ConnectToUpgrade(ctx context.Context, exit *exits.Exit, site, userAgent string) (Exchange, *Failure) {
	return c.connect(ctx, exit, site, userAgent, true)
}

func (c *Client) connect(ctx context.Context, exit *exits.Exit, site, userAgent string, upgrades bool) (Exchange, *Failure) {
	r := route{exit: exit, site: site}
	r.noHTTP2 = weburl.IsHTTPS(site) && (upgrades || c.config.NoHTTP2 || c.quirks.has(site, needsHTTP1))
	if r.proxied() {
		// The proxy resolves the name, so only the name itself can be checked.
		host := weburl.HostOf(site)
		literal, _ := netip.ParseAddrPort(address(site)) // zero for a name
		if failure := cmp.Or(c.checkAllowed(ctx, host, netguard.Host(host)), c.checkNotRelay(site, literal)); failure != nil {
			return Exchange{}, failure
		}
		if exit.Kind != exits.SOCKS5 && !weburl.IsHTTPS(site) && !upgrades {
			r.site = ""
		}
	}
	if conn := c.pool.take(r, time.Now()); conn != nil {
		return Exchange{Unverified: conn.unverified, Address: conn.server, client: c, conn: conn, site: site}, nil
	}
	d := &connector{Client: c, route: r, userAgent: userAgent}
	conn, failure := d.open(ctx)
	return Exchange{Resolved: d.resolved, Unverified: failure == nil && conn.unverified, Address: d.server, client: c, conn: conn, site: site}, failure
}

// Release ends the exchange without a request. Its connection stays open.
func (x Exchange) Release() {
	if x.conn.http2 != nil {
		x.conn.http2.Release()
	}
	x.client.pool.put(x.conn, time.Now())
}

// Send writes the request and reads the head of the reply. The caller closes the response.
func (x Exchange) Send(r *Request) (*Response, *Failure) {
	x.timeout = cmp.Or(r.Timeout, x.client.config.Timeout)
	x.extends = r.Timeout == 0 && x.client.config.ExtendTimeout
	if x.conn.http2 != nil {
		return x.sendHTTP2(r)
	}
	return x.sendHTTP1(r)
}

// Sweep closes the connections that have been idle too long.
func (c *Client) Sweep(now time.Time) {
	c.pool.regrow(now)
	c.pool.closeAll(func(conn *conn) bool { return conn.idle != nil && now.Sub(conn.idleSince) >= idleTimeout })
}

// Connections counts the open connections.
func (c *Client) Connections() int { return c.pool.size() }

// Drop closes all connections through an exit, also those in use.
func (c *Client) Drop(exit *exits.Exit) {
	c.pool.closeAll(func(conn *conn) bool { return conn.route.exit == exit })
}

// Close closes all connections, also those in use, and ends the lookups.
func (c *Client) Close() {
	c.names.Close()
	c.pool.closeAll(func(*conn) bool { return true })
}

// address returns the host and port of a site.
func address(site string) string {
	host := weburl.AuthorityOf(site)
	switch {
	case strings.LastIndexByte(host, ':') > strings.LastIndexByte(host, ']'):
		return host
	case weburl.IsHTTPS(site):
		return host + ":443"
	}
	return host + ":80"
}
