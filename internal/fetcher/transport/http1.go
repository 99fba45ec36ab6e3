package transport

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/tactfetch/tact/event"
	"github.com/tactfetch/tact/internal/web/weburl"
)

func (x Exchange) sendHTTP1(request *Request) (*Response, *Failure) {
	c := x.conn
	r := &Response{exchange: x, reader: newReader(c.stream), clock: x.startClock(time.Now()), streams: request.Streams}
	_ = c.socket.SetDeadline(r.clock.deadline) // a closed socket fails the write
	r.reader.scratch = x.appendRequest(r.reader.scratch[:0], request)
	endWatch := r.watchCutOff(request)
	reply, err := r.roundTripHTTP1(request) //nolint:bodyclose // closing would read an endless body to its end
	if cutOff := endWatch(); cutOff != nil {
		r.Close()
		return nil, cutOff
	}
	if err != nil {
		failure := cmp.Or(r.upload.failure(), x.headFailure(err))
		if r.upload == nil && c.closedBeforeRequest(err) {
			failure = fail(event.FaultUnprocessed, "the server closed an idle connection as the request set out")
		}
		r.Close()
		return nil, failure
	}
	if c.route.forwards() {
		page, failure := examineForwarded(reply)
		if failure != nil {
			r.Close()
			failure.Page = page
			return nil, failure
		}
		r.Page = page
		// tinyproxy hangs up after every reply, unannounced and sometimes late.
		reply.Close = reply.Close || strings.Contains(strings.Join(reply.Header["Via"], ","), "(tinyproxy")
	}
	r.setHead(reply, r.reader.firstByte)
	r.reusable = !reply.Close && reply.StatusCode != http.StatusSwitchingProtocols && !logsConnectionIn(request)
	c.replies++
	c.keepAlive = keepAlive(reply.Header["Keep-Alive"])
	return r, nil
}

// roundTripHTTP1 reads while it writes a body, since the reply may come before the end of that.
func (r *Response) roundTripHTTP1(request *Request) (*http.Response, error) {
	stream := r.exchange.conn.stream
	if _, err := stream.Write(r.reader.scratch); err != nil {
		return nil, err
	}
	if request.Body != nil {
		r.upload = newUpload(r, request.Body)
		go r.upload.writeTo(stream, request.BodyLength)
	}
	return r.reader.readReply(request.method())
}

// logsConnectionIn reports a log-in that would hold for the connection's next request too, whoever sends that.
func logsConnectionIn(r *Request) bool {
	return slices.ContainsFunc(r.Headers, func(h Header) bool {
		return h.Name == "Authorization" && (strings.HasPrefix(h.Value, "NTLM ") || strings.HasPrefix(h.Value, "Negotiate "))
	})
}

func (x Exchange) appendRequest(b []byte, r *Request) []byte {
	forwarded := x.conn.route.forwards()
	target := r.URL
	if !forwarded {
		target = target[len(x.site):]
	}
	b = appendAll(b, r.method(), " ", target, " HTTP/1.1\r\nHost: ", weburl.AuthorityOf(x.site), "\r\n")
	for _, h := range r.Headers {
		// With this header a proxy answers a TRACE itself, and repeats its own password.
		if !forwarded || h.Name != "Max-Forwards" || r.Method != http.MethodTrace {
			b = appendAll(b, h.Name, ": ", h.Value, "\r\n")
		}
	}
	switch {
	case r.Body == nil:
	case r.BodyLength == noLength:
		b = append(b, "Transfer-Encoding: chunked\r\n"...)
	default:
		b = appendAll(b, "Content-Length: ", strconv.FormatInt(r.BodyLength, 10), "\r\n")
	}
	if forwarded {
		b = appendCredentials(b, x.conn.route.exit)
	}
	return append(b, "\r\n"...)
}

func appendAll(b []byte, texts ...string) []byte {
	for _, text := range texts {
		b = append(b, text...)
	}
	return b
}

// surplusWait is how long the rest of a surplus may take, once it has begun.
const surplusWait = 200 * time.Millisecond

// Surplus returns up to limit bytes that came right behind a body's announced length. They are
// most likely the rest of it, from a server that counted wrongly. It is called after the body's end.
func (r *Response) Surplus(limit int64) []byte {
	if r.reader == nil || !r.ended || r.Length < 0 {
		return nil
	}
	c := r.exchange.conn
	_ = c.socket.SetReadDeadline(time.Now())
	if _, err := r.reader.buffer.Peek(1); err != nil && c.peek.empty(c.socket) {
		return nil
	}
	_ = c.socket.SetReadDeadline(time.Now().Add(surplusWait))
	surplus, _ := io.ReadAll(io.LimitReader(r.reader.buffer, limit)) // it has no proper end
	r.reusable = r.reusable && len(surplus) == 0
	return surplus
}

// endHTTP1 keeps the connection only if nothing is left that could pass for the next reply.
func (r *Response) endHTTP1() {
	r.reusable = r.reusable && r.ended && r.reader.endedCleanly() && r.upload.wasWritten()
	r.reader.release()
}

// closedBeforeRequest reports whether an error shows that the server had closed a kept connection
// when the request reached it. A server that reads a request and then hangs up acknowledges its bytes.
func (c *conn) closedBeforeRequest(err error) bool {
	isClosed := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	return c.replies > 0 && (errors.Is(err, syscall.EPIPE) || isClosed && hasUnacknowledged(c.socket))
}

// keepAlive reads the timeout of a Keep-Alive header, or returns 0.
func keepAlive(values []string) time.Duration {
	if len(values) == 0 {
		return 0
	}
	_, rest, _ := strings.Cut(values[0], "timeout=")
	rest, _, _ = strings.Cut(rest, ",")
	seconds, _ := strconv.ParseUint(strings.TrimSpace(rest), 10, 16)
	return time.Duration(seconds) * time.Second
}

// stillIdle reports whether an idle connection is still open and has no unread
// bytes. A request on a closed one would be lost, and could not be repeated.
func (c *conn) stillIdle() bool {
	var wait time.Duration
	switch {
	case !c.peek.empty(c.socket):
		// The bytes may be only a message of TLS itself, such as a session ticket.
		// A short read consumes that, and then times out.
		wait = time.Millisecond
	case c.stream == c.socket:
		return true
	}
	// Even with no time at all, TLS gives what it has taken from the socket already.
	_ = c.socket.SetReadDeadline(time.Now().Add(wait))
	_, err := c.stream.Read(make([]byte, 1))
	return errors.Is(err, os.ErrDeadlineExceeded)
}
