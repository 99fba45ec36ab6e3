package engine

import (
	"net/netip"
	"time"

	"github.com/gammazero/deque"
	"github.com/rs/zerolog"

	"github.com/tactfetch/tact/budget"
	"github.com/tactfetch/tact/event"
	"github.com/tactfetch/tact/internal/protocol"
	"github.com/tactfetch/tact/internal/scheduler/compact"
	"github.com/tactfetch/tact/internal/scheduler/frontier"
	"github.com/tactfetch/tact/internal/scheduler/origins"
)

// siteBytes is what a site counts for in [Engine.Size]: its state, in memory and in a few checkpoints.
const siteBytes = 1 << 10

// Config is the part of the scheduler's settings that decisions depend on.
type Config struct {
	Rules     origins.Rules
	Policy    protocol.Policy
	RobotsTTL time.Duration
	GiveUp    time.Duration
	// GiveUpOnBan takes the place of GiveUp for a site that refuses everything, unless it is zero.
	GiveUpOnBan time.Duration
	Impatient   bool
	// OneRun says that nobody can resume an origin, so unexpected replies end its URLs.
	OneRun bool
	// KeepBacklog leaves submitted URLs as they are, for a later leader. It may have another
	// user agent or other rules, so this one must not end them by robots.txt.
	KeepBacklog bool
	// Purposes end the URLs whose robots.txt refuses one of them.
	Purposes []event.Purpose
	// ServerRate is the ceiling for all origins on one address together, or 0 for none.
	ServerRate float64
	// HasOwnResolver says that [Output.LookUp] asks one that the operator has named.
	HasOwnResolver bool
	Lease          time.Duration
	Log            zerolog.Logger
}

// Output carries out the engine's decisions. No method may block or call back.
// Permits, denials, replies to heartbeats and the events of jobs may be lost. Outcomes, changes, controls
// and skipped links must be stored, however long it takes, so that they come back through [Engine.Apply].
type Output interface {
	frontier.Pager
	Permit(fetcher string, p *protocol.Permit)
	ReplyToHeartbeat(fetcher string, r *protocol.HeartbeatReply)
	Outcome(o *event.Outcome, envelope protocol.Envelope)
	Change(c event.Change)
	Control(c *event.Control)
	Skipped(links *protocol.SkippedLinks)
	JobDone(job *event.Job)
	Deny(fetcher string, d *protocol.Denial)
	// LookUp asks for the addresses of a site's host. [Engine.LookedUp] must follow, once.
	LookUp(site, host string)
}

