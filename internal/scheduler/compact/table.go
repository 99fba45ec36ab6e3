// Package compact holds millions of named items in memory that has no pointers. The garbage
// collector then takes no longer than with none, where a map of strings costs it half a second a round.
package compact

import (
	"cmp"
	"hash/maphash"
	"iter"
	"slices"
	"unsafe"
)

// blockBytes is the size at which a block is full.
const blockBytes = 256 << 10

// Item is a name, a header and some data. H must have no pointers.
// Name and Data are parts of a block: they must not be changed, and keep all of it in memory.
type Item[H any] struct {
	Name   string
	Data   []byte
	Header H
}

// Table has one item for each name. The zero value is empty.
type Table[H any] struct {
	places map[Key]place
	// blocks has nil for the numbers in unused. Items are appended to the one numbered last.
	blocks []*block[H]
	unused []int32
	last   int32
	made   uint64
}

// Key stands for a name in a map. It is 128 bits of hash with secret seeds, so that no two names have the same.
type Key [2]uint64

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

// KeyOf returns the key of a name. It holds only in this process.
func KeyOf(name string) Key {
	return Key{maphash.String(seeds[0], name), maphash.String(seeds[1], name)}
}

type place struct{ block, index int32 }

// block is only appended to, except that its items are marked as removed.
type block[H any] struct {
	// age orders the blocks.
	age       uint64
	bytes     []byte
	entries   []entry[H]
	isRemoved []bool
	live      int
}

type entry[H any] struct {
	header          H
	start, mid, end int32
}

func (b *block[H]) item(i int32) Item[H] {
	e := &b.entries[i]
	// These bytes never change, and a copy of each name would make a search of all many times slower.
	name := unsafe.String(unsafe.SliceData(b.bytes[e.start:]), e.mid-e.start)
	return Item[H]{Name: name, Data: b.bytes[e.mid:e.end:e.end], Header: e.header}
}

// Len counts the items.
func (t *Table[H]) Len() int { return len(t.places) }

// Add adds an item for a name that has none.
func (t *Table[H]) Add(name string, header H, data []byte) {
	b := t.blockFor(len(name) + len(data))
	start := int32(len(b.bytes))
	b.bytes = append(append(b.bytes, name...), data...)
	t.places[KeyOf(name)] = place{t.last, int32(len(b.entries))}
	b.entries = append(b.entries, entry[H]{header, start, start + int32(len(name)), int32(len(b.bytes))})
	b.isRemoved = append(b.isRemoved, false)
	b.live++
}

func (t *Table[H]) blockFor(size int) *block[H] {
	if t.places == nil {
		t.places = map[Key]place{}
		return t.addBlock(size)
	}
	full := t.last
	if b := t.blocks[full]; len(b.bytes)+size <= cap(b.bytes) {
		return b
	}
	t.addBlock(size)
	t.blocks[full].entries = slices.Clone(t.blocks[full].entries) // without the room to grow
	t.dropIfSparse(full)
	return t.blockFor(size)
}

func (t *Table[H]) addBlock(size int) *block[H] {
	t.made++
	b := &block[H]{age: t.made, bytes: make([]byte, 0, max(blockBytes, size))}
	if n := len(t.unused); n > 0 {
		t.last, t.unused = t.unused[n-1], t.unused[:n-1]
		t.blocks[t.last] = b
	} else {
		t.last = int32(len(t.blocks))
		t.blocks = append(t.blocks, b)
	}
	return b
}

// Find returns the item of a name.
func (t *Table[H]) Find(name string) (item Item[H], found bool) {
	p, found := t.places[KeyOf(name)]
	if !found {
		return item, false
	}
	return t.blocks[p.block].item(p.index), true
}

// Take removes the item of a name, and returns it.
func (t *Table[H]) Take(name string) (item Item[H], found bool) {
	if t.Len() == 0 {
		return item, false
	}
	k := KeyOf(name)
	p, found := t.places[k]
	if !found {
		return item, false
	}
	delete(t.places, k)
	b := t.blocks[p.block]
	b.isRemoved[p.index] = true
	b.live--
	if p.block != t.last {
		t.dropIfSparse(p.block)
	}
	return b.item(p.index), true
}

// dropIfSparse moves the items out of a full block that has lost two thirds of them.
func (t *Table[H]) dropIfSparse(number int32) {
	b := t.blocks[number]
	if 3*b.live > len(b.entries) {
		return
	}
	t.blocks[number] = nil
	t.unused = append(t.unused, number)
	for item := range itemsOf([]*block[H]{b}) {
		t.Add(item.Name, item.Header, item.Data)
	}
}

// All yields the items. The table must not change meanwhile.
func (t *Table[H]) All() iter.Seq[Item[H]] { return itemsOf(t.blocks) }

// Snapshot yields the items of now, about in the order in which they were added. Making
// it takes a byte for each, and it may be read while the table changes.
func (t *Table[H]) Snapshot() iter.Seq[Item[H]] {
	var copies []*block[H]
	for _, b := range t.blocks {
		if b != nil {
			copies = append(copies, &block[H]{age: b.age, bytes: b.bytes, entries: b.entries, isRemoved: slices.Clone(b.isRemoved)})
		}
	}
	slices.SortFunc(copies, func(a, b *block[H]) int { return cmp.Compare(a.age, b.age) })
	return itemsOf(copies)
}

func itemsOf[H any](blocks []*block[H]) iter.Seq[Item[H]] {
	return func(yield func(Item[H]) bool) {
		for _, b := range blocks {
			if b == nil {
				continue
			}
			for i, isRemoved := range b.isRemoved {
				if !isRemoved && !yield(b.item(int32(i))) {
					return
				}
			}
		}
	}
}
