// Package frontier holds the backlog: for each site, a few lanes of entries in
// order of position. It does no I/O of its own.
//
// A site has one lane for hops and one for retries. For each priority it has a lane
// for each tag, and a shared lane for the tags that got none of their own.
//
// The long middle of a lane lives in pages, of which only the sequence numbers
// stay in memory. Its two ends live in memory and in checkpoints:
//
//	open entries | page, page, … | tail
//
// An entry is open once it has been decoded, and leaves only by [Queue.Remove].
// Handing it out changes nothing, so a lost permit leaves nothing to undo.
package frontier

import (
	"slices"

	"github.com/tactfetch/tact/internal/protocol"
)

// Pager stores pages. No method may block.
type Pager interface {
	// WritePage stores a page and returns its sequence number.
	WritePage(page []byte) uint64
	// ReadPage asks for a page, to be delivered to [Queue.Load] later, with a call of [Frontier.EndRead].
	ReadPage(site string, seq uint64)
	// FreePage says that no checkpoint from now on refers to the page.
	FreePage(seq uint64)
}

// Frontier is what the queues of all sites share.
type Frontier struct {
	pager   Pager
	bytes   int64
	lanes   int
	reading int
	// shared has the submissions in shared lanes.
	//
	// Invariant: an outcome finds its entry by this and its tag, and names no lane but
	// the priority. Which tags get lanes depends on which have emptied by then, so the
	// next leader may have put the entry elsewhere.
	shared protocol.IDSet
	// stray says that a submission had another mark than a removal at its position.
	stray bool
}

// New returns an empty frontier.
func New(pager Pager) *Frontier { return &Frontier{pager: pager} }

// Bytes returns the size of all pages and tails.
func (f *Frontier) Bytes() int64 { return f.bytes }

// Empty reports whether no queue holds anything, not even pages of removed entries.
func (f *Frontier) Empty() bool { return f.lanes == 0 }

// Reading counts the pages that the pager has been asked for, and has not brought yet.
func (f *Frontier) Reading() int { return f.reading }

// EndRead follows each answer of the pager, also if the page's queue has gone meanwhile.
func (f *Frontier) EndRead() { f.reading-- }

// TakeStray reports whether, since the last call, a removal has turned out to be
// for another submission than the one that has its id.
func (f *Frontier) TakeStray() bool {
	stray := f.stray
	f.stray = false
	return stray
}

func (q *Queue) noteStray(l *Lane) {
	if l.Name >= protocol.HighLane {
		q.frontier.stray = true
	}
}

// Item is an entry with its position in the frontier.
type Item struct {
	Ref   protocol.EntryRef
	Entry *protocol.Entry
	// Lane is nil for an entry that the frontier does not hold.
	Lane *Lane
	// Losses counts the permits for the entry that vanished with their fetcher.
	Losses int
	// Passed tells its user which robots.txt rules the entry has passed. It is not stored.
	Passed uint32
}

// MaxLanes is the number of lanes at which a site gives no more tags their own.
const MaxLanes = 64

// Queue is one site's backlog.
type Queue struct {
	frontier *Frontier
	site     string
	// lanes has none that is empty. The one that had the last turn is at the end.
	lanes []*Lane
}

// Queue returns an empty queue for site.
func (f *Frontier) Queue(site string) Queue { return Queue{frontier: f, site: site} }

func (q *Queue) lane(id LaneID) *Lane {
	if i := slices.IndexFunc(q.lanes, func(l *Lane) bool { return l.LaneID == id }); i >= 0 {
		return q.lanes[i]
	}
	return nil
}

// Lanes returns the lanes in the order of their turns. The slice holds until the queue's next change.
func (q *Queue) Lanes() []*Lane { return q.lanes }

// EndTurn puts a lane behind the others.
func (q *Queue) EndTurn(l *Lane) {
	if i := slices.Index(q.lanes, l); i >= 0 {
		q.lanes = append(slices.Delete(q.lanes, i, i+1), l)
	}
}

// Len counts the entries that have not been removed.
func (q *Queue) Len() (n int) {
	for _, l := range q.lanes {
		n += l.Len()
	}
	return n
}