// Engine is not safe for concurrent use. After any input, call [Engine.Advance].
type Engine struct {
	Config
	timing Timing
	out    Output

	// What must outlive a crash.
	//
	// Invariant: this changes only with the messages of the work and outcome streams,
	// never when a permit is released. So a [Engine.Snapshot] and the messages after
	// it give the same state again, and a crash leaves nothing to undo.
	registry *origins.Registry
	frontier *frontier.Frontier
	origins  map[string]*origin
	sites    map[string]*site
	parked   parkingLot // the origins and sites that are in neither of those
	key      protocol.Key
	// workSeq and recordSeq are the last messages taken from the two streams.
	workSeq, recordSeq uint64
	// rewound counts the records that were taken, and that the stream then lost.
	rewound uint64
	// unstored has the budget changes that have not come back from the stream.
	unstored        map[changeKey]event.Change
	cancels         []cancellation
	jobs            jobs
	crawls          map[string]*runningCrawl // by id
	unstoredSkipped map[protocol.SubmissionID]*protocol.SkippedLinks
	ended           map[string]endedByRepeat // by id
	losses          []event.Loss

	// The rest is learned anew by each leader.
	leading bool
	// term identifies this leader, and its permit ids count up from it.
	term, lastID uint64
	// tookOver is when it began to lead, and resumed says whether it had a predecessor.
	tookOver time.Time
	resumed  bool

	// restoredAt is when it was made from a snapshot, if it was.
	restoredAt time.Time
	// regrouped has the parked origins of the snapshot that must be merged or split.
	regrouped []*parkedOrigin
	// needsCensus says that the checkpoint had no counts of jobs.
	needsCensus bool
	// distrustRobots says that earlier leaders may have asked for robots.txt under another user agent, or for other purposes.
	distrustRobots bool
	// termsRevision rises whenever a fetcher comes with per-origin terms, or has new ones.
	termsRevision uint32
	// namesRevision rises whenever the fleet may send a name of its own that it did not before.
	namesRevision uint32
	skipped       []event.SkippedRecord
	skippedAt     time.Time
	// needsNewer is the last site for which no fetcher was new enough.
	needsNewer struct {
		site string
		at   time.Time
	}

	timers   minHeap[*timer]
	dirty    deque.Deque[*site]   // sites whose next request must be worked out again
	runnable deque.Deque[*origin] // origins that may be due a permit
	recent   recentOrigins
	alarms   map[alarmKey]*alarm
	// mayLetIn is how many origins may leave the far queues.
	mayLetIn int
	// toScan names the origins that may be parked with cancelled entries.
	toScan compact.Names
	// lastRecordAt is when the last record was applied, and allReadAt when it was last known to be the newest.
	lastRecordAt time.Time
	allReadAt    time.Time
	tickAt       time.Time
	forgetAt     time.Time

	inFlight     inFlightPermits
	local        localOutcomes
	fleet        fleet
	slots        slotShares
	lacking      event.WaitCause // what the origins in the queues of slots wait for
	heldFor      event.WaitCause // why no permit may be released at all, if so
	servers      map[netip.Addr]*server
	serverLimits budget.Limits
	lookups      int // that are under way
	loads        addressLoads
	exits        exitTable
	network      networkHealth
	downSites    map[*site]struct{}
	scanning     int // lanes that are being searched for cancelled entries
	doneCancels  []event.CancelStatus
	counts       counts
	forecasts    forecasts
	// scratch saves allocating for every permit.
	scratch struct {
		lanes  []*frontier.Lane
		heads  []*frontier.Item
		packed []byte
		inbox  inbox
	}
}

// New returns an engine with nothing in it, which seals entries with key.
func New(config Config, out Output, key protocol.Key) (*Engine, error) {
	registry, err := origins.New(config.Rules)
	if err != nil {
		return nil, err
	}
	e := &Engine{
		Config: config,
		timing: Timing(config.Lease),
		out:    out,

		registry:        registry,
		frontier:        frontier.New(out),
		origins:         map[string]*origin{},
		sites:           map[string]*site{},
		parked:          parkingLot{deliveries: deliveries{}, maxDeliveries: maxDeliveries},
		key:             key,
		unstored:        map[changeKey]event.Change{},
		jobs:            jobs{byTag: map[string]*job{}},
		crawls:          map[string]*runningCrawl{},
		unstoredSkipped: map[protocol.SubmissionID]*protocol.SkippedLinks{},
		ended:           map[string]endedByRepeat{},

		distrustRobots: true,
		recent:         recentOrigins{limit: recentBytes},
		alarms:         map[alarmKey]*alarm{},
		inFlight:       inFlightPermits{byID: map[protocol.PermitID]*inFlightPermit{}, perEntry: map[protocol.EntryRef]int{}},
		local:          localOutcomes{pending: map[protocol.EntryRef]event.Result{}},
		slots:          slotShares{longQueue: longQueue},
		servers:        map[netip.Addr]*server{},
		serverLimits:   ServerLimits(config.ServerRate),
		exits:          exitTable{byName: map[string]*exit{}},
		downSites:      map[*site]struct{}{},
		counts:         counts{results: map[event.Result]uint64{}, changes: map[string]uint64{}},
	}
	registry.Wake = e.wake
	return e, nil
}

