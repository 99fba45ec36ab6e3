package engine_test

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/tactfetch/tact/budget"
	"github.com/tactfetch/tact/event"
	"github.com/tactfetch/tact/internal/protocol"
	"github.com/tactfetch/tact/internal/scheduler/engine"
	"github.com/tactfetch/tact/internal/scheduler/origins"
)

func newSqueezedWorld(t *testing.T, options ...func(*engine.Config)) *world {
	w := newWorld(t, 1, options...)
	w.squeezed = true
	w.squeeze()
	return w
}

func (w *world) wantAwake(most int) {
	w.t.Helper()
	if awake := w.leader.engine.Awake(); awake > most {
		w.t.Fatalf("%d origins are awake, want at most %d", awake, most)
	}
}

// parkUnfetched submits lines while no fetcher is there, so that nearly all their origins are parked.
func (w *world) parkUnfetched(lines ...string) {
	w.t.Helper()
	w.fetchers[0].dead = true
	w.run(lease)
	w.submit(lines...)
	w.run(time.Second)
	w.wantAwake(1)
}

func (w *world) handOver() {
	w.leader.save()
	w.elect()
}

func TestABroadCrawlKeepsFewOriginsAwake(t *testing.T) {
	const hosts = 2000
	w := newSqueezedWorld(t)
	w.parkUnfetched(numbered("http://h%d.test/", hosts)...)
	if totals := w.status().Totals; totals.Origins != hosts || totals.Backlog != hosts {
		t.Errorf("the totals are %+v", totals)
	}
	w.addFetcher(4)
	for second := 1; len(w.finals) < hosts && second < 600; second++ {
		if second%10 == 0 {
			w.handOver()
		}
		w.run(time.Second)
		w.wantAwake(hosts / 10)
	}
	w.wantAll(event.Fetched, "")
	first := w.web.arrivals[:hosts/2]
	if pages := len(first.of(event.KindPage)); pages < len(first)*4/10 {
		t.Errorf("%d of the first %d requests are for pages", pages, len(first))
	}
	if pages := w.web.arrivals.of(event.KindPage); len(pages) != hosts || len(w.web.arrivals) != 2*hosts {
		t.Errorf("%d hosts got %d requests, %d of them for pages", hosts, len(w.web.arrivals), len(pages))
	}
	w.run(lease)
	w.checkNothingIsLeft()
}

func TestParkingLosesNoHoldOrCrawlDelay(t *testing.T) {
	for _, handOver := range []bool{false, true} {
		w := newSqueezedWorld(t, func(c *engine.Config) { c.Policy.MaxAttempts = 1 })
		w.web.site("http://delayed.test").robots = "User-agent: *\nCrawl-delay: 60\nDisallow: /private"
		w.web.site("http://held.test").pageReply = &answer{status: 429, retryAfter: time.Minute}
		w.submit("http://delayed.test/first")
		w.finish(time.Hour)
		w.submit("http://held.test/first")
		w.runUntil(time.Minute, func() bool { return len(w.web.arrivals.at("held.test")) == 2 })
		w.control(event.Control{Action: event.ActionCancel, Origin: "held.test"})
		w.run(lease)
		w.wantAwake(0)
		if handOver {
			w.handOver()
		}
		w.web.site("http://held.test").pageReply = nil
		ids := w.submit("http://delayed.test/private", "http://delayed.test/second", "http://held.test/second")
		w.finish(time.Hour)
		for _, host := range []string{"delayed.test", "held.test"} {
			if all := w.web.arrivals.at(host); len(all) != 3 || all.of(event.KindPage).shortestGap() < time.Minute {
				t.Errorf("%s saw %v, at least %s apart", host, all.urls(), all.of(event.KindPage).shortestGap())
			}
		}
		if result := w.finals[ids[0]].Result; result != event.Disallowed {
			t.Errorf("a forbidden page ended %s", result)
		}
	}
}

func TestParkingKeepsTheRotationOfExits(t *testing.T) {
	w := newSqueezedWorld(t, ignoreRobots)
	for turn := range uint64(3) {
		w.submit("http://a.test/")
		w.run(time.Second)
		w.wantAwake(0)
		if got := w.web.arrivals[turn].turn; got != turn {
			t.Errorf("request %d had turn %d", turn, got)
		}
	}
}

func TestCancellingReachesParkedOrigins(t *testing.T) {
	for _, handOver := range []bool{false, true} {
		w := newSqueezedWorld(t)
		w.parkUnfetched(slices.Concat(numbered(`{"url":"http://h%d.test/","tag":"keep"}`, 600), numbered(`{"url":"http://h%d.test/","tag":"drop"}`, 600))...)
		w.control(event.Control{Action: event.ActionCancel, Tag: "drop"})
		w.control(event.Control{Action: event.ActionCancel, Origin: "h500.test"})
		if handOver {
			w.runUntil(time.Second, func() bool { return len(w.finals) > 100 })
			w.handOver()
		}
		w.run(lease)
		if totals := w.status().Totals; len(w.finals) != 601 || totals.Backlog != 599 || totals.Cancelling != 0 {
			t.Errorf("%d URLs ended; %+v", len(w.finals), totals)
		}
	}
}

