package scheduler

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tactfetch/tact/internal/protocol"
	"github.com/tactfetch/tact/internal/scheduler/engine"
	"github.com/tactfetch/tact/internal/store"
)

var errLinksLost = errors.New("the work stream has lost the page's links, so it is requested again")

// everythingAfter has each number after p come as a message or in a gap, so that
// nothing which waits for the engine to get there waits for ever.
func everythingAfter(p store.Position) store.Span {
	return store.Span{After: p.Seq, AfterStored: p.Stored, Follow: true, Gaps: true, FromOne: true, PrunedToo: true}
}

// readWork takes in submissions while the frontier has room.
func (t *term) readWork(ctx context.Context, after store.Position) error {
	for work, err := range t.store.Work(ctx, everythingAfter(after)) {
		if errors.Is(err, store.ErrGap) {
			t.feed(func(now time.Time) {
				t.engine.LoseWork(now, work.Seq)
				t.progress.Work = store.Position{Seq: work.Seq}
				t.unsaved.addWork(0, 0)
			})
			continue
		}
		if err != nil {
			return err
		}
		lines, add := t.parse(work)
		if err := t.journal.AwaitRoom(); err != nil {
			return err
		}
		t.checkMemory()
		if !t.await(func() bool { return t.backlogHasRoom() || t.engine.WorkSeq() < t.neededWork || t.linksLackRoom() }) {
			break
		}
		var began time.Time
		t.feed(func(now time.Time) {
			began = now
			add(now)
			t.progress.Work = store.Position{Seq: work.Seq, Stored: work.Stored}
			t.unsaved.addWork(lines, len(work.Data))
		})
		t.restAfterIntake(t.now().Sub(began))
	}
	return nil
}

// restAfterIntake follows a message of work that kept the engine for a while, as thousands of new hosts do.
// Outcomes come one at a time, and would get only a few turns between two such messages. So the
// intake rests for as long, and during recovery until an outcome needs more of it.
func (t *term) restAfterIntake(took time.Duration) {
	const long, longestRest = 15 * time.Millisecond, 100 * time.Millisecond
	if took < long {
		return
	}
	isNeeded := false
	t.await(func() bool {
		isNeeded = t.engine.WorkSeq() < t.neededWork
		return isNeeded || t.timer != nil
	})
	if !isNeeded {
		time.Sleep(min(took, longestRest))
	}
}

// parse does the costly part of the intake, for which the engine need not be locked.
func (t *term) parse(work protocol.WorkMessage) (lines int, add func(now time.Time)) {
	if work.IsCrawl() {
		message := engine.ParseCrawl(work)
		return message.Len(), func(now time.Time) { t.engine.AddCrawl(now, message) }
	}
	clear(t.parsed)
	if len(t.parsed) > protocol.MaxBatch {
		t.parsed = nil // the room of an unusual message is not worth keeping
	}
	t.parsed = engine.ParseWork(t.parsed[:0], work)
	return len(t.parsed), func(now time.Time) { t.engine.AddWork(now, work.Seq, t.parsed) }
}

// linksLackRoom reports that the frontier must pass its limit for a while. It drains only as
// pages are fetched, and fetchers take no more of those until they have stored their links.
func (t *term) linksLackRoom() bool {
	limit := t.config.Store.WorkBytes
	isFull := limit != store.Unlimited && int64(t.usage.work.Bytes) > limit/2
	return isFull && t.engine.FetcherAwaitsStore() && t.engine.HasUnfinishedCrawl()
}

func (t *term) frontierFull() bool {
	limit := t.store.FrontierBytes()
	return limit != store.Unlimited && t.engine.Size() >= limit
}

