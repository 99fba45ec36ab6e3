package engine_test

import (
	"bufio"
	"bytes"
	"container/heap"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/tactfetch/tact/budget"
	"github.com/tactfetch/tact/event"
	"github.com/tactfetch/tact/internal/protocol"
	"github.com/tactfetch/tact/internal/scheduler/engine"
	"github.com/tactfetch/tact/internal/scheduler/origins"
)

const lease = 6 * time.Second

var epoch = time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)

// world is the real engine among simulated streams, fetchers and sites, on a
// simulated clock.
type world struct {
	t      *testing.T
	rand   *rand.Rand
	config engine.Config
	now    time.Time
	agenda agenda

	// The share of messages that are lost, repeated, and seconds late.
	loss, repeats, lateness float64
	// permitsToLose counts the next permits that never reach their fetcher.
	permitsToLose int
	// readerBackAt is when the leader can read the outcome stream again.
	readerBackAt time.Time
	// pageTakes is added to the time that each reading of a page takes.
	pageTakes time.Duration
	// squeezed says that leaders have a tiny working set, and park all that they can.
	squeezed bool
	// transcript is nil unless a scenario is being told.
	transcript *strings.Builder

	work     []protocol.WorkMessage
	records  []protocol.Record
	chunks   [][]byte
	pages    map[uint64][]byte
	lastPage uint64
	// checkpoints are those that are kept, oldest first.
	checkpoints []checkpoint

	leader   *leader
	fetchers []*fetcher
	clients  []*client
	web      web
	ids      []string
	// urls has the URL that each id was last given to.
	urls   map[string]string
	finals map[string]*event.Outcome // the first of each id
	jobs   jobLedger
	// sentAfterThaw counts the permits that waited in a frozen fetcher, and were still good.
	sentAfterThaw int
}

func newWorld(t *testing.T, seed uint64, options ...func(*engine.Config)) *world {
	w := &world{
		t: t, rand: rand.New(rand.NewPCG(seed, 0)), now: epoch, pages: map[uint64][]byte{},
		urls: map[string]string{}, finals: map[string]*event.Outcome{}, web: web{sites: map[string]*site{}, asked: map[string]int{}, links: linksOf},
		config: engine.Config{
			Rules:     origins.Rules{Default: origins.Treatment{Limits: budget.DefaultLimits()}},
			Policy:    protocol.Policy{UserAgent: "tact/test", MaxAttempts: 4, MaxHops: 10},
			RobotsTTL: 24 * time.Hour, GiveUp: time.Hour, Lease: lease, Log: zerolog.Nop(),
		},
	}
	for _, option := range options {
		option(&w.config)
	}
	w.elect()
	w.addFetcher(16)
	return w
}

func rate(perSecond float64) func(*engine.Config) {
	return func(c *engine.Config) {
		c.Rules.Default.Limits.StartRate, c.Rules.Default.Limits.MaxRate = perSecond, perSecond
	}
}

type appointment struct {
	at    time.Time
	order int
	do    func()
}

type agenda struct {
	items []appointment
	made  int
}

func (a *agenda) Len() int      { return len(a.items) }
func (a *agenda) Swap(i, j int) { a.items[i], a.items[j] = a.items[j], a.items[i] }
func (a *agenda) Push(x any)    { a.items = append(a.items, x.(appointment)) }
func (a *agenda) Pop() any      { a.items = a.items[:len(a.items)-1]; return nil }
func (a *agenda) Less(i, j int) bool {
	x, y := a.items[i], a.items[j]
	return x.at.Before(y.at) || x.at.Equal(y.at) && x.order < y.order
}

func (w *world) after(d time.Duration, do func()) {
	w.agenda.made++
	heap.Push(&w.agenda, appointment{w.now.Add(max(d, 0)), w.agenda.made, do})
}

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.rand.Int64N(int64(d))) }

// delay is the time that a message takes.
func (w *world) delay() time.Duration {
	if w.rand.Float64() < w.lateness {
		return w.upTo(2 * lease)
	}
	return w.upTo(2 * time.Millisecond)
}

// send delivers a core NATS message, perhaps.
func (w *world) send(deliver func()) {
	if w.rand.Float64() >= w.loss {
		w.after(w.delay(), deliver)
	}
	if w.rand.Float64() < w.repeats {
		w.after(w.delay(), deliver)
	}
}

// runUntil reports whether done came true within the limit.
func (w *world) runUntil(limit time.Duration, done func() bool) bool {
	end := w.now.Add(limit)
	for !done() {
		if w.agenda.Len() == 0 || w.agenda.items[0].at.After(end) {
			w.now = end
			return false
		}
		next := w.agenda.items[0]
		heap.Pop(&w.agenda)
		w.now = next.at
		next.do()
	}
	return true
}

