package cli

import "testing"

func TestTheHeapsHeadroom(t *testing.T) {
	for _, c := range []struct{ heapMiB, wantPercent int }{
		{0, 1200},
		{48, 100},
		{200, 50},
		{512, 25},
		{4000, 10},
	} {
		if got := gcPercent(int64(c.heapMiB)<<20, leastHeadroom); got != c.wantPercent {
			t.Errorf("a heap of %d MiB may grow by %d%%, want %d%%", c.heapMiB, got, c.wantPercent)
		}
	}
}
