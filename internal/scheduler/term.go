package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tactfetch/tact/event"
	"github.com/tactfetch/tact/internal/scheduler/engine"
	"github.com/tactfetch/tact/internal/store"
)

// handoverTimeout bounds the last checkpoint of a scheduler that is shutting down.
const handoverTimeout = 20 * time.Second

// term is one scheduler's time as the leader, from taking the lease to losing it or giving it back.
type term struct {
	*Scheduler
	deadline leadDeadline
	journal  *store.Journal
	output   *output
	// jobQueries has an item for each query for jobs that is being answered.
	jobQueries chan struct{}
	// started is on the monotonic clock, and startedWall the same moment on the wall clock.
	started, startedWall time.Time

	// parsed has the work message that is being taken in. Each uses the room of the one before.
	parsed []engine.Submission
	// relied is what the oldest checkpoint that is kept covers, or zero until one is relied on.
	relied store.Progress
	// dropped is what [term.dropReadRecords] last acted on.
	dropped struct{ read, aged uint64 }

	// mu guards the engine and all below.
	mu     sync.Mutex
	engine *engine.Engine
	// timer calls the engine at wakeAt.
	timer  *time.Timer
	wakeAt time.Time
	// over stops the engine from releasing.
	over bool
	// progress is what the engine has read, and fed is broadcast after each of its inputs.
	progress store.Progress
	fed      *sync.Cond
	// neededWork is the work that an outcome waits for, full frontier or not.
	neededWork uint64
	unsaved    unsaved
	memory     memoryBrake

	// lostWork is what outcomes show that the work stream once had past its end.
	lostWork struct{ From, Through uint64 }
	usage    usage
	// ledger is nil unless readers are protected.
	ledger     *bodyLedger
	protection protection
	// mustCheckpoint says that recovery has changed something.
	mustCheckpoint bool
}

// lead serves one term. It returns nil only when ctx has ended.
func (s *Scheduler) lead(ctx context.Context, lease *store.Lease, renewed time.Time) error {
	t := &term{Scheduler: s, deadline: leadDeadline{timing: engine.Timing(s.config.Lease)}, started: time.Now(), startedWall: s.wallClock()}
	t.jobQueries = make(chan struct{}, maxJobQueries)
	t.fed = sync.NewCond(&t.mu)
	t.memory.waits.Log = s.config.Log
	t.deadline.extend(renewed)

	// The workers outlive ctx by as long as the last checkpoint takes.
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(handoverTimeout, stop) })()
	workers, running := errgroup.WithContext(running)
	workers.Go(func() error { return t.deadline.renewLoop(running, lease, &s.store.Waits) })
	workers.Go(func() error {
		defer t.end()
		// Returning an error is what stops the other workers.
		return cmp.Or(t.run(ctx, running, workers), context.Canceled)
	})
	err := workers.Wait()
	if errors.Is(err, errSettings) {
		t.release(ctx, lease) // a scheduler with other settings need not wait
		return err
	}
	if ctx.Err() == nil {
		return fmt.Errorf("stepped down: %w", err)
	}
	if !errors.Is(err, context.Canceled) {
		s.config.Log.Warn().Err(err).Msg("no last checkpoint; the next start replays the streams")
	}
	t.release(ctx, lease)
	return nil
}

// release gives the lease back, also if ctx has ended.
func (t *term) release(ctx context.Context, lease *store.Lease) {
	releasing, cancel := context.WithTimeout(context.WithoutCancel(ctx), t.deadline.timing.Renewal())
	defer cancel()
	_ = lease.Release(releasing) // else it expires
}

