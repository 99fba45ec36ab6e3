package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tactfetch/tact/internal/store"
)

const (
	checkpointPoll = 250 * time.Millisecond
	// deletesAtOnce keeps a long clean-up from putting off a checkpoint.
	deletesAtOnce = 1000
	// maxDrift is how far a term's time may be from the wall clock.
	maxDrift = 2 * time.Second
	// messageOverhead is about what NATS stores with a message besides its payload.
	messageOverhead = 100
)

// unsaved is what the engine has read since its last checkpoint.
type unsaved struct {
	submissions, records   int
	workBytes, recordBytes int64
	freedPages             bool
}

func (u *unsaved) addWork(submissions, bytes int) {
	u.submissions += submissions
	u.workBytes += int64(bytes) + messageOverhead
}

func (u *unsaved) addRecord(bytes int) {
	u.records++
	u.recordBytes += int64(bytes) + messageOverhead
}

// due weighs the cost of a checkpoint, which grows with the sites, against the
// time that a restart would spend on replay, and the room left in the streams.
func (u unsaved) due(sites int, since time.Duration, limits store.Limits) bool {
	nearsLimit := func(bytes, limit int64) bool { return limit != store.Unlimited && bytes >= limit/8 }
	interval := 10*time.Second + time.Duration(sites)*time.Millisecond
	if limits.OutcomeAge != store.Unlimited {
		interval = min(interval, limits.OutcomeAge/4)
	}
	// A submission is replayed about five times as fast as a record.
	longReplay := u.records+u.submissions/5 >= max(200_000, sites/6)
	old := u != (unsaved{}) && since >= interval
	return longReplay || old || nearsLimit(u.workBytes, limits.WorkBytes) || nearsLimit(u.recordBytes, limits.OutcomeBytes)
}

// checkpointLoop checkpoints and frees room until shutdown, and then checkpoints once more.
func (t *term) checkpointLoop(shutdown, ctx context.Context) error {
	ticker := time.NewTicker(checkpointPoll)
	defer ticker.Stop()
	saved := time.Now()
	// An earlier leader may have died between a checkpoint and making room.
	if err := t.makeRoom(ctx); err != nil {
		return err
	}
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		case <-shutdown.Done():
			t.end()
			t.awaitLastRecords(ctx)
			return t.save(ctx)
		}
		// The monotonic clock stands still while the machine sleeps. Windows and times
		// must follow the wall clock, and a new term takes them from it.
		if drift := t.wallClock().Sub(t.now()); drift.Abs() > maxDrift {
			t.end()
			return cmp.Or(t.save(ctx), fmt.Errorf("the wall clock moved by %s, as after a sleep; starting a new term", drift.Round(time.Second)))
		}
		if err := t.padLostWork(ctx); err != nil {
			return err
		}
		t.mu.Lock()
		due := t.unsaved.due(t.engine.Sites(), time.Since(saved), t.config.Store)
		t.mu.Unlock()
		if due {
			if err := t.save(ctx); err != nil {
				return err
			}
			saved = time.Now()
		}
		if err := t.relyOn(ctx, time.Now().Add(-t.syncedAfter)); err != nil {
			return err
		}
		if err := t.dropReadRecords(ctx); err != nil {
			return err
		}
		if _, err := t.journal.Collect(ctx, deletesAtOnce); err != nil {
			return err
		}
	}
}

// awaitLastRecords gives the last outcomes a moment to be read, and the budget changes
// that they cause to be stored, so that a finished crawl's record is whole.
func (t *term) awaitLastRecords(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	records, err := t.store.Extent(ctx, t.store.Prefix.OutcomeStream())
	for ; err == nil; err = ctx.Err() {
		t.mu.Lock()
		done := t.engine.RecordSeq() >= records.Last && t.engine.ChangesStored()
		t.mu.Unlock()
		if done {
			return
		}
		time.Sleep(2 * time.Millisecond)
	}
}

func (t *term) save(ctx context.Context) error {
	if err := t.checkpoint(ctx); err != nil {
		return err
	}
	return t.makeRoom(ctx)
}

// checkpoint stores the engine's state. Permits wait only while that is copied.
func (t *term) checkpoint(ctx context.Context) error {
	t.mu.Lock()
	t.journal.BodyMarks = nil
	if t.ledger != nil {
		t.ledger.mark(t.now(), t.engine.RecordSeq())
		t.journal.BodyMarks = slices.Clone(t.ledger.marks)
	}
	snapshot, err := t.engine.Snapshot()
	draft := t.journal.Draft(t.progress)
	t.unsaved = unsaved{}
	t.mu.Unlock()
	if err != nil {
		return err
	}
	if err := draft.Stamp(ctx); err != nil {
		return err
	}
	if err := draft.Write(snapshot); err != nil {
		return err
	}
	return draft.Commit()
}

// relyOn drops what only the checkpoints before the last one stored by a time need.
//
// Invariant: nothing is dropped until a checkpoint that covers it is sure to be on disk,
// with all that it has read, unless a stream needs the room. Recovery replays both
// streams from a checkpoint, and a power cut can make any recent one useless.
func (t *term) relyOn(ctx context.Context, storedBy time.Time) error {
	covered, ok := t.journal.RelyOn(storedBy)
	if !ok {
		return nil
	}
	t.relied = covered
	if t.config.Store.KeepWork {
		return nil
	}
	return t.store.Purge(ctx, t.store.Prefix.WorkStream(), covered.Work.Seq)
}

// makeRoom keeps three quarters of the work stream free, and a quarter of the
// outcome stream, as far as checkpoints cover them and protected readers have read.
func (t *term) makeRoom(ctx context.Context) error {
	limits, prefix := t.config.Store, t.store.Prefix
	storedBy := time.Now().Add(-t.syncedAfter)
	if !limits.KeepWork && limits.WorkBytes != store.Unlimited {
		work, err := t.store.Extent(ctx, prefix.WorkStream())
		if err != nil {
			return err
		}
		if int64(work.Bytes) > limits.WorkBytes/4 {
			storedBy = endOfTime
		}
	}
	if err := t.relyOn(ctx, storedBy); err != nil {
		return err
	}
	for limits.OutcomeBytes != store.Unlimited {
		extent, err := t.store.Extent(ctx, prefix.OutcomeStream())
		through := min(surplusThrough(extent, limits.OutcomeBytes), t.droppableRecords())
		if err != nil || through < max(extent.First, 1) {
			return err
		}
		if through > t.relied.Records.Seq {
			err = t.relyOn(ctx, endOfTime)
		}
		if err != nil || extent.First > t.relied.Records.Seq {
			return err
		}
		if err := t.store.Purge(ctx, prefix.OutcomeStream(), min(through, t.relied.Records.Seq)); err != nil {
			return err
		}
	}
	return nil
}

// endOfTime is after every checkpoint, whatever the server's clock says.
var endOfTime = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
