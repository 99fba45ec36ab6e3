//go:build linux

package main

import (
	"fmt"
	"syscall"
	"time"
)

const backlogOrigins = 100_000

func backlog(l *lab) {
	f, web := fillBacklog(l, *backlogs)
	// Enough to take every origin through its first page and into its second.
	fmt.Printf("  %s\n", f.costOf(web, int64(*backlogs*2/5)))
	fmt.Printf("  peak memory: scheduler %d MB, NATS %d MB\n", f.scheduler.peakMegabytes(), f.nats[0].peakMegabytes())
}

// fillBacklog submits a list while the fleet is already fetching.
func fillBacklog(l *lab, urls int) (*fleet, *origins) {
	web := l.serve(1, &origins{body: page(1 << 10)})
	f := l.newFleet(1, "--work-size", "2GiB")
	f.addFetcher("--no-body", "--exits", l.list(1, func(int) string { return web.addresses[0] }))
	list := l.list(urls, namedURL(backlogOrigins))
	start := time.Now()
	f.submit(list)
	fmt.Printf("  %d URLs over %d origins, acknowledged in %.1f s\n", urls, backlogOrigins, time.Since(start).Seconds())
	return f, web
}

func idle(l *lab) {
	const watched = 2 * time.Minute // the Go runtime collects once in this time
	f, web := fillBacklog(l, backlogOrigins)
	f.await("requests", time.Second, func() bool { return web.requests.Load() >= backlogOrigins })
	f.sleep(2 * time.Minute) // until the last checkpoint is written
	share := func(cpu time.Duration) float64 { return 100 * cpu.Seconds() / watched.Seconds() }
	scheduler, nats, fetchers := f.scheduler.cpu(), f.nats.cpu(), f.fetchers.cpu()
	f.sleep(watched)
	fmt.Printf("  in %% of a core: scheduler %.2f, NATS %.2f, fetcher %.2f\n", share(f.scheduler.cpu()-scheduler), share(f.nats.cpu()-nats), share(f.fetchers.cpu()-fetchers))
}

func restart(l *lab) {
	f, web := fillBacklog(l, *backlogs)
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		f.costOf(web, 2*backlogOrigins)
		f.restartScheduler(web, signal)
	}
}

func (f *fleet) restartScheduler(web *origins, signal syscall.Signal) {
	start := time.Now()
	f.scheduler.end(signal)
	f.startScheduler()
	f.sleep(time.Second) // what was in flight arrives
	before := web.requests.Load()
	f.await("the first request", 5*time.Millisecond, func() bool { return web.requests.Load() > before })
	fmt.Printf("  from %q to the next scheduler's first request: %.1f s\n", signal, time.Since(start).Seconds())
}
