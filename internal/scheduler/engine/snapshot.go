package engine

import (
	"bytes"
	"cmp"
	"io"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/tactfetch/tact/event"
	"github.com/tactfetch/tact/internal/protocol"
	"github.com/tactfetch/tact/internal/scheduler/compact"
	"github.com/tactfetch/tact/internal/scheduler/frontier"
	"github.com/tactfetch/tact/internal/scheduler/origins"
	"github.com/tactfetch/tact/internal/version"
	"github.com/tactfetch/tact/internal/web/robots"
)

// header is the first line of a snapshot. Lines follow for the origins that are awake,
// their sites, the jobs, the crawls, and the parked origins.
type header struct {
	V         int          `json:"v"`
	WorkSeq   uint64       `json:"work_seq"`
	RecordSeq uint64       `json:"record_seq"`
	Rewound   uint64       `json:"rewound,omitzero"`
	Key       protocol.Key `json:"key"`
	// Token is the product token for which the robots.txt rules were chosen.
	Token string `json:"token"`
	// Purposes are those for which they were read.
	Purposes []event.Purpose          `json:"purposes,omitempty"`
	Cancels  []cancellation           `json:"cancels,omitempty"`
	Unstored []event.Change           `json:"unstored,omitempty"`
	Ended    map[string]endedByRepeat `json:"ended,omitempty"`
	Losses   []event.Loss             `json:"losses,omitempty"`
	Origins  int                      `json:"origins"`
	Sites    int                      `json:"sites"`
	// Release 0.1.0 has none of these.
	Parked          int                      `json:"parked,omitzero"`
	Crawls          int                      `json:"crawls,omitzero"`
	UnstoredSkipped []*protocol.SkippedLinks `json:"unstored_skipped,omitempty"`
	Jobs            *jobsHeader              `json:"jobs,omitzero"`
	Shared          []byte                   `json:"shared,omitempty"`
}

type siteState struct {
	Site     string               `json:"site"`
	Robots   Robots               `json:"robots,omitzero"`
	Lanes    []frontier.LaneState `json:"lanes,omitempty"`
	Answered bool                 `json:"answered,omitzero"`
}

func (s *site) state() siteState {
	return siteState{s.name, s.robots.Robots, s.queue.State(), s.hasAnswered}
}

// Snapshot is all that must outlive an engine. Later changes do not touch it.
type Snapshot struct {
	header, jobsAndCrawls bytes.Buffer
	parked                iter.Seq[compact.Item[parkedSummary]]
	deliveries            deliveries
	origins               []origins.State
	sites                 []siteState
	// awake is what the sites that are awake, and the crawls, have of the frontier's pages.
	awake frontier.Usage
}

// Snapshot copies what is awake and the list of deliveries, and shares the rest. So it takes a small
// part of the time that [Snapshot.Encode] does, for which the engine need not stand still.
func (e *Engine) Snapshot() (*Snapshot, error) {
	s := &Snapshot{
		parked:     e.parked.table.Snapshot(),
		deliveries: maps.Clone(e.parked.deliveries),
		origins:    make([]origins.State, 0, len(e.origins)),
		sites:      make([]siteState, 0, len(e.sites)),
	}
	for o := range e.registry.Origins() {
		s.origins = append(s.origins, o.State())
	}
	for _, site := range e.sites {
		if !site.queue.Empty() || site.robots.Robots != (Robots{}) {
			s.sites = append(s.sites, site.state())
			s.awake = s.awake.Plus(site.queue.Usage())
		}
	}
	for _, c := range e.crawls {
		if len(c.pages) > 0 {
			s.awake = s.awake.Plus(frontier.Usage{FirstPage: c.pages[0]})
		}
	}
	if err := e.writeHeader(s); err != nil {
		return nil, err
	}
	if err := e.jobs.write(&s.jobsAndCrawls); err != nil {
		return nil, err
	}
	return s, e.writeCrawls(&s.jobsAndCrawls)
}

// writeHeader encodes the header at once, since it refers to maps and slices that will change.
func (e *Engine) writeHeader(s *Snapshot) error {
	shared, sharedErr := e.frontier.Shared()
	jobs, jobsErr := e.jobs.header()
	if err := cmp.Or(sharedErr, jobsErr); err != nil {
		return err
	}
	return protocol.WriteLine(&s.header, &header{
		V: version.Checkpoints, WorkSeq: e.workSeq, RecordSeq: e.recordSeq, Rewound: e.rewound, Key: e.key,
		Token: robots.Token(e.Policy.UserAgent), Purposes: e.Purposes,
		Cancels: e.cancels, Unstored: e.unstoredChanges(), Ended: e.ended, Losses: e.losses,
		Origins: len(s.origins), Sites: len(s.sites), Parked: e.parked.table.Len(), Crawls: len(e.crawls),
		UnstoredSkipped: e.sortedUnstoredSkipped(), Jobs: jobs, Shared: shared,
	})
}

// FirstPage returns the lowest sequence number of the pages that the snapshot refers to.
func (s *Snapshot) FirstPage() uint64 {
	all := s.awake
	for item := range s.parked {
		all = all.Plus(item.Header.Usage)
	}
	return cmp.Or(all.FirstPage, math.MaxUint64)
}

// Encode writes the snapshot as JSON Lines.
func (s *Snapshot) Encode(w io.Writer) error {
	if _, err := w.Write(s.header.Bytes()); err != nil {
		return err
	}
	// The next leader's decisions must not depend on the order of a map.
	slices.SortFunc(s.origins, func(a, b origins.State) int { return cmp.Compare(a.Origin, b.Origin) })
	slices.SortFunc(s.sites, func(a, b siteState) int { return cmp.Compare(a.Site, b.Site) })
	if err := cmp.Or(writeLines(w, s.origins), writeLines(w, s.sites)); err != nil {
		return err
	}
	if _, err := w.Write(s.jobsAndCrawls.Bytes()); err != nil {
		return err
	}
	var line parkedOrigin
	for item := range s.parked {
		line = parkedOf(item, s.deliveries.to(item.Name))
		if err := protocol.WriteLine(w, &line); err != nil {
			return err
		}
	}
	return nil
}

func writeLines[T any](w io.Writer, lines []T) error {
	for i := range lines {
		if err := protocol.WriteLine(w, &lines[i]); err != nil {
			return err
		}
	}
	return nil
}
