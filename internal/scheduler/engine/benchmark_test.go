package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gammazero/deque"
	"github.com/rs/zerolog"

	"github.com/tactfetch/tact/budget"
	"github.com/tactfetch/tact/event"
	"github.com/tactfetch/tact/internal/protocol"
	"github.com/tactfetch/tact/internal/scheduler/engine"
	"github.com/tactfetch/tact/internal/scheduler/origins"
)

// BenchmarkPermit measures the engine alone, from a permit to its outcome. Every reply
// takes 100 ms, so 100 origins leave slots free and the others are short of them.
func BenchmarkPermit(b *testing.B) {
	for _, n := range []int{100, 1000, 20000} {
		b.Run(fmt.Sprintf("%d origins", n), func(b *testing.B) {
			r := newTreadmill(b, n)
			for b.Loop() {
				r.answerNext()
			}
		})
	}
}

// treadmill is an [engine.Output] whose sites get a new URL for each that ends.
type treadmill struct {
	engine.Output // the methods that such a run never calls
	engine        *engine.Engine
	now, heard    time.Time
	held          deque.Deque[*protocol.Permit]
}

func newTreadmill(b *testing.B, sites int) *treadmill {
	config := engine.Config{Rules: origins.Rules{Default: origins.Treatment{Limits: budget.DefaultLimits()}}, Lease: time.Hour, Log: zerolog.Nop()}
	rate(5)(&config)
	ignoreRobots(&config)
	r := &treadmill{now: epoch}
	var err error
	if r.engine, err = engine.New(config, r, protocol.NewKey()); err != nil {
		b.Fatal(err)
	}
	r.engine.Lead(r.now, 1, false)
	for range 4 {
		r.submit(strings.Join(numbered("http://o%d.test/", sites), "\n"))
	}
	return r
}

func (r *treadmill) Permit(_ string, p *protocol.Permit)               { r.held.PushBack(p) }
func (r *treadmill) ReplyToHeartbeat(string, *protocol.HeartbeatReply) {}

func (r *treadmill) submit(lines string) {
	work := protocol.WorkMessage{Seq: r.engine.WorkSeq() + 1, Batch: true, Data: []byte(lines)}
	r.engine.AddWork(r.now, work.Seq, engine.ParseWork(nil, work))
}

func (r *treadmill) answerNext() {
	const latency = 100 * time.Millisecond
	if r.now.Sub(r.heard) > time.Minute {
		r.heard = r.now
		r.engine.Heartbeat(r.now, &protocol.Heartbeat{Fetcher: "f", Clock: event.ToMillis(r.now.Sub(epoch)), Slots: 256})
	}
	for {
		next := r.engine.Advance(r.now)
		if r.held.Len() > 0 && !next.Before(r.held.Front().Time.Add(latency)) {
			break
		}
		r.now = next
	}
	p := r.held.PopFront()
	r.now = p.Time.Add(latency)
	o := p.Entry.Outcome(p.Origin)
	o.Fetcher, o.Sent, o.Final, o.Result, o.Status = "f", true, true, event.Fetched, 200
	o.Time, o.Latency, o.Rate = p.Time, event.ToMillis(latency), p.Rate
	r.engine.Apply(r.now, protocol.Record{Seq: r.engine.RecordSeq() + 1, Outcome: o, Envelope: protocol.Envelope{Permit: p.ID, Ref: p.Ref}})
	r.submit(o.URL)
}