func (w *world) run(d time.Duration) { w.runUntil(d, func() bool { return false }) }

// finish runs until every submission has a final outcome.
func (w *world) finish(limit time.Duration) {
	w.t.Helper()
	unfinished := func(id string) bool { return w.finals[id] == nil }
	if !w.runUntil(limit, func() bool { return len(w.finals) >= len(w.ids) && !slices.ContainsFunc(w.ids, unfinished) }) {
		w.t.Fatalf("%d of %d URLs ended within %s; status: %+v", len(w.finals), len(w.ids), limit, w.status())
	}
}

func (w *world) status() *event.Status {
	return w.leader.engine.Status(w.now, event.StatusQuery{Limit: 100})
}

// submit publishes lines as one batch, and returns their ids.
func (w *world) submit(lines ...string) (ids []string) {
	work := protocol.WorkMessage{Seq: uint64(len(w.work) + 1), Stored: w.now, Batch: true, Data: []byte(strings.Join(lines, "\n"))}
	w.work = append(w.work, work)
	for id, line := range work.Lines() {
		ids = append(ids, id.String())
		entry := protocol.ParseEntry(line)
		w.urls[id.String()] = entry.URL
		w.jobs.acknowledge(entry.Tag, id.String(), len(w.records))
	}
	w.findFinals() // the ids may have been other URLs' before
	w.ids = append(w.ids, ids...)
	w.after(w.delay(), func() { w.leader.readWork(work.Seq) })
	return ids
}

// numbered returns n lines from a format with one %d.
func numbered(format string, n int) (lines []string) {
	for i := range n {
		lines = append(lines, fmt.Sprintf(format, i))
	}
	return lines
}

func (w *world) store(r protocol.Record) uint64 {
	r.Seq = uint64(len(w.records) + 1)
	w.records = append(w.records, r)
	w.tellRecord(r)
	w.noteFinal(r)
	w.after(w.delay(), func() { w.leader.readRecords(r.Seq) })
	return r.Seq
}

func (w *world) findFinals() {
	clear(w.finals)
	for _, r := range w.records {
		w.noteFinal(r)
	}
}

func (w *world) noteFinal(r protocol.Record) {
	if o := r.Outcome; o != nil && o.Final && o.Kind == event.KindPage && w.finals[o.ID] == nil && w.urls[o.ID] == o.URL {
		w.finals[o.ID] = o
	}
}

func (w *world) control(c event.Control) {
	c.Time, c.Through = w.now, uint64(len(w.work))
	w.store(protocol.Record{Control: &c})
}

// leader is an engine with the duties of the scheduler around it.
type leader struct {
	*world
	engine *engine.Engine
	dead   bool
	wakeAt time.Time
	freed  []uint64
	mended uint64
	// finishing says that it is asking where the work stream ends.
	finishing bool
}

// elect recovers a new leader from the store, in place of the last.
func (w *world) elect() {
	l, resumed := &leader{world: w}, len(w.checkpoints) > 0
	var err error
	if resumed {
		w.leader.dead = true
		last := w.checkpoints[len(w.checkpoints)-1]
		l.engine, err = engine.Restore(w.now, w.config, l, bufio.NewReader(bytes.NewReader(last.data)))
		l.mended = last.mended
		for seq := last.lastPage + 1; seq <= w.lastPage; seq++ {
			delete(w.pages, seq)
		}
	} else {
		l.engine, err = engine.New(w.config, l, protocol.NewKey())
	}
	if err != nil {
		w.t.Fatal(err)
	}
	w.leader = l
	w.squeeze()
	l.engine.Regroup(w.now)
	w.check(l.engine.LoadCrawls(w.now, func(seq uint64) ([]byte, error) { return w.pages[seq], nil }))
	if !resumed {
		l.save()
	}
	l.readRecords(uint64(len(w.records)))
	l.engine.Lead(w.now, 1+w.rand.Uint64N(1<<50), resumed)
	l.advance()
	w.after(w.delay(), func() { l.readWork(uint64(len(w.work))) })
	for _, f := range w.fetchers {
		w.send(func() { f.act(f.beat) })
	}
}

func (w *world) squeeze() {
	if w.squeezed {
		w.leader.engine.Squeeze(1, 0)
	}
}

func (l *leader) save() {
	if l.dead {
		return
	}
	data, firstPage := l.snapshotOf(l.engine)
	l.checkpoints = append(l.checkpoints, checkpoint{data, l.now, l.engine.WorkSeq(), l.engine.RecordSeq(), l.lastPage, l.mended, l.freed, min(firstPage, l.lastPage+1)})
	l.freed = nil
	l.relyOn(l.now.Add(-syncedAfter))
}

