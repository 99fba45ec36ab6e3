package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync/atomic"

	"github.com/tactfetch/tact/internal/machine"
)

// The heap may grow by half between collections, within these bounds, but always by a tenth.
// A list run starts with more: it makes the garbage of a whole pipeline, and it ends.
const (
	leastHeadroom        = 48 << 20
	leastListRunHeadroom = 64 << 20
	mostHeadroom         = 128 << 20
)

// listRunHugePages covers the heap of an ordinary list run, with its headroom.
const listRunHugePages = 192 << 20

// isListRun is the process's, as the collector is.
var isListRun atomic.Bool

// tuneForListRun trades memory for speed. Huge pages are filled out beyond what is used, so under a limit it asks for none.
func tuneForListRun() {
	wasTuned := isListRun.Swap(true)
	limit, _ := machine.MemoryLimit() // a scheduler logs the error
	if !wasTuned && limit == machine.NoMemoryLimit {
		machine.PreferHugePages(listRunHugePages)
	}
}

// limitMemory has Go collect sooner near a container's limit, as it does near GOMEMLIMIT.
func limitMemory() {
	limit, _ := machine.MemoryLimit() // a scheduler logs the error
	debug.SetMemoryLimit(limit)
}

// tuneGC replaces Go's fixed doubling of the heap, unless GOGC is set.
// Doubling collects a small heap hundreds of times a minute, and lets a large
// frontier take twice the memory that it needs.
func tuneGC() {
	if os.Getenv("GOGC") != "" {
		return
	}
	least := int64(leastHeadroom)
	if isListRun.Load() {
		least = leastListRunHeadroom
	}
	debug.SetGCPercent(gcPercent(machine.LiveHeap(), least))
	// This runs again after the next collection. A pointer keeps the object from sharing an allocation.
	runtime.AddCleanup(new(*byte), func(struct{}) { tuneGC() }, struct{}{})
}

// gcPercent returns the headroom for a live heap, as GOGC would give it.
func gcPercent(heap, least int64) int {
	heap = max(heap, 4<<20) // the runtime counts from there, however small the heap is
	headroom := min(max(heap/2, least), mostHeadroom)
	return int(max(100*headroom/heap, 10))
}
