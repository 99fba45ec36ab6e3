//go:build linux

// Command bench measures Tact's real binaries against origins of its own on
// loopback, and counts only what those origins saw.
//
//	go run -C bench .                 # Tact beside Colly and a bare loop
//	go run -C bench . intake spread   # the benchmarks named
//
// It needs Linux, for /proc and for loopback addresses besides 127.0.0.1. It is
// a module of its own so that Colly stays out of Tact's.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"time"
)

var (
	rounds   = flag.Int("rounds", 5, "how often compare, crawl, signing, intake, api, tags and relay repeat, for a median")
	soakTime = flag.Duration("soak", 30*time.Minute, "length of the soak")
	backlogs = flag.Int("backlog", 10_000_000, "URLs in the backlog of backlog and restart")
	hosts    = flag.Int("hosts", 1_000_000, "hosts in the broader crawl; the other has a tenth")

	source       = flag.String("source", "..", "the checkout to build and measure, such as one of an earlier release")
	squidProgram = flag.String("squid", "squid", "the Squid that relay runs: a name on the PATH, or a path")
)

type benchmark struct {
	name, about string
	run         func(*lab)
}

var benchmarks = []benchmark{
	{"compare", "tact fetch beside Colly and a bare net/http loop", compare},
	{"crawl", "tact crawl beside wget2 and Colly", crawlRate},
	{"signing", "tact fetch with and without a signing key", signing},
	{"intake", "acknowledged submissions a second", intake},
	{"api", "submissions a second through the HTTP API", apiIntake},
	{"tags", "memory and CPU of 1M URLs with a tag each, and with one for all", tags},
	{"spread", "2,000 origins at 2/s at once", spread},
	{"scale", "1 to 8 fetchers against origins that take 1 s", scale},
	{"fleet", "CPU per URL of each daemon, with 1 and 3 replicas", fleetCost},
	{"backlog", "memory and CPU with 10M URLs on 100,000 origins", backlog},
	{"restart", "a scheduler's restart with that backlog, killed and stopped", restart},
	{"idle", "CPU once 100,000 origins are finished", idle},
	{"hosts", "memory, CPU and pauses with one URL on each of 1M hosts", manyHosts},
	{"hosts-restart", "a scheduler's restart with those hosts, killed and stopped", manyHostsRestart},
	{"rules", "memory and gaps with 3,000 sites that have 400 kB of robots.txt rules each", largeRules},
	{"soak", "memory, disk, goroutines and sockets under steady load", soak},
	{"relay", "requests a second through the relay, beside Squid", relayRate},
	{"relay-delay", "the delay that the relay adds when a permit is free", relayDelay},
	{"relay-memory", "memory with 5,000 requests waiting, while 1 GB passes each way", relayMemory},
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	// compare starts this program again, as "bench BASELINE LIST".
	if len(os.Args) == 3 && baselines[os.Args[1]] != nil {
		return runBaseline(os.Args[1], os.Args[2])
	}
	flag.Usage = usage
	flag.Parse()
	names := flag.Args()
	if len(names) == 0 {
		names = []string{"compare"}
	}
	var chosen []benchmark
	for _, name := range names {
		i := slices.IndexFunc(benchmarks, func(b benchmark) bool { return b.name == name })
		if i < 0 {
			fmt.Fprintf(os.Stderr, "there is no benchmark %q\n", name)
			usage()
			os.Exit(2)
		}
		chosen = append(chosen, benchmarks[i])
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	top := &lab{ctx: ctx}
	defer catchFailure(&err)
	top.scoped(func(l *lab) {
		l.build()
		for _, b := range chosen {
			fmt.Printf("\n%s: %s\n", b.name, b.about)
			l.scoped(b.run)
		}
	})
	return nil
}

func usage() {
	fmt.Fprintln(os.Stderr, "usage: go run -C bench . [flags] [benchmark...]")
	for _, b := range benchmarks {
		fmt.Fprintf(os.Stderr, "  %-14s %s\n", b.name, b.about)
	}
	flag.PrintDefaults()
}
