//go:build linux

package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

// lab is a scratch folder and all that was started in it.
type lab struct {
	ctx      context.Context
	binaries string
	dir      string
	cleanups []func()
	// env is added to the environment of the programs that it starts.
	env []string
}

// failure is the panic with which check ends the benchmarks, since none can go on after an error.
type failure struct{ error }

// catchFailure, when deferred, turns the panic of check back into an error.
func catchFailure(err *error) {
	switch p := recover().(type) {
	case nil:
	case failure:
		*err = p.error
	default:
		panic(p)
	}
}

func (*lab) check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// scoped runs a function in a lab of its own. Afterwards, also after a failure, it stops what
// the function started and removes its folder.
func (l *lab) scoped(run func(*lab)) {
	dir, err := os.MkdirTemp("", "tact-bench-")
	l.check(err)
	inner := &lab{ctx: l.ctx, binaries: l.binaries, dir: dir, env: slices.Clip(l.env)}
	defer func() {
		for _, cleanup := range slices.Backward(inner.cleanups) {
			cleanup()
		}
		os.RemoveAll(inner.dir)
	}()
	run(inner)
}

func (l *lab) build() {
	l.binaries = l.dir
	build := exec.CommandContext(l.ctx, "go", "build", "-C", *source, "-o", l.dir, "./cmd/...", "github.com/nats-io/nats-server/v2")
	build.Stderr = os.Stderr
	l.check(build.Run())
}

func (l *lab) path(name string) string { return filepath.Join(l.dir, name) }

// list writes a file of n lines, and returns its path.
func (l *lab) list(n int, line func(i int) string) string {
	file, err := os.CreateTemp(l.dir, "list-")
	l.check(err)
	w := bufio.NewWriter(file)
	for i := range n {
		fmt.Fprintln(w, line(i))
	}
	l.check(cmp.Or(w.Flush(), file.Close()))
	return file.Name()
}

func (l *lab) freeAddress() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	l.check(err)
	defer listener.Close()
	return listener.Addr().String()
}

func (l *lab) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-l.ctx.Done():
		l.check(l.ctx.Err())
	}
}

func (l *lab) await(what string, every time.Duration, done func() bool) {
	for start := time.Now(); !done(); l.sleep(every) {
		if time.Since(start) > 15*time.Minute {
			l.check(fmt.Errorf("gave up waiting for %s", what))
		}
	}
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

func microsEach(cpu time.Duration, n int64) float64 { return float64(cpu.Microseconds()) / float64(n) }
