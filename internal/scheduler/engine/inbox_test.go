package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tactfetch/tact/event"
	"github.com/tactfetch/tact/internal/scheduler/engine"
	"github.com/tactfetch/tact/internal/scheduler/origins"
)

func TestAListThatGoesRoundParkedOriginsKeepsItsOrder(t *testing.T) {
	t.Run("at the default rate", func(t *testing.T) { goRoundParkedOrigins(t, 20, 50, ignoreRobots) })
	t.Run("at a high rate", func(t *testing.T) { goRoundParkedOrigins(t, 50, 40, ignoreRobots, rate(50)) })
}

func goRoundParkedOrigins(t *testing.T, hosts, rounds int, options ...func(*engine.Config)) {
	w := newSqueezedWorld(t, options...)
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
	w.finish(10 * time.Minute)
	if len(w.web.arrivals) != hosts*rounds {
		t.Errorf("%d URLs were requested, want %d", len(w.web.arrivals), hosts*rounds)
	}
	for _, host := range numbered("h%d.test", hosts) {
		if got := w.web.arrivals.at(host).urls(); !slices.Equal(got, numbered("http://"+host+"/%d", rounds)) {
			t.Errorf("%s saw %v", host, got)
		}
	}
	w.run(lease)
	w.checkNothingIsLeft()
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

func TestTheStatusRanksParkedOriginsWithTheirInboxes(t *testing.T) {
	w := newSqueezedWorld(t, ignoreRobots)
	w.parkUnfetched(numbered("http://h%d.test/", 20)...)
	w.parkUnfetched(numbered("http://h7.test/%d", 3)...)
	first := w.leader.engine.Status(w.now, event.StatusQuery{Limit: 1}).Origins[0]
	if first.Origin != "h7.test" || first.Backlog != 4 {
		t.Errorf("the largest backlog is that of %s, with %d", first.Origin, first.Backlog)
	}
}