// readRecords takes in the outcome stream.
func (t *term) readRecords(ctx context.Context, after store.Position) error {
	var workRead uint64
	isLeading := false
	for raw, err := range t.store.FollowRecords(ctx, everythingAfter(after)) {
		if errors.Is(err, store.ErrGap) {
			t.feed(func(now time.Time) {
				t.engine.LoseRecords(now, raw.Seq)
				t.progress.Records = store.Position{Seq: raw.Seq}
				t.unsaved.addRecord(0)
			})
			continue
		}
		if err != nil {
			return err
		}
		record, unreadable := raw.Decode()
		needed := record.Envelope.Ref.WorkSeq()
		if !isLeading {
			needed = max(needed, record.Envelope.Links) // to find out whether they are still there
		}
		if needed > workRead && record.Check() == nil {
			if err := t.awaitWork(ctx, needed); err != nil {
				return err
			}
		}
		t.feed(func(now time.Time) {
			if t.hasLost(record.Envelope.Links) {
				unreadable = errLinksLost
			}
			if unreadable != nil {
				t.engine.Skip(now, raw.Seq, unreadable)
			} else {
				t.engine.Apply(now, record)
			}
			isLeading = t.timer != nil
			if o := record.Outcome; t.ledger != nil && o != nil && o.Body != nil {
				t.ledger.claim(raw.Seq, o.Body.Chunks)
			}
			t.progress.Records = store.Position{Seq: raw.Seq, Stored: raw.Stored}
			t.unsaved.addRecord(raw.Size())
			workRead = t.engine.WorkSeq()
		})
	}
	return nil
}

func (t *term) hasLost(workSeq uint64) bool {
	return workSeq > 0 && t.lostWork.From <= workSeq && workSeq <= t.lostWork.Through
}

// awaitWork holds an outcome back until the engine has the submission that it is
// for, which an earlier leader may have read sooner, or until it is clear that the
// work stream does not have it.
func (t *term) awaitWork(ctx context.Context, seq uint64) error {
	for wait := 20 * time.Millisecond; ; wait = time.Second {
		var lost bool
		t.feed(func(time.Time) {
			t.neededWork = seq
			lost = t.hasLost(seq)
		})
		if lost {
			return nil
		}
		read, leading := t.awaitFor(wait, func() bool { return t.engine.WorkSeq() >= seq })
		if read {
			return nil
		}
		if !leading {
			<-ctx.Done() // the last checkpoint must not cover an outcome that was not applied
			return ctx.Err()
		}
		work, err := t.store.Extent(ctx, t.store.Prefix.WorkStream())
		if err != nil {
			return err
		}
		if seq > work.Last {
			t.feed(func(time.Time) { t.expectWork(seq, work.Last) })
			return nil
		}
	}
}

// listen starts leading, and answering heartbeats and status requests.
func (t *term) listen(resumed bool) (unsubscribe func(), err error) {
	conn, prefix := t.store.Conn, t.store.Prefix
	t.begin(resumed)
	heartbeats, err := conn.Subscribe(prefix.Heartbeat(), t.onFetcher)
	if err != nil {
		return nil, fmt.Errorf("listen for heartbeats: %w", err)
	}
	queries, err := conn.Subscribe(prefix.Status(), t.onStatus)
	// Unsubscribing fails only when the subscription has ended anyway.
	unsubscribe = func() { _, _ = heartbeats.Unsubscribe(), queries.Unsubscribe() }
	if err = errors.Join(err, conn.Publish(prefix.RollCall(), nil)); err != nil {
		unsubscribe()
		return nil, fmt.Errorf("call the fetchers: %w", err)
	}
	return unsubscribe, nil
}

func (t *term) onFetcher(msg *nats.Msg) {
	heard := t.now() // before any wait for the engine, which would skew the fetcher's clock
	m, err := protocol.Decode[protocol.FromFetcher](msg.Data)
	if err == nil {
		err = m.Check()
	}
	switch {
	case err != nil:
		t.output.sampledLog.Warn().Err(err).Msg("ignored a heartbeat or a reservation")
	case m.Reservation != nil:
		t.feed(func(now time.Time) { t.engine.Reserve(now, m.Reservation) })
	default:
		t.feed(func(time.Time) { t.engine.Heartbeat(heard, m.Heartbeat) })
	}
}
