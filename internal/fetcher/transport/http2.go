package transport

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"golang.org/x/net/http2"

	"github.com/tactfetch/tact/event"
	"github.com/tactfetch/tact/internal/web/weburl"
)

const (
	// streamWindow is how much of one body a server may send ahead of our reading.
	streamWindow = 512 << 10
	// Past its own limit on headers, net/http drops the whole connection and does
	// not say why. So that limit is set well above ours.
	fatalHeaderBytes = 2 * maxHeaderBytes
)

type streamKey struct{}

// newHTTP2Transport returns a transport that never dials: it starts HTTP/2 on
// the connection that it finds in the context.
func newHTTP2Transport() *http.Transport {
	return &http.Transport{
		DialTLSContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return ctx.Value(streamKey{}).(net.Conn), nil
		},
		ForceAttemptHTTP2:      true,
		DisableCompression:     true,
		MaxResponseHeaderBytes: fatalHeaderBytes,
		HTTP2:                  &http.HTTP2Config{MaxReceiveBufferPerStream: streamWindow, MaxReadFrameSize: 64 << 10},
	}
}

func (d *connector) startHTTP2(ctx context.Context, c *conn) error {
	client, err := d.http2.NewClientConn(context.WithValue(ctx, streamKey{}, c.stream), "https", address(d.route.site))
	if err != nil {
		return err
	}
	if err := client.Reserve(); err != nil {
		return err
	}
	d.pool.share(c, client)
	return nil
}

func (x Exchange) sendHTTP2(request *Request) (*Response, *Failure) {
	header := make(http.Header, len(request.Headers))
	for _, h := range request.Headers {
		header[h.Name] = append(header[h.Name], h.Value)
	}
	if header["User-Agent"] == nil {
		header["User-Agent"] = nil // or net/http would add its own
	}
	// net/url would escape the target anew; in this form it passes untouched.
	target := &url.URL{Scheme: "https", Host: weburl.AuthorityOf(x.site), Opaque: request.URL[len("https:"):]}
	ctx, cancel := context.WithCancel(context.Background())
	r := &Response{exchange: x, clock: x.startClock(time.Now()), timer: time.AfterFunc(x.timeout, cancel), cancel: cancel, streams: request.Streams}
	sent := &http.Request{Method: request.method(), URL: target, Header: header}
	if request.Body != nil {
		r.upload = newUpload(r, request.Body)
		sent.Body, sent.ContentLength = io.NopCloser(r.upload), request.BodyLength
	}
	endWatch := r.watchCutOff(request)
	reply, err := x.conn.http2.RoundTrip(sent.WithContext(ctx)) //nolint:bodyclose // by endHTTP2
	if cutOff := endWatch(); cutOff != nil {
		r.Close()
		return nil, cutOff
	}
	if err != nil {
		if ctx.Err() != nil {
			err = os.ErrDeadlineExceeded
		}
		// Unless the server has reset just this stream, the connection may be dead with no sign of it.
		clientFailure := r.upload.failure()
		r.reusable = clientFailure != nil || errors.As(err, new(http2.StreamError))
		r.Close()
		if clientFailure != nil {
			return nil, clientFailure
		}
		return nil, x.http2Failure(err)
	}
	r.setHead(reply, time.Now())
	r.reusable = true
	if headerBytes(reply.Header) > maxHeaderBytes {
		r.Close()
		return nil, x.headFailure(errHeadTooLarge)
	}
	if !isStatus(r.Status) { // net/http takes any number
		r.Close()
		return nil, fail(event.FaultReset, "no usable reply: its status is %d", r.Status)
	}
	return r, nil
}

// net/http does not export the errors of a whole connection, so their texts must do. Tests hold it to them.
var (
	untouchedByServer = regexp.MustCompile(`REFUSED_STREAM|graceful shutdown GOAWAY|received GOAWAY from server|client conn (not usable|is closed|could not be established)`)
	asksForHTTP1      = regexp.MustCompile(`HTTP_1_1_REQUIRED|INADEQUATE_SECURITY`)
	breaksHTTP2       = regexp.MustCompile(`PROTOCOL_ERROR|COMPRESSION_ERROR|FLOW_CONTROL_ERROR|FRAME_SIZE_ERROR|frame too large|malformed response`)
)

// http2Failure classifies an error that came before the reply's head.
func (x Exchange) http2Failure(err error) *Failure {
	text := err.Error()
	x.noteBrokenHTTP2(err)
	switch {
	case asksForHTTP1.MatchString(text):
		return fail(event.FaultUnprocessed, "the server asks for HTTP/1.1 in place of HTTP/2")
	case untouchedByServer.MatchString(text) && !strings.Contains(text, "ENHANCE_YOUR_CALM"):
		return failAt(event.FaultUnprocessed, "the server did not take the request up", err)
	}
	failure := x.headFailure(err)
	if failure.Fault == event.FaultReset && breaksHTTP2.MatchString(text) {
		failure.Text += "; the next try uses HTTP/1.1, as all do under --no-http2"
	}
	return failure
}

func (x Exchange) noteBrokenHTTP2(err error) {
	if text := err.Error(); asksForHTTP1.MatchString(text) || breaksHTTP2.MatchString(text) {
		x.client.quirks.add(x.site, needsHTTP1)
	}
}

// headerBytes returns the size that the headers would have in HTTP/1.1, so that
// one limit serves both protocols.
func headerBytes(header http.Header) (size int) {
	for name, values := range header {
		for _, value := range values {
			size += len(name) + len(": \r\n") + len(value)
		}
	}
	return size
}

func (r *Response) endHTTP2() {
	inTime := r.timer.Stop() || r.streams // whose timer rests between reads
	r.reusable = r.reusable && inTime
	r.cancel()
	if r.body != nil {
		r.body.Close()
	}
}
