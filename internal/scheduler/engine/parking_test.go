package engine_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tactfetch/tact/budget"
	"github.com/tactfetch/tact/event"
	"github.com/tactfetch/tact/internal/protocol"
	"github.com/tactfetch/tact/internal/scheduler/engine"
	"github.com/tactfetch/tact/internal/scheduler/origins"
	"github.com/tactfetch/tact/internal/web/weburl"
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

func TestAnOriginAmongVeryManyIsServedInRuns(t *testing.T) {
	const hosts, urls = 400, 40
	w := newWorld(t, 1, rate(5), ignoreRobots)
	w.leader.engine.Squeeze(8, 0)
	w.fetchers[0].slots = 2 // for 100 requests a second, so a round of all would take 4 s
	for range urls {
		w.submit(numbered("http://h%d.test/", hosts)...)
	}
	w.finish(time.Hour)
	last, warm := map[string]time.Time{}, 0
	for _, a := range w.web.arrivals {
		if a.at.Sub(last[a.host]) < time.Second {
			warm++
		}
		last[a.host] = a.at
	}
	if warm < hosts*urls*9/10 {
		t.Errorf("%d of %d requests followed their origin's last within a second", warm, hosts*urls)
	}
	// No origin keeps its place to the end of its backlog.
	if begun := w.web.arrivals[:hosts*urls*9/10].at(fmt.Sprintf("h%d.test", hosts-1)); len(begun) == 0 {
		t.Error("the last origin waited for all the others to finish")
	}
}

func TestAKnownOriginKeepsItsRateInABroadCrawl(t *testing.T) {
	w := newSqueezedWorld(t, rate(5))
	w.leader.engine.Squeeze(16, 0)
	w.submit(numbered("http://known.test/%d", 1000)...)
	w.run(2 * time.Second)
	w.submit(numbered("http://h%d.test/", 4000)...)
	w.run(8 * time.Second)
	if got := w.web.arrivals.at("known.test").rate(); got < 0.95*5 || w.status().Totals.AwaitingSlot < 100 {
		t.Errorf("it got %.2f/s of 5; %+v", got, w.status().Totals)
	}
}

