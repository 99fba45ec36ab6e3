package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tactfetch/tact/event"
	"github.com/tactfetch/tact/internal/crawl"
	"github.com/tactfetch/tact/internal/protocol"
)

// A crawl is a filter on the intake. Its links come through the work stream, and are stored before
// their page's outcome. So the rule by which any job ends covers them: see [Engine.FinishJobs].

const (
	// hashPageBytes is how much of a crawl's memory goes into one page. The rest is in checkpoints.
	hashPageBytes = 32 << 10
	// rememberCrawlFor is how long a finished crawl can be joined. By then a checkpoint says that it is finished.
	rememberCrawlFor = time.Hour
	// skippedRecordBytes is the size from which skipped links go into another record.
	skippedRecordBytes = 16 << 10
)

// runningCrawl is a crawl with what the engine stores of it.
type runningCrawl struct {
	*crawl.Crawl
	// started is its first message of the work stream.
	started uint64
	// finished is when its job next finished after it last had work, in Unix milliseconds, or else 0.
	// The job's own time will not do, since later lists and crawls may have the same tag.
	finished int64
	// pages have its hashes.
	pages []uint64
	// cancelled has the origins at which it is cancelled. The empty one stands for all.
	cancelled []string
}

// AddCrawl is [Engine.AddWork] for a crawl's message. Links of a crawl that has been forgotten are
// ignored: they are from a repeated request, whose first has had its say.
func (e *Engine) AddCrawl(now time.Time, m *CrawlMessage) {
	if m.Seq <= e.workSeq {
		return
	}
	c, err := e.crawlOf(m)
	if err := cmp.Or(err, m.problem); err != nil {
		e.Log.Warn().Err(err).Uint64("seq", m.Seq).Msg("a crawl's message is passed over, in whole or in part")
	}
	var admitted []Submission
	if c != nil {
		admitted = e.filter(c, m)
	}
	if len(admitted) > 0 {
		c.finished = 0
	}
	if c == nil || m.Kind != protocol.CrawlStart {
		e.AddWork(now, m.Seq, admitted)
		return
	}
	c.finished = 0
	// The job is there to be awaited, even if there was nothing to admit.
	j := e.jobs.add(cmp.Or(m.Stored, now), c.Tag)
	e.AddWork(now, m.Seq, admitted)
	if j == nil {
		e.jobs.dropUncounted(1)
		return
	}
	j.Crawl = c.Status()
	e.jobs.shrink(j, 1, e.recordSeq)
}

// crawlOf returns the crawl that is to take a message's lines, or nil.
func (e *Engine) crawlOf(m *CrawlMessage) (*runningCrawl, error) {
	if c := e.crawls[m.header.ID]; c != nil {
		if err := c.Start(m.header); err != nil {
			return nil, err
		}
		return c, nil
	}
	if m.header.Rules == nil {
		return nil, nil
	}
	filter, err := crawl.New(crawl.State{CrawlHeader: m.header}, e.domainOf)
	if err != nil {
		return nil, err
	}
	c := &runningCrawl{Crawl: filter, started: m.Seq}
	e.crawls[c.ID] = c
	for _, cancel := range e.cancels {
		c.noteCancel(cancel.Control)
	}
	return c, nil
}

func (e *Engine) domainOf(host string) string {
	if e.Rules.DomainOf == nil {
		return host
	}
	return e.Rules.DomainOf(host)
}

func (e *Engine) filter(c *runningCrawl, m *CrawlMessage) (admitted []Submission) {
	var record *protocol.SkippedLinks
	size := 0
	for _, line := range m.lines {
		verdict := c.Take(line.CrawlLine)
		if entry := verdict.Admitted; entry != nil {
			entry.Submitted = m.Stored
			admitted = append(admitted, Submission{line.id, *entry})
		}
		if link := verdict.Skipped; link != nil && c.Rules.ListSkipped {
			record = cmp.Or(record, &protocol.SkippedLinks{Crawl: c.ID, First: line.id})
			record.Links = append(record.Links, *link)
			size += len(link.URL) + len(link.Parent)
		}
		if size >= skippedRecordBytes {
			e.storeSkipped(record)
			record, size = nil, 0
		}
		if hashes := c.FreshHashes(); len(hashes) >= hashPageBytes {
			c.pages = append(c.pages, e.out.WritePage(hashes))
			c.ForgetFresh()
		}
	}
	if record != nil {
		e.storeSkipped(record)
	}
	return admitted
}