func (w *world) snapshotOf(e *engine.Engine) (data []byte, firstPage uint64) {
	snapshot, err := e.Snapshot()
	w.check(err)
	var stored bytes.Buffer
	w.check(snapshot.Encode(&stored))
	return stored.Bytes(), snapshot.FirstPage()
}

// syncedAfter is how long a write can still be lost. It is short, so that a crawl outlasts it.
const syncedAfter = 20 * time.Second

type checkpoint struct {
	data                         []byte
	stored                       time.Time
	workSeq, recordSeq, lastPage uint64
	mended                       uint64
	// frees are the pages that only the checkpoints before it need.
	frees []uint64
	// floor is the lowest page that it can need.
	floor uint64
}

// relyOn drops the checkpoints before the last one that was stored by a time.
func (w *world) relyOn(storedBy time.Time) {
	for len(w.checkpoints) > 1 && !w.checkpoints[1].stored.After(storedBy) {
		w.checkpoints = w.checkpoints[1:]
		for _, seq := range w.checkpoints[0].frees {
			delete(w.pages, seq)
		}
		for seq := range w.pages {
			if seq < w.checkpoints[0].floor {
				w.t.Fatalf("page %d is in use, but below the floor of %d", seq, w.checkpoints[0].floor)
			}
		}
	}
}

func (l *leader) advance() {
	if l.dead {
		return
	}
	l.engine.NoteEndOfRecords(l.now, uint64(len(l.records)))
	l.watchJobs()
	if next := l.engine.Advance(l.now); next.Before(l.wakeAt) || !l.wakeAt.After(l.now) {
		l.wakeAt = next
		l.after(next.Sub(l.now), func() {
			if l.wakeAt.Equal(next) {
				l.advance()
			}
		})
	}
}

func (l *leader) readWork(through uint64) {
	for seq := l.engine.WorkSeq() + 1; seq <= min(through, uint64(len(l.work))) && !l.dead; seq++ {
		if work := l.work[seq-1]; work.IsCrawl() {
			l.engine.AddCrawl(l.now, engine.ParseCrawl(work))
		} else {
			l.engine.AddWork(l.now, seq, engine.ParseWork(nil, work))
		}
		l.advance()
	}
}

func (l *leader) readRecords(through uint64) {
	if l.now.Before(l.readerBackAt) {
		l.after(l.readerBackAt.Sub(l.now), func() { l.readRecords(through) })
		return
	}
	for seq := l.engine.RecordSeq() + 1; seq <= min(through, uint64(len(l.records))) && !l.dead; seq++ {
		r := l.records[seq-1]
		l.readWork(r.Envelope.Ref.WorkSeq())
		l.engine.Apply(l.now, r)
		l.advance()
	}
}

func (l *leader) WritePage(page []byte) uint64 {
	l.lastPage++
	l.pages[l.lastPage] = page
	return l.lastPage
}

func (l *leader) FreePage(seq uint64) { l.freed = append(l.freed, seq) }

func (l *leader) ReadPage(site string, seq uint64) {
	page := l.pages[seq]
	if page == nil {
		l.t.Fatalf("page %d of %s was asked for after its deletion", seq, site)
	}
	l.after(l.delay()+l.pageTakes, func() {
		l.engine.Load(l.now, site, seq, page)
		l.advance()
	})
}

func (l *leader) LookUp(site, _ string) {
	l.web.lookups++
	l.after(l.delay()+l.web.site(site).lookupTakes, func() {
		l.engine.LookedUp(l.now, site, l.web.site(site).lookup)
		l.advance()
	})
}

func (l *leader) Permit(name string, p *protocol.Permit) {
	l.tellPermit(name, p)
	if l.permitsToLose > 0 {
		l.permitsToLose--
		l.tell("network", "loses that permit")
		return
	}
	f := l.fetcher(name)
	l.send(func() { f.act(func() { f.accept(p) }) })
}

func (l *leader) ReplyToHeartbeat(name string, e *protocol.HeartbeatReply) {
	f := l.fetcher(name)
	l.send(func() { f.act(func() { f.hear(e) }) })
}

func (l *leader) Outcome(o *event.Outcome, r protocol.Envelope) {
	l.put(protocol.Record{Outcome: o, Envelope: r})
}

func (l *leader) Change(c event.Change) { l.put(protocol.Record{Change: &c}) }

func (l *leader) Control(c *event.Control) { l.put(protocol.Record{Control: c}) }

func (l *leader) put(r protocol.Record) {
	if c := r.Change; c != nil && len(c.Origin) > protocol.MaxName {
		l.t.Fatalf("a change for an origin of %d bytes would cost the leader its connection", len(c.Origin))
	}
	l.after(l.delay(), func() {
		if !l.dead {
			l.store(r)
		}
	})
}