func TestAListThatGoesRoundParkedOriginsKeepsItsOrder(t *testing.T) {
	const hosts, rounds = 20, 50
	w := newSqueezedWorld(t, ignoreRobots)
	w.parkUnfetched(numbered("http://h%d.test/0", hosts)...)
	for round := 1; round < rounds; round++ {
		w.submit(numbered(fmt.Sprintf("http://h%%d.test/%d", round), hosts)...)
		w.run(10 * time.Millisecond)
		if round%20 == 0 {
			w.handOver()
		}
		if backlog := w.leader.engine.Status(w.now, event.StatusQuery{}).Totals.Backlog; backlog != hosts*(round+1) {
			t.Fatalf("after round %d the backlog is %d", round, backlog)
		}
	}
	w.addFetcher(4)
	w.finish(time.Hour)
	for _, host := range numbered("h%d.test", hosts) {
		if got := w.web.arrivals.at(host).urls(); !slices.Equal(got, numbered("http://"+host+"/%d", rounds)) {
			t.Errorf("%s saw %v", host, got)
		}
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

func wildcardRules(n int) string {
	return "User-agent: *\n" + strings.Join(numbered("Disallow: /private/*/%d/*.html", n), "\n")
}

func TestLargeRulesAreAskedForAgainAfterParking(t *testing.T) {
	w := newSqueezedWorld(t)
	w.web.site("http://large.test").robots = wildcardRules(10_000)
	w.web.site("http://small.test").robots = wildcardRules(100)
	for range 2 {
		w.submit("http://large.test/private/a/7/b.html", "http://small.test/private/a/7/b.html")
		w.finish(time.Minute)
		w.run(lease)
		w.wantAwake(0)
	}
	w.wantAll(event.Disallowed, "")
	if large, small := w.web.arrivals.at("large.test"), w.web.arrivals.at("small.test"); len(large) != 2 || len(small) != 1 {
		t.Errorf("the sites saw %v and %v", large.urls(), small.urls())
	}
}

func TestLargeRulesAreKeptThroughACrawlDelay(t *testing.T) {
	w := newSqueezedWorld(t)
	w.web.site("http://a.test").robots = wildcardRules(10_000) + "\nCrawl-delay: 30"
	w.submit(numbered("http://a.test/%d", 4)...)
	w.run(45 * time.Second)
	w.wantAwake(0)
	w.finish(3 * time.Minute)
	if all := w.web.arrivals; len(all) != 5 || all.shortestGap() < 30*time.Second {
		t.Errorf("the site saw %v, at least %s apart", all.urls(), all.shortestGap())
	}
}

func TestCostlyRulesAreCheckedAFewAtATime(t *testing.T) {
	w := newWorld(t, 1)
	w.web.site("http://a.test").robots = wildcardRules(10_000)
	w.submit(numbered("http://a.test/private/%d/7/b.html", 200)...)
	w.finish(time.Minute)
	w.wantAll(event.Disallowed, "")
	inOneTurn := map[time.Time]int{}
	for _, o := range w.finals {
		inOneTurn[o.Time]++
		if inOneTurn[o.Time] > 25 {
			t.Fatal("over 25 URLs were checked against 10,000 rules in one turn")
		}
	}
}

func TestARobotsRedirectDoesNotWaitBehindAllOrigins(t *testing.T) {
	w := newSqueezedWorld(t)
	w.web.site("http://first.test").robotsReply = &answer{status: 301, location: "http://h999.test/robots.txt"}
	w.parkUnfetched(append([]string{"http://first.test/"}, numbered("http://h%d.test/", 1000)...)...)
	w.addFetcher(2)
	w.runUntil(time.Minute, func() bool { return w.finals[w.ids[0]] != nil })
	if len(w.finals) > 100 || w.finals[w.ids[0]] == nil {
		t.Errorf("%d URLs ended before the first", len(w.finals))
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

func TestAnInboxSurvivesRegrouping(t *testing.T) {
	w := newSqueezedWorld(t, rate(5), ignoreRobots)
	w.parkUnfetched(numbered(`{"url":"http://h%d.shop.test/first","tag":"a"}`, 5)...)
	w.submit(numbered(`{"url":"http://h%d.shop.test/second","tag":"b"}`, 5)...)
	w.run(time.Second)
	w.config.Rules.Origins = []origins.Rule{{Match: []string{"*.shop.test"}, Share: "shop", Treatment: w.config.Rules.Default}}
	w.handOver()
	w.addFetcher(16)
	w.run(20 * time.Second)
	if backlog := w.status().Totals.Backlog; len(w.records) > 100 || backlog != 0 {
		t.Errorf("10 URLs got %d requests and %d records, and the backlog is %d", len(w.web.arrivals), len(w.records), backlog)
	}
}

func TestADoubtfulAnswerDoesNotReplaceRulesThatWereDropped(t *testing.T) {
	w := newSqueezedWorld(t)
	s := w.web.site("http://a.test")
	s.robots, s.strangers = wildcardRules(10_000), &answer{status: 403}
	w.submit(`{"url":"http://a.test/","headers":{"X-Key":"right"}}`)
	w.finish(time.Minute)
	w.run(lease)
	id := w.submit("http://a.test/private/a/7/b.html")[0]
	w.finish(2 * time.Hour)
	if o := w.finals[id]; len(w.web.arrivals.of(event.KindPage)) != 1 || !strings.Contains(o.Error, "robots.txt cannot be read") {
		t.Errorf("a forbidden page ended %s: %s", o.Result, o.Error)
	}
}

func TestANewOriginIsLetInAmongVeryManyKnownOnes(t *testing.T) {
	w := newWorld(t, 1, rate(50), ignoreRobots)
	w.fetchers[0].slots = 4
	for i := range 60 {
		quick, middling := fmt.Sprintf("http://quick%d.test", i), fmt.Sprintf("http://middling%d.test", i)
		w.web.site(quick).latency, w.web.site(middling).latency = 200*time.Millisecond, 300*time.Millisecond
		w.submit(numbered(quick+"/%d", 100)...)
		w.submit(numbered(middling+"/%d", 100)...)
	}
	w.run(30 * time.Second)
	w.leader.engine.Squeeze(8, 1<<30)
	w.run(3 * time.Minute)
	w.submit(numbered("http://new%d.test/", 30)...)
	before := len(w.web.arrivals)
	w.run(5 * time.Minute)
	if got := len(w.web.arrivals.named("new")); got != 30 {
		t.Errorf("%d of 30 new origins were asked, among %d requests", got, len(w.web.arrivals)-before)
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

func TestOriginsThatHaveLostTheirWorkHoldUpNoOther(t *testing.T) {
	const hosts = 1000
	for state, recentBytes := range map[string]int{"parked": 0, "awake": 1 << 30} {
		w := newSqueezedWorld(t, ignoreRobots)
		w.parkUnfetched(numbered(`{"url":"http://h%d.test/","tag":"drop"}`, hosts)...)
		w.submit(numbered("http://last%d.test/", 10)...)
		w.run(time.Second)
		w.leader.engine.Squeeze(1, recentBytes)
		w.control(event.Control{Action: event.ActionCancel, Tag: "drop"})
		w.runUntil(time.Minute, func() bool { return len(w.finals) == hosts })
		w.addFetcher(4)
		start := w.now
		w.finish(time.Hour)
		if took := w.now.Sub(start); took > 10*time.Second {
			t.Errorf("behind origins that are %s, the last ones were fetched after %s", state, took)
		}
	}
}

func TestANewLeaderPassesOverOriginsThatWereFinishedSinceItsCheckpoint(t *testing.T) {
	const hosts = 1200
	for _, each := range []int{1, 3} {
		w := newSqueezedWorld(t, ignoreRobots)
		for n := range each {
			w.parkUnfetched(numbered(fmt.Sprintf("http://h%%d.test/%d", n), hosts)...)
		}
		w.leader.save()
		w.addFetcher(4)
		w.runUntil(time.Hour, func() bool { return len(w.finals) >= 1000*each })
		w.elect()
		start := w.now
		w.runUntil(time.Hour, func() bool { return len(w.finals) >= 1020*each })
		if took := w.now.Sub(start); took > 10*time.Second {
			t.Errorf("with %d URLs a host, the crawl went on after %s", each, took)
		}
	}
}

func TestLaterChangesDoNotTouchASnapshot(t *testing.T) {
	w := newSqueezedWorld(t, ignoreRobots)
	w.parkUnfetched(numbered("http://h%d.test/", 10)...)
	w.parkUnfetched("http://h1.test/a", "http://h1.test/b", "http://h2.test/a")
	want, _ := w.snapshotOf(w.leader.engine)
	snapshot, err := w.leader.engine.Snapshot()
	w.check(err)

	w.parkUnfetched("http://h1.test/c", "http://h3.test/a")
	w.addFetcher(4)
	w.finish(time.Minute)
	var got strings.Builder
	w.check(snapshot.Encode(&got))
	if got.String() != string(want) {
		t.Errorf("the snapshot has become\n%s\nwant\n%s", &got, want)
	}
}

func TestOriginsAreNotLetInFasterThanTheirPagesAreRead(t *testing.T) {
	const hosts, urls = 100, 70
	w := newSqueezedWorld(t, ignoreRobots)
	var lines []string
	for _, host := range numbered("http://h%d.test", hosts) {
		lines = append(lines, numbered(host+"/%d", urls)...)
	}
	w.parkUnfetched(lines[:len(lines)/2]...)
	w.parkUnfetched(lines[len(lines)/2:]...)
	w.pageTakes = 20 * time.Second
	w.addFetcher(4)
	w.run(15 * time.Second)
	w.wantAwake(hosts / 10)
	w.pageTakes = 0
	w.finish(24 * time.Hour)
	w.wantAll(event.Fetched, "")
}

func TestTheStatusRanksParkedOriginsWithTheirInboxes(t *testing.T) {
	w := newSqueezedWorld(t, ignoreRobots)
	w.parkUnfetched(numbered("http://h%d.test/", 20)...)
	w.parkUnfetched(numbered("http://h7.test/%d", 3)...)
	first := w.leader.engine.Status(w.now, event.StatusQuery{Limit: 1}).Origins[0]
	if first.Origin != "h7.test" || first.Backlog != 4 {
		t.Errorf("the largest backlog is that of %s, with %d", first.Origin, first.Backlog)
	}
}

func TestInboxesKeepTheirOrderHoweverManyThereAre(t *testing.T) {
	const hosts, each = 50, 40
	w := newSqueezedWorld(t, rate(50), ignoreRobots)
	w.parkUnfetched(numbered("http://h%d.test/0", hosts)...)
	for n := 1; n < each; n++ {
		w.submit(numbered(fmt.Sprintf("http://h%%d.test/%d", n), hosts)...)
		w.run(100 * time.Millisecond)
		if n == each/2 {
			w.handOver()
		}
	}
	w.addFetcher(4)
	w.finish(10 * time.Minute)
	next := map[string]int{}
	for _, a := range w.web.arrivals {
		site := weburl.SiteOf(a.entry.RequestURL)
		if want := fmt.Sprint(site, "/", next[site]); a.entry.RequestURL != want {
			t.Fatalf("%s was requested in place of %s", a.entry.RequestURL, want)
		}
		next[site]++
	}
	if len(w.web.arrivals) != hosts*each {
		t.Errorf("%d URLs were requested, want %d", len(w.web.arrivals), hosts*each)
	}
}