// Empty reports whether the queue holds nothing, not even pages of removed entries.
func (q *Queue) Empty() bool { return len(q.lanes) == 0 }

// Push adds an entry, and returns its lane. Positions must grow. A submission goes to its
// tag's lane. If there is none, it gets one if mayAddLane and there is room, or else shares.
func (q *Queue) Push(name protocol.Lane, position uint64, e *protocol.Entry, mayAddLane bool) *Lane {
	id := LaneID{Name: name, Own: true, Tag: e.Tag}
	l := q.lane(id)
	if l == nil && (name < protocol.HighLane || !mayAddLane || len(q.lanes) >= MaxLanes) {
		id = LaneID{Name: name}
		l = q.lane(id)
	}
	if l == nil {
		l = &Lane{LaneID: id, cursor: position - 1}
		q.add(l)
	}
	if l.IsShared() {
		q.frontier.shared.Add(protocol.SubmissionID(position))
	}
	l.push(q, position, e)
	return l
}

// First returns a lane's first entry that is not busy. With no entry, loading
// tells a lane that awaits a page from one that has nothing more.
func (q *Queue) First(l *Lane, busy func(protocol.EntryRef) bool) (item *Item, loading bool) {
	for _, item := range l.open {
		if !busy(item.Ref) {
			return item, false
		}
	}
	for {
		item, loading = l.openNext(q)
		if item == nil || !busy(item.Ref) {
			q.dropIfEmpty(l)
			return item, loading
		}
	}
}

// After returns the next few entries past a position, without moving
// the lane's head, and the position from which to go on. At the lane's end,
// and while loading, that is the position given.
func (q *Queue) After(l *Lane, position uint64) (items []*Item, next uint64, loading bool) {
	return l.after(q, position)
}

// Remove removes an entry, and reports whether it was still there. The entry
// need not be in memory: after a restart, outcomes run ahead of the lane's head.
// One with another mark stays, though it counts as removed while its page is not in memory.
func (q *Queue) Remove(ref protocol.EntryRef, tag string, mark protocol.Mark) bool {
	id := LaneID{Name: ref.Lane}
	if ref.Lane >= protocol.HighLane && !q.frontier.shared.Has(protocol.SubmissionID(ref.Position)) {
		id.Own, id.Tag = true, tag
	}
	l := q.lane(id)
	if l == nil {
		return false
	}
	found := l.remove(q, ref.Position, mark)
	if found {
		q.dropIfEmpty(l)
	}
	return found
}

// noteGone follows an entry's leaving its lane.
func (q *Queue) noteGone(l *Lane, position uint64) {
	if l.IsShared() {
		q.frontier.shared.Remove(protocol.SubmissionID(position))
	}
}

// LostPage is a page that was missing or damaged.
type LostPage struct {
	// Last is the page's last entry.
	Last  protocol.EntryRef
	Cause error
}

// Load delivers a page that the pager was asked for. A page that is damaged is
// taken for as much as can be read, and reported.
func (q *Queue) Load(seq uint64, data []byte) *LostPage {
	for _, l := range q.lanes {
		i := slices.IndexFunc(l.pages, func(p page) bool { return p.Seq == seq })
		if i < 0 {
			continue
		}
		if err := l.pages[i].load(data); err != nil {
			return &LostPage{protocol.EntryRef{Site: q.site, Lane: l.Name, Position: l.pages[i].Last}, err}
		}
	}
	return nil
}

func (q *Queue) add(l *Lane) {
	q.lanes = append(q.lanes, l)
	q.frontier.lanes++
}

func (q *Queue) dropIfEmpty(l *Lane) {
	if len(l.open) > 0 || len(l.pages) > 0 || len(l.tail) > 0 {
		return
	}
	i := slices.Index(q.lanes, l)
	if i < 0 {
		return
	}
	q.lanes = slices.Delete(q.lanes, i, i+1)
	q.frontier.lanes--
	if q.frontier.Empty() {
		q.frontier.shared = protocol.IDSet{} // it may still have those of lost pages
	}
}
