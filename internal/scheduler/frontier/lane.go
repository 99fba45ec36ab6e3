package frontier

import (
	"cmp"
	"slices"
	"sort"

	"github.com/tactfetch/tact/event"
	"github.com/tactfetch/tact/internal/protocol"
	"github.com/tactfetch/tact/internal/version"
)

// LaneID tells a lane from the others of its site.
type LaneID struct {
	Name protocol.Lane `json:"lane"`
	// Own says that the lane is for the submissions with Tag alone. Release 0.1.0 has no such lanes.
	Own bool   `json:"own,omitzero"`
	Tag string `json:"tag,omitzero"`
}

// IsShared reports whether the lane is for the submissions whose tags have none of their own.
func (id LaneID) IsShared() bool { return !id.Own && id.Name >= protocol.HighLane }

// Lane is one of a site's queues. Once it is empty the site drops it, and it stays empty.
type Lane struct {
	LaneID
	// open has the entries up to cursor, in order.
	open   []*Item
	cursor uint64
	// pages and tail have the entries past cursor, up to last. Bytes of the
	// tail are never overwritten, so a snapshot can share them.
	pages   []page
	tail    records
	tailLen int
	last    uint64
	// waiting counts the entries past cursor, and done has the removals of those
	// among them that ended before they were opened, in order.
	waiting int
	done    []removal
}

// removal waits for its entry to be opened. It then counts only if the marks agree.
type removal struct {
	position uint64
	mark     protocol.Mark
}

// Len counts the entries that have not been removed.
func (l *Lane) Len() int { return len(l.open) + max(l.waiting-len(l.done), 0) }

func (l *Lane) push(q *Queue, position uint64, e *protocol.Entry) {
	before := len(l.tail)
	l.tail = l.tail.append(position, q.site, e)
	q.frontier.bytes += int64(len(l.tail) - before)
	l.last = position
	l.tailLen++
	l.waiting++
	if l.tailLen < PageEntries && len(l.tail) < q.frontier.pageBytes() {
		return
	}
	data := append([]byte{version.Pages}, l.tail...)
	p := page{PageRef: PageRef{Seq: q.frontier.pager.WritePage(data), Last: position, Size: int32(len(l.tail))}}
	if len(l.pages) == 0 {
		p.content = &content{arrived: true, unread: data[1:]}
	}
	l.pages = append(l.pages, p)
	l.tail, l.tailLen = nil, 0
}

// openNext moves the cursor to the next entry that has not been removed.
func (l *Lane) openNext(q *Queue) (item *Item, loading bool) {
	for {
		var position uint64
		var entry []byte
		switch {
		case len(l.pages) > 0 && !l.pages[0].loaded():
			l.pages[0].request(q)
			return nil, true
		case len(l.pages) > 0:
			position, entry = l.shiftPage(q)
		case len(l.tail) > 0:
			position, entry = l.shiftTail(q)
		default:
			l.waiting, l.done = 0, nil
			return nil, false
		}
		if position <= l.cursor {
			continue // a page read again after a restart
		}
		l.cursor = position
		l.waiting--
		item = l.decode(q, position, entry)
		removals, end := l.removalsAt(position)
		if len(removals) > 0 {
			l.done = l.done[end:]
			if item.isAmong(removals) {
				q.noteGone(l, position)
				continue
			}
			q.noteStray(l)
		}
		l.open = append(l.open, item)
		return item, false
	}
}

func (l *Lane) shiftPage(q *Queue) (position uint64, entry []byte) {
	p := &l.pages[0]
	position, entry, p.unread = p.unread.next()
	// Among many lanes, each has so long between its turns that it need not read ahead.
	if len(l.pages) > 1 && len(p.unread) <= int(p.Size)/3 && q.frontier.pageBytes() == largestPage {
		l.pages[1].request(q)
	}
	if len(p.unread) == 0 {
		q.frontier.pager.FreePage(p.Seq)
		q.frontier.bytes -= int64(p.Size)
		*p = page{}
		l.pages = l.pages[1:]
	}
	return position, entry
}

func (l *Lane) shiftTail(q *Queue) (position uint64, entry []byte) {
	before := len(l.tail)
	position, entry, l.tail = l.tail.next()
	q.frontier.bytes -= int64(before - len(l.tail))
	l.tailLen--
	if len(l.tail) == 0 {
		l.tail = nil
	}
	return position, entry
}

