package engine_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/tactfetch/tact/event"
)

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
