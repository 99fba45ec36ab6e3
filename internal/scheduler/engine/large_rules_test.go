package engine_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tactfetch/tact/event"
)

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