func TestParkedOriginsAreRegrouped(t *testing.T) {
	w := newSqueezedWorld(t, rate(2))
	w.parkUnfetched(numbered("http://h%d.shop.test/", 20)...)
	w.config.Rules.Origins = []origins.Rule{{Match: []string{"*.shop.test"}, Share: "shop", Treatment: w.config.Rules.Default}}
	w.handOver()
	w.addFetcher(16)
	w.finish(time.Hour)
	if excess := w.web.arrivals.excess(2); excess > 2 || w.status().Totals.Origins != 1 {
		t.Errorf("the group saw an excess of %.2f; %+v", excess, w.status().Totals)
	}
}

func TestParkedRulesAreNotKeptForAnotherUserAgent(t *testing.T) {
	w := newSqueezedWorld(t)
	w.web.site("http://a.test").robots = "User-agent: other\nDisallow: /"
	w.submit("http://a.test/")
	w.run(lease)
	w.wantAwake(0)
	w.config.Policy.UserAgent = "other/1"
	w.handOver()
	w.handOver() // to this leader the user agent is no longer new
	id := w.submit("http://a.test/")[0]
	w.finish(time.Minute)
	if result := w.finals[id].Result; result != event.Disallowed {
		t.Errorf("it ended %s", result)
	}
}

// The file is never changed. It has an origin that is done, and three that wait with a URL each in their inboxes.
func TestAPinnedCheckpointWithParkedOriginsIsFinished(t *testing.T) {
	w := newSqueezedWorld(t)
	w.web.site("http://done.test").robots = "User-agent: *\nDisallow: /private"
	w.submit("http://done.test/")
	w.finish(time.Minute)
	w.parkUnfetched(numbered("http://h%d.test/first", 4)...)
	w.submit(numbered("http://h%d.test/second", 4)...)
	w.run(time.Second)
	w.leader.save()
	pinned, err := os.ReadFile("testdata/checkpoint-v3.jsonl")
	w.check(err)
	w.checkpoints[len(w.checkpoints)-1].data = pinned
	w.elect()

	private := w.submit("http://done.test/private")[0]
	w.addFetcher(4)
	w.finish(time.Minute)
	if done := w.web.arrivals.at("done.test"); len(done) != 2 || w.finals[private].Result != event.Disallowed || w.count(event.Fetched) != 14 {
		t.Errorf("the sites saw %v", w.web.arrivals.urls())
	}
}

func TestParkedOriginsAreForgotten(t *testing.T) {
	w := newSqueezedWorld(t, func(c *engine.Config) { c.Lease = 10 * time.Minute })
	w.control(event.Control{Action: event.ActionSet, Origin: "set.test", Rate: 1})
	w.submit("http://plain.test/", "http://set.test/")
	w.finish(time.Minute)
	w.fetchers[0].dead = true
	w.run(23 * time.Hour)
	w.wantAwake(0)
	if sites := w.leader.engine.Sites(); sites != 2 {
		t.Errorf("%d sites are left before their rules have expired", sites)
	}
	w.run(2 * time.Hour)
	if origins := w.status().Origins; len(origins) != 1 || origins[0].Origin != "set.test" || origins[0].Rate != 1 {
		t.Errorf("remembered %+v; want only the override", origins)
	}
}

func TestOriginsAreParkedWhileTheirWindowIsClosed(t *testing.T) {
	w := newSqueezedWorld(t, func(c *engine.Config) {
		c.Lease = 10 * time.Minute
		c.Rules.Default.Limits.Windows = []budget.Window{{From: 11 * time.Hour, To: 18 * time.Hour, Closed: true}}
	})
	w.leader.engine.Squeeze(64, 0)
	w.submit(numbered("http://h%d.test/", 1000)...)
	w.run(time.Minute)
	if len(w.web.arrivals) > 0 {
		t.Fatal("the window is open")
	}
	w.wantAwake(100)
	w.submit(numbered("http://h%d.test/second", 1000)...)
	w.control(event.Control{Action: event.ActionCancel, Origin: "h7.test"})
	w.finish(6*time.Hour + 10*time.Minute)
	if pages := w.web.arrivals.of(event.KindPage); len(pages) != 1998 || w.web.arrivals[0].at.Hour() != 18 {
		t.Errorf("%d pages were requested, from %s on", len(pages), w.web.arrivals[0].at)
	}
}

func TestSitesThatAreDownAreParked(t *testing.T) {
	w := newSqueezedWorld(t, func(c *engine.Config) { c.Impatient = true })
	for _, site := range numbered("http://h%d.test", 300) {
		w.web.site(site).robotsReply = &answer{fault: event.FaultConnect}
	}
	w.submit(numbered("http://h%d.test/", 300)...)
	w.run(10 * time.Minute)
	w.wantAwake(30)
	if state := w.status().Origins[0].State; state != event.OriginDown {
		t.Errorf("a parked origin is %s", state)
	}
	w.finish(2 * time.Hour)
	w.wantAll(event.Failed, "gave the site up")
	// They come ever more rarely, up to one in five minutes.
	if probes := len(w.web.arrivals.at("h7.test")); probes > 30 {
		t.Errorf("a site got %d probes", probes)
	}
}

func TestAnOverrideWithoutATimeSurvivesParking(t *testing.T) {
	w := newSqueezedWorld(t)
	w.store(protocol.Record{Control: &event.Control{Action: event.ActionSet, Origin: "a.test", Rate: 0.1}})
	w.run(time.Second)
	w.submit(numbered("http://a.test/%d", 3)...)
	w.finish(time.Hour)
	if gap := w.web.arrivals.shortestGap(); gap < 5*time.Second {
		t.Errorf("two requests came %s apart; skipped: %v", gap, w.status().Skipped)
	}
}
