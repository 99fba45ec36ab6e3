package engine

import (
	"encoding/binary"
	"fmt"

	"github.com/tactfetch/tact/internal/protocol"
	"github.com/tactfetch/tact/internal/scheduler/frontier"
	"github.com/tactfetch/tact/internal/web/weburl"
)

// A list that goes round very many hosts would wake each of them for every URL. So an origin that is parked
// and not yet due collects submissions in an inbox, and they join its lanes when it next wakes.

const (
	// allInboxBytes is shared evenly between the inboxes, and none has more than maxInboxBytes.
	// One keeps its room when more origins come, so for a while they can have twice as much in all.
	allInboxBytes = 64 << 20
	maxInboxBytes = 1 << 10
)

// inbox has, for each submission, its id, its site and its entry. The last two follow their lengths.
type inbox []byte

// delivery is the latest part of an inbox. It is only appended to, so a snapshot can share it.
type delivery struct {
	inbox       inbox
	submissions int32
}

func (b inbox) add(site string, s *Submission) inbox {
	var scratch [256]byte
	entry := protocol.AppendEntry(scratch[:0], site, &s.Entry)
	b = binary.AppendUvarint(b, uint64(s.ID))
	b = append(binary.AppendUvarint(b, uint64(len(site))), site...)
	return append(binary.AppendUvarint(b, uint64(len(entry))), entry...)
}

// next splits off the first submission, and decodes it into s.
func (b inbox) next(s *Submission) (rest inbox, err error) {
	id, n := binary.Uvarint(b)
	site, rest, hasSite := b[max(n, 0):].cutField()
	entry, rest, hasEntry := rest.cutField()
	if n <= 0 || !hasSite || !hasEntry {
		return nil, fmt.Errorf("its inbox is cut short, %d bytes before the end", len(b))
	}
	s.ID = protocol.SubmissionID(id)
	err = s.Entry.Decode(entry, string(site))
	return rest, err
}

func (b inbox) cutField() (field, rest inbox, ok bool) {
	length, n := binary.Uvarint(b)
	if n <= 0 || length > uint64(len(b)-n) {
		return nil, nil, false
	}
	return b[n:][:length], b[n:][length:], true
}

// putInInbox reports whether a submission could be left with its origin, with no need to wake that.
// Inboxes take nothing during a cancellation, which must find what it covers without delay.
func (e *Engine) putInInbox(s *Submission) bool {
	if e.parked.table.Len() == 0 || len(e.cancels) > 0 {
		return false
	}
	site := weburl.SiteOf(s.Entry.RequestURL)
	host := weburl.HostOf(site)
	name := e.registry.OriginOf(host)
	item, found := e.parked.table.Find(name)
	if !found {
		return false
	}
	p := parkedOf(item, delivery{})
	if !p.isWaitingWithWork() || !p.hasHost(host) {
		return false
	}
	added := e.scratch.inbox[:0].add(site, s)
	e.scratch.inbox = added
	isDelivered := e.parked.deliver(&p, added)
	if !isDelivered {
		return false
	}
	e.frontier.Count(frontier.Usage{Bytes: int64(len(added))}, +1)
	e.counts.backlog++
	return true
}

// emptyInbox follows the waking of an origin.
func (e *Engine) emptyInbox(b inbox) error {
	var s Submission
	for len(b) > 0 {
		rest, err := b.next(&s)
		if err != nil {
			return err
		}
		e.pushSubmission(&s, e.jobs.byTag[s.Entry.Tag])
		b = rest
	}
	return nil
}