// WorkSeq returns the last message taken from the work stream.
func (e *Engine) WorkSeq() uint64 { return e.workSeq }

// RecordSeq returns the last record taken from the outcome stream.
func (e *Engine) RecordSeq() uint64 { return e.recordSeq }

// Key returns the key with which entries are sealed.
func (e *Engine) Key() protocol.Key { return e.key }

// DroppedRobots reports whether the robots.txt rules were dropped, as being for another user agent or purpose.
func (e *Engine) DroppedRobots() bool { return e.distrustRobots }

// Sites counts the sites that the engine knows.
func (e *Engine) Sites() int { return len(e.sites) + e.parked.sites }

// Size returns the bytes of the backlog, with an allowance for each site that has one.
func (e *Engine) Size() int64 { return e.frontier.Bytes() + int64(e.counts.busySites)*siteBytes }

// Lead ends recovery, which is nothing but [Engine.AddWork] and [Engine.Apply]
// before this call. The term must be far from that of any earlier leader, and
// resumed says whether there was one.
func (e *Engine) Lead(now time.Time, term uint64, resumed bool) {
	e.leading = true
	e.term, e.lastID, e.exits.revision = term, term, term
	e.tookOver = now
	e.resumed = resumed
	e.lacking = event.WaitScheduler
	e.tickAt = now
	e.forgetAt = now.Add(forgetEvery)
	clear(e.counts.results) // an earlier leader has reported what recovery counted
	for _, o := range e.origins {
		e.spaceFromLastLeader(o.Budget)
		o.beginWaits(now)
	}
	for _, change := range e.unstoredChanges() {
		e.out.Change(change)
	}
	for _, links := range e.sortedUnstoredSkipped() {
		e.out.Skipped(links)
	}
	e.forgetCrawls(now) // a daily run may be too short to get to that
	e.resumeForNewRun(now)
	for _, s := range e.sortedSites() {
		e.rescan(s)
		e.markDirty(s)
	}
	if len(e.cancels) > 0 {
		e.scanParked()
	}
}

// Advance does all that is due, and returns when it next has something to do.
func (e *Engine) Advance(now time.Time) (next time.Time) {
	if !e.leading {
		return now.Add(time.Hour)
	}
	// The fetchers get a moment to say what they have in flight. Otherwise those
	// entries would be requested twice.
	if start := e.tookOver.Add(e.timing.rollCall()); e.resumed && now.Before(start) {
		return start
	}
	if !now.Before(e.tickAt) {
		e.tick(now)
	}
	for len(e.timers) > 0 && !e.timers[0].at.After(now) {
		e.fire(now, e.timers[0])
	}
	moreToScan := e.wakeForScans()
	e.releaseDue(now)
	e.parkSurplus(now)
	if moreToScan {
		return now
	}
	if len(e.timers) > 0 && e.timers[0].at.Before(e.tickAt) {
		return e.timers[0].at
	}
	return e.tickAt
}

// tick does the periodic work that needs no precise time.
func (e *Engine) tick(now time.Time) {
	overdue := now.Sub(e.tickAt) > e.timing.heartbeat()
	e.tickAt = now.Add(e.timing.heartbeat() / 2)
	e.allowLettingIn(2 * e.slots.longQueue)
	if overdue {
		// This process was frozen. The fetchers' heartbeats may still be waiting to
		// be read, so their silence means nothing yet.
		return
	}
	e.expirePermits(now)
	e.dropGoneFetchers(now)
	e.giveUpWithoutExits(now)
	e.dropFinishedCancels()
	e.noteStrays(now)
	e.writeOffJobs()
	if !now.Before(e.forgetAt) {
		e.forgetAt = now.Add(forgetEvery)
		e.forget(now)
	}
}

func (e *Engine) nextID() uint64 {
	e.lastID++
	return e.lastID
}