func (l *Lane) decode(q *Queue, position uint64, data []byte) *Item {
	e, err := protocol.DecodeEntry(data, q.site)
	if err != nil {
		e = &protocol.Entry{Kind: event.KindPage, Tag: l.Tag, Problem: "the stored submission is unreadable: " + err.Error()}
	}
	if e.ID == "" {
		e.ID = protocol.SubmissionID(position).String()
	}
	return &Item{Ref: protocol.EntryRef{Site: q.site, Lane: l.Name, Position: position}, Entry: e, Lane: l}
}

func (l *Lane) findOpen(position uint64) (int, bool) {
	return slices.BinarySearchFunc(l.open, position, func(item *Item, position uint64) int {
		return cmp.Compare(item.Ref.Position, position)
	})
}

// pageFrom returns the index of the first page that reaches a position, or len(l.pages) for the tail.
func (l *Lane) pageFrom(position uint64) int {
	return sort.Search(len(l.pages), func(i int) bool { return l.pages[i].Last >= position })
}

// removalsAt returns the removals that wait for a position, and the index after them.
func (l *Lane) removalsAt(position uint64) (removals []removal, end int) {
	start := sort.Search(len(l.done), func(i int) bool { return l.done[i].position >= position })
	end = start
	for end < len(l.done) && l.done[end].position == position {
		end++
	}
	return l.done[start:end], end
}

func (item *Item) mark() protocol.Mark { return protocol.MarkOf(item.Entry.ID, item.Entry.URL) }

func (item *Item) isAmong(removals []removal) bool {
	return slices.ContainsFunc(removals, func(r removal) bool { return r.mark.Admits(item.mark()) })
}

func (l *Lane) remove(q *Queue, position uint64, mark protocol.Mark) bool {
	if position > l.cursor {
		removals, end := l.removalsAt(position)
		isRepeat := slices.ContainsFunc(removals, func(r removal) bool { return r.mark.Admits(mark) })
		if isRepeat || position > l.last || !l.mayHold(q, position, mark) {
			return false
		}
		l.done = slices.Insert(l.done, end, removal{position, mark})
		l.skipRemovedInTail(q)
		return true
	}
	i, found := l.findOpen(position)
	if !found {
		return false
	}
	if l.open[i].mark() != mark {
		q.noteStray(l)
		return false
	}
	l.open = slices.Delete(l.open, i, i+1)
	q.noteGone(l, position)
	return true
}

// skipRemovedInTail moves the cursor past the removed entries that come next, unless they are in pages.
// Recovery opens no entry, and would otherwise leave a lane behind for each site that it finishes.
// Their marks agree, since [Lane.mayHold] has seen them.
func (l *Lane) skipRemovedInTail(q *Queue) {
	for len(l.pages) == 0 && len(l.done) > 0 {
		position, _, _ := l.tail.next()
		if position != l.done[0].position {
			return
		}
		l.shiftTail(q)
		l.cursor = position
		l.waiting--
		l.done = l.done[1:]
		q.noteGone(l, position)
	}
}

// mayHold reports whether an entry past the cursor may have that position and mark. Only
// for one in a page that is not in memory does the answer have to wait until it is opened.
func (l *Lane) mayHold(q *Queue, position uint64, mark protocol.Mark) bool {
	unread := l.tail
	if i := l.pageFrom(position); i < len(l.pages) {
		if !l.pages[i].loaded() {
			return true
		}
		unread = l.pages[i].unread
	}
	for at, entry := range unread.all {
		if at != position {
			continue
		}
		if mark.Admits(l.decode(q, at, entry).mark()) {
			return true
		}
		q.noteStray(l)
	}
	return false
}

func (l *Lane) after(q *Queue, position uint64) (items []*Item, next uint64, loading bool) {
	if position < l.cursor {
		i, _ := l.findOpen(position + 1)
		return slices.Clone(l.open[i:]), l.cursor, false
	}
	unread := l.tail
	next = max(l.last, position)
	if i := l.pageFrom(position + 1); i < len(l.pages) {
		p := &l.pages[i]
		if !p.loaded() {
			p.request(q)
			return nil, position, true
		}
		unread, next = p.unread, p.Last
		if i > 1 {
			p.content = nil // the lane's head will not need it for a long time
		}
	}
	return l.decodeAfter(q, unread, position), next, false
}

// decodeAfter returns the entries among unread that are past a position, and have not been removed.
func (l *Lane) decodeAfter(q *Queue, unread records, position uint64) (items []*Item) {
	for at, entry := range unread.all {
		if at <= position {
			continue
		}
		item := l.decode(q, at, entry)
		if removals, _ := l.removalsAt(at); !item.isAmong(removals) {
			items = append(items, item)
		}
	}
	return items
}