// storeSkipped keeps a record until it has come back from the stream, as [Engine.storeChange] does.
func (e *Engine) storeSkipped(record *protocol.SkippedLinks) {
	e.unstoredSkipped[record.First] = record
	if e.leading {
		e.out.Skipped(record)
	}
}

func (e *Engine) sortedUnstoredSkipped() []*protocol.SkippedLinks {
	return slices.SortedFunc(maps.Values(e.unstoredSkipped), func(a, b *protocol.SkippedLinks) int { return cmp.Compare(a.First, b.First) })
}

// awaitsSkipped reports whether some of a job's skipped links are not stored yet.
func (e *Engine) awaitsSkipped(j *job) bool {
	if j.Crawl == nil {
		return false
	}
	for _, record := range e.unstoredSkipped {
		if record.Crawl == j.Crawl.ID {
			return true
		}
	}
	return false
}

// describeCrawl returns what a job says of its last crawl, if it has had one.
func (e *Engine) describeCrawl(j *job) *event.CrawlStatus {
	if j.Crawl == nil || e.crawls[j.Crawl.ID] == nil {
		return j.Crawl
	}
	c := e.crawls[j.Crawl.ID]
	status := c.Status()
	status.Done = c.finished != 0
	return status
}

// finishCrawls is for a job that has just finished.
func (e *Engine) finishCrawls(j *job) {
	if j.Crawl == nil {
		return
	}
	for _, c := range e.crawls {
		if c.Tag == j.Tag && c.finished == 0 {
			c.finished = j.Finished
		}
	}
}

// noteCancel makes a cancellation cover the links that the crawl finds later too.
func (c *runningCrawl) noteCancel(cancel event.Control) {
	covers := c.started <= cancel.Through && (cancel.Tag == "" || cancel.Tag == c.Tag)
	if covers && !slices.Contains(c.cancelled, cancel.Origin) {
		c.cancelled = append(c.cancelled, cancel.Origin)
	}
}

// crawlWith returns the crawl that an entry is part of, or nil.
func (e *Engine) crawlWith(entry *protocol.Entry) *runningCrawl {
	if entry.Crawl == nil {
		return nil
	}
	return e.crawls[entry.Crawl.ID]
}

func (c *runningCrawl) isCancelledAt(s *site) bool {
	return c != nil && slices.ContainsFunc(c.cancelled, s.isCoveredBy)
}

// HasUnfinishedCrawl reports whether fetchers may have links to store.
func (e *Engine) HasUnfinishedCrawl() bool {
	for _, c := range e.crawls {
		if j := e.jobs.byTag[c.Tag]; c.finished == 0 && (j == nil || j.Finished == 0) {
			return true
		}
	}
	return false
}

// FetcherAwaitsStore reports whether a fetcher holds something that the store has turned down.
func (e *Engine) FetcherAwaitsStore() bool {
	return slices.ContainsFunc(e.fleet, func(f *fetcher) bool { return f.stalled == event.StallStore })
}

// forgetCrawls frees the memory of those that finished a while ago. Their jobs keep the counts.
func (e *Engine) forgetCrawls(now time.Time) {
	for _, id := range slices.Sorted(maps.Keys(e.crawls)) {
		c := e.crawls[id]
		j := e.jobs.byTag[c.Tag]
		if j == nil {
			if e.jobs.uncounted == 0 {
				e.dropCrawl(c)
			}
			continue
		}
		// A job's last crawl stays while the job goes on, which may be reading sitemaps for it.
		finished := j.Finished
		if j.Crawl != nil && j.Crawl.ID != c.ID {
			finished = c.finished
		}
		if finished != 0 && now.Sub(time.UnixMilli(finished)) >= rememberCrawlFor {
			j.Crawl = e.describeCrawl(j)
			e.dropCrawl(c)
		}
	}
}

func (e *Engine) dropCrawl(c *runningCrawl) {
	for _, page := range c.pages {
		e.out.FreePage(page)
	}
	delete(e.crawls, c.ID)
}