// run recovers and leads until shutdown ends. Its workers go on until ctx ends.
func (t *term) run(shutdown, ctx context.Context, workers *errgroup.Group) (err error) {
	if err := t.store.Ensure(ctx, t.config.Store); err != nil {
		if !t.streamsExist && isOverLimit(err) {
			return fmt.Errorf("%w: %w", errSettings, err)
		}
		return err
	}
	t.streamsExist = true
	if t.journal, err = t.store.OpenJournal(ctx); err != nil {
		return err
	}
	t.output = newOutput(t)
	// Our fence is the state stream's first message, unless there was a leader before.
	state, stateErr := t.store.Extent(ctx, t.store.Prefix.StateStream())
	records, recordsErr := t.store.Extent(ctx, t.store.Prefix.OutcomeStream())
	if err := cmp.Or(stateErr, recordsErr); err != nil {
		return err
	}
	resumed := state.Last > 1 || records.Last > 0
	if err := t.restore(ctx, records); err != nil {
		return err
	}
	if len(t.config.ProtectReaders) > 0 {
		t.ledger = newBodyLedger(t.journal.BodyMarks)
		t.engine.HoldPermits(event.WaitStore) // until the readers have been looked at
	}
	from := t.progress
	defer context.AfterFunc(ctx, t.end)()
	workers.Go(func() error { return t.journal.Run(ctx) })
	t.engine.Regroup(t.now())
	if err := t.countJobs(ctx); err != nil {
		return err
	}
	if err := t.engine.LoadCrawls(t.now(), func(seq uint64) ([]byte, error) { return t.journal.ReadPage(ctx, seq) }); err != nil {
		return err
	}
	workers.Go(func() error { return t.readWork(ctx, from.Work) })
	workers.Go(func() error { return t.readRecords(ctx, from.Records) })
	t.output.start(ctx, workers)

	defer context.AfterFunc(shutdown, t.end)()
	if err := t.catchUp(ctx); err != nil {
		return err
	}
	workers.Go(func() error { return t.watchUsage(ctx) })
	workers.Go(func() error { return t.watchMemory(ctx) })
	if t.ledger != nil {
		workers.Go(func() error { return t.protectReaders(ctx) })
	}
	workers.Go(func() error { return t.watchRecords(ctx) })
	t.markReady()
	unsubscribe, err := t.listen(resumed)
	if err != nil {
		return err
	}
	defer unsubscribe()
	workers.Go(func() error { return t.watchJobs(ctx) })
	return t.checkpointLoop(shutdown, ctx)
}

// now is the wall clock at the term's start plus monotonic time since, so that
// setting the clock moves no permit. If the two drift apart, the term ends.
func (t *term) now() time.Time { return t.startedWall.Add(time.Since(t.started)) }

// feed gives the engine one input, and carries out what follows from it.
func (t *term) feed(input func(now time.Time)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.now()
	input(now)
	t.fed.Broadcast()
	if t.over || t.timer == nil {
		return
	}
	// A timer that is early costs less than moving it for every message.
	next := t.engine.Advance(now)
	if next.Before(t.wakeAt) || !t.wakeAt.After(now) {
		t.wakeAt = next
		t.timer.Reset(next.Sub(t.now()))
	}
}

// await waits until done, which it calls with the engine locked. It returns false if the term ends first.
func (t *term) await(done func() bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for !t.over && !done() {
		t.fed.Wait()
	}
	return !t.over
}

// awaitFor is await with a time limit.
func (t *term) awaitFor(limit time.Duration, done func() bool) (isDone, leading bool) {
	expired := false
	timer := time.AfterFunc(limit, func() { t.feed(func(time.Time) { expired = true }) })
	defer timer.Stop()
	leading = t.await(func() bool {
		isDone = done()
		return isDone || expired
	})
	return isDone, leading
}

// begin makes the engine start releasing permits.
func (t *term) begin(resumed bool) {
	t.feed(func(now time.Time) {
		// Permit ids count up from here, and must stay exact as JSON numbers.
		t.engine.Lead(now, 1<<50+rand.Uint64N(1<<51), resumed)
		t.timer = time.AfterFunc(time.Hour, func() { t.feed(func(time.Time) { t.wakeAt = time.Time{} }) })
		if !t.over {
			t.leading.Store(t)
		}
	})
	t.store.Waits.Set(cannotLead, nil)
	status := t.status(event.StatusQuery{})
	t.config.Log.Info().Int("backlog", status.Totals.Backlog).Int("origins", status.Totals.Origins).Msg("leading")
}

// end stops the release of permits.
func (t *term) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.over = true
	t.leading.CompareAndSwap(t, nil)
	if t.timer != nil {
		t.timer.Stop()
	}
	t.fed.Broadcast()
}
