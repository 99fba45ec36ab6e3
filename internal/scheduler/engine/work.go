package engine

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tactfetch/tact/event"
	"github.com/tactfetch/tact/internal/protocol"
	"github.com/tactfetch/tact/internal/scheduler/frontier"
	"github.com/tactfetch/tact/internal/web/weburl"
)

// Submission is one line of a work message, parsed.
type Submission struct {
	ID    protocol.SubmissionID
	Entry protocol.Entry
}

// ParseWork appends the submissions of a work message. It needs no engine, so it can run beside one.
func ParseWork(submissions []Submission, w protocol.WorkMessage) []Submission {
	for id, line := range w.LinesWithRevisits() {
		entry := protocol.ParseEntry(line.Submission)
		entry.Revisit = line.Revisit
		entry.Submitted = w.Stored
		submissions = append(submissions, Submission{id, *entry})
	}
	return submissions
}

// AddWork takes in the next message of the work stream. It ignores one that it has had.
// It keeps no part of the slice, which the caller may use again.
func (e *Engine) AddWork(now time.Time, seq uint64, submissions []Submission) {
	if seq <= e.workSeq {
		return
	}
	e.parkWhileRecovering(now)
	e.LoseWork(now, seq-1)
	e.workSeq = seq
	for i := range submissions {
		s := &submissions[i]
		j := e.jobs.add(cmp.Or(s.Entry.Submitted, now), s.Entry.Tag)
		isPut := e.putInInbox(s)
		if !isPut {
			e.pushSubmission(s, j)
		}
	}
}

// pushSubmission adds a submission that has been counted for its job, which may be nil.
func (e *Engine) pushSubmission(s *Submission, j *job) {
	site := e.site(weburl.SiteOf(s.Entry.RequestURL)) // first, since an inbox may change what the job gets
	lane := e.push(site, protocol.LaneOf(s.Entry.Priority), uint64(s.ID), &s.Entry, s.ID.Seq(), j != nil && !j.Shares)
	if j != nil && lane.IsShared() {
		j.Shares = true
	}
}

// push adds an entry that stems from message workSeq of the work stream.
func (e *Engine) push(s *site, name protocol.Lane, position uint64, entry *protocol.Entry, workSeq uint64, mayAddLane bool) *frontier.Lane {
	lane := s.queue.Push(name, position, entry, mayAddLane)
	e.recount(s)
	if e.isCancelled(s, entry, workSeq) {
		e.startScan(s, cancelScan{lane, position - 1})
	}
	e.markDirty(s)
	return lane
}

// Load delivers a page that the output was asked to read. It is nil if the store has lost it.
func (e *Engine) Load(now time.Time, name string, seq uint64, page []byte) {
	e.frontier.EndRead()
	s := e.sites[name]
	if s == nil {
		return
	}
	if lost := s.queue.Load(seq, page); lost != nil {
		loss := event.Loss{
			Detail: fmt.Sprintf("up to %d URLs of %s are gone with page %d of the frontier (%v); submit them again", frontier.PageEntries, name, seq, lost.Cause),
			URLs:   frontier.PageEntries, From: 1, Through: e.workSeq,
		}
		// The positions of hops and retries do not show their submissions.
		if last := lost.Last.WorkSeq(); last > 0 {
			loss.Through = last
		}
		e.NoteLoss(now, loss)
	}
	e.markDirty(s)
}

// workSeqOf returns the message of the work stream that an entry stems from,
// or 0 for a request of Tact's own.
func workSeqOf(entry *protocol.Entry) uint64 {
	id, _ := protocol.ParseSubmissionID(entry.ID)
	return id.Seq()
}

// backlog counts the entries. It is not 0 while any that count as removed are still to be
// opened: their outcomes may have been other URLs', and waiters give up on an empty backlog.
func (e *Engine) backlog() int {
	if e.frontier.Empty() {
		return 0
	}
	return max(e.counts.backlog, 1)
}
