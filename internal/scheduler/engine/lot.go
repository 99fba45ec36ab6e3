package engine

import (
	"slices"
	"strings"
	"time"

	"github.com/tactfetch/tact/internal/scheduler/compact"
	"github.com/tactfetch/tact/internal/scheduler/frontier"
	"github.com/tactfetch/tact/internal/scheduler/origins"
)

const (
	// forgetAtOnce keeps a turn short.
	forgetAtOnce = 100_000
	// maxDeliveries bounds what a snapshot must copy, and the garbage collector must visit.
	maxDeliveries = 200_000
)

// parkedOrigin is an origin with its sites, packed. It is also their line in a snapshot.
type parkedOrigin struct {
	Name string `json:"parked"`
	// Hosts has those of its sites that differ from Name, with spaces between.
	Hosts string `json:"hosts,omitzero"`
	// Packed is from [packedOrigin.pack].
	Packed []byte `json:"packed"`
	Inbox  inbox  `json:"inbox,omitempty"`
	parkedSummary
}

// parkedSummary is what the engine needs to know of a parked origin without unpacking it.
type parkedSummary struct {
	frontier.Usage
	// Expires is when it has nothing worth remembering, in Unix seconds, or 0.
	Expires   int64 `json:"expires,omitzero"`
	Backlog   int32 `json:"backlog,omitzero"`
	RuleBytes int32 `json:"rule_bytes,omitzero"`
	Sites     uint8 `json:"sites,omitzero"`
	BusySites uint8 `json:"busy_sites,omitzero"`
	// Distrusted says that its robots.txt rules are for another user agent or purpose.
	Distrusted bool `json:"distrusted,omitzero"`

	// isFar is [origin.isFar]. byThisLeader says that this leader parked it.
	isFar, byThisLeader bool
	// awaitsBudget says that it has an alarm, before which its budget allows nothing.
	awaitsBudget bool
	// An item's data is Hosts, Inbox and then Packed.
	hostBytes, inboxBytes uint16
}

func (p *parkedSummary) hasWork() bool { return p.Lanes > 0 }

// isWaitingWithWork reports that more work would not bring the origin's next request any sooner.
func (p *parkedSummary) isWaitingWithWork() bool { return p.hasWork() && (p.isFar || p.awaitsBudget) }

func (p *parkedOrigin) hasHost(host string) bool {
	return host == p.Name || slices.Contains(strings.Fields(p.Hosts), host)
}

// isRegrouped reports whether the rules now charge any of its sites to another budget.
func (p *parkedOrigin) isRegrouped(registry *origins.Registry) bool {
	for host := range strings.FieldsSeq(p.Hosts) {
		if registry.OriginOf(host) != p.Name {
			return true
		}
	}
	return registry.OriginOf(p.Name) != p.Name
}

// deliveries has what inboxes have got since their origins were parked. An item of the
// table cannot grow, and copying it for each submission would be most of the intake's work.
type deliveries map[compact.Key]delivery

func (d deliveries) to(name string) delivery {
	if len(d) == 0 {
		return delivery{} // a status would otherwise hash a million names
	}
	return d[compact.KeyOf(name)]
}

// parkingLot has the parked origins, and their sums.
type parkingLot struct {
	table                       compact.Table[parkedSummary]
	deliveries                  deliveries
	maxDeliveries               int
	sites, busySites, ruleBytes int
	scratch                     []byte
}

func (l *parkingLot) add(p *parkedOrigin) {
	p.hostBytes, p.inboxBytes = uint16(len(p.Hosts)), uint16(len(p.Inbox))
	l.scratch = append(l.scratch[:0], p.Hosts...)
	l.scratch = append(l.scratch, p.Inbox...)
	l.scratch = append(l.scratch, p.Packed...)
	l.table.Add(p.Name, p.parkedSummary, l.scratch)
	l.count(&p.parkedSummary, +1)
}

// deliver adds one submission to a parked origin's inbox, and reports whether that had room.
// The origin is as the table has it, without its delivery.
func (l *parkingLot) deliver(p *parkedOrigin, submission inbox) bool {
	key := compact.KeyOf(p.Name)
	d := l.deliveries[key]
	room := min(allInboxBytes/max(l.busySites, 1), maxInboxBytes) - len(p.Inbox)
	if len(d.inbox)+len(submission) > room {
		return false
	}
	if d.submissions == 1 {
		d.inbox = slices.Grow(d.inbox, room-len(d.inbox)) // after a second, more are likely to come
	}
	l.deliveries[key] = delivery{append(d.inbox, submission...), d.submissions + 1}
	if len(l.deliveries) > l.maxDeliveries {
		l.add(l.take(p.Name)) // which moves the delivery into the table
	}
	return true
}

// backlogs yields the name and the backlog of each origin. The lot must not change meanwhile.
func (l *parkingLot) backlogs(yield func(name string, backlog int) bool) {
	for item := range l.table.All() {
		if !yield(item.Name, int(item.Header.Backlog+l.deliveries.to(item.Name).submissions)) {
			return
		}
	}
}

// take removes the origin of that name, and returns it or nil.
func (l *parkingLot) take(name string) *parkedOrigin {
	item, found := l.table.Take(name)
	if !found {
		return nil
	}
	l.count(&item.Header, -1)
	p := parkedOf(item, l.deliveries.to(name))
	delete(l.deliveries, compact.KeyOf(name))
	return &p
}

// unqueueIfIdle is [Engine.unqueueIfIdle] for an origin that is not awake.
func (l *parkingLot) unqueueIfIdle(name string) bool {
	if item, found := l.table.Find(name); !found || item.Header.hasWork() {
		return false
	}
	p := l.take(name)
	p.isFar = false
	l.add(p)
	return true
}

func parkedOf(item compact.Item[parkedSummary], d delivery) parkedOrigin {
	p := parkedOrigin{Name: item.Name, parkedSummary: item.Header}
	hosts, rest := item.Data[:p.hostBytes], item.Data[p.hostBytes:]
	p.Hosts, p.Inbox, p.Packed = string(hosts), slices.Clip(rest[:p.inboxBytes]), rest[p.inboxBytes:]
	if len(p.Inbox) == 0 {
		p.Inbox = slices.Clip(d.inbox) // the usual case, which needs no copy
	} else {
		p.Inbox = append(p.Inbox, d.inbox...)
	}
	p.Backlog += d.submissions
	p.Bytes += int64(len(d.inbox))
	return p
}

func (l *parkingLot) count(p *parkedSummary, sign int) {
	l.sites += sign * int(p.Sites)
	l.busySites += sign * int(p.BusySites)
	l.ruleBytes += sign * int(p.RuleBytes)
}

// forget drops the origins that have nothing worth remembering.
func (l *parkingLot) forget(now time.Time) {
	dropped := 0
	for item := range l.table.Snapshot() {
		if p := item.Header; p.Expires != 0 && p.Expires < now.Unix() && !p.isFar {
			l.take(item.Name)
			dropped++
		}
		if dropped == forgetAtOnce {
			return
		}
	}
}
