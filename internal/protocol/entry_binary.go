package protocol

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tactfetch/tact/event"
)

// In binary form an entry is a run of fields, each a number, a length and that
// many bytes. Zero fields are left out, so that a plain URL costs little more
// than its path. The numbers are stored.
const (
	fieldRequestURL = iota + 1
	fieldTarget     // RequestURL less the site
	fieldURL        // only when it differs from RequestURL
	fieldID
	fieldRobots
	fieldTag
	fieldMeta
	fieldPriority
	fieldSession
	fieldHead
	fieldHeader // "name:value", repeated
	fieldRetries
	fieldFreeRetries
	fieldNotBefore // Unix microseconds
	fieldHopHash   // repeated
	fieldExit
	fieldCookies
	fieldProblem
	fieldLastStatus
	fieldSubmitted // Unix milliseconds
	fieldSteppedDown
	fieldAgents
	fieldRevisit // JSON
	fieldCrawl
	fieldCrawlSeed
	fieldCrawlMovedTo
	fieldCrawlParent
	fieldCrawlDepth
	fieldCrawlAssets
)

var errDamagedEntry = errors.New("damaged entry")

// AppendEntry appends e in binary form, leaving out the site that the reader knows.
func AppendEntry(b []byte, site string, e *Entry) []byte {
	if target, ok := strings.CutPrefix(e.RequestURL, site); ok && target != "" {
		b = appendText(b, fieldTarget, target)
	} else {
		b = appendText(b, fieldRequestURL, e.RequestURL)
	}
	if e.URL != e.RequestURL {
		b = appendText(b, fieldURL, e.URL)
	}
	b = appendText(b, fieldID, e.ID)
	b = appendFlag(b, fieldRobots, e.Kind == event.KindRobots)
	b = appendText(b, fieldTag, e.Tag)
	b = appendText(b, fieldMeta, string(e.Meta))
	b = appendNumber(b, fieldPriority, int64(e.Priority))
	b = appendText(b, fieldSession, e.Session)
	b = appendFlag(b, fieldHead, e.Head)
	if len(e.Headers) > 0 {
		for _, name := range slices.Sorted(maps.Keys(e.Headers)) {
			b = appendText(b, fieldHeader, name+":"+e.Headers[name])
		}
	}
	if !e.Submitted.IsZero() {
		b = appendNumber(b, fieldSubmitted, e.Submitted.UnixMilli())
	}
	b = appendNumber(b, fieldRetries, int64(e.Retries))
	b = appendNumber(b, fieldFreeRetries, int64(e.FreeRetries))
	if !e.NotBefore.IsZero() {
		b = appendNumber(b, fieldNotBefore, e.NotBefore.UnixMicro())
	}
	for _, hash := range e.HopHashes {
		b = appendNumber(b, fieldHopHash, int64(hash)+1) // a hash of 0 must not be left out
	}
	b = appendNumber(b, fieldLastStatus, int64(e.LastStatus))
	b = appendText(b, fieldExit, e.Exit)
	b = appendText(b, fieldCookies, e.Cookies)
	b = appendFlag(b, fieldSteppedDown, e.SteppedDown)
	b = appendText(b, fieldAgents, e.Agents)
	if e.Revisit != nil {
		revisit, _ := Encode(e.Revisit) // it has only texts and numbers
		b = appendText(b, fieldRevisit, string(revisit))
	}
	if e.Crawl != nil {
		b = e.Crawl.append(b)
	}
	return appendText(b, fieldProblem, e.Problem)
}

func appendText(b []byte, field byte, text string) []byte {
	if text == "" {
		return b
	}
	return append(binary.AppendUvarint(append(b, field), uint64(len(text))), text...)
}

func appendNumber(b []byte, field byte, n int64) []byte {
	if n == 0 {
		return b
	}
	var digits [binary.MaxVarintLen64]byte
	size := binary.PutVarint(digits[:], n)
	return append(append(b, field, byte(size)), digits[:size]...)
}

func appendFlag(b []byte, field byte, isSet bool) []byte {
	if !isSet {
		return b
	}
	return appendNumber(b, field, 1)
}

// DecodeEntry reverses [AppendEntry]. The entry shares no memory with b.
func DecodeEntry(b []byte, site string) (*Entry, error) {
	e := new(Entry)
	if err := e.Decode(b, site); err != nil {
		return nil, err
	}
	return e, nil
}

// Decode is [DecodeEntry] into e, of which it keeps nothing.
func (e *Entry) Decode(b []byte, site string) error {
	*e = Entry{Kind: event.KindPage}
	for len(b) > 0 {
		size, n := binary.Uvarint(b[1:])
		if n <= 0 || size > uint64(len(b)-1-n) {
			return errDamagedEntry
		}
		e.setField(b[0], b[1+n:][:size], site)
		b = b[1+n+int(size):]
	}
	if e.URL == "" {
		e.URL = e.RequestURL
	}
	return nil
}

func (e *Entry) setField(field byte, value []byte, site string) {
	number, _ := binary.Varint(value)
	switch field {
	case fieldRequestURL:
		e.RequestURL = string(value)
	case fieldTarget:
		e.RequestURL = site + string(value)
	case fieldURL:
		e.URL = string(value)
	case fieldID:
		e.ID = string(value)
	case fieldRobots:
		e.Kind = event.KindRobots
	case fieldTag:
		e.Tag = string(value)
	case fieldMeta:
		e.Meta = slices.Clone(value)
	case fieldPriority:
		e.Priority = event.Priority(number)
	case fieldSession:
		e.Session = string(value)
	case fieldHead:
		e.Head = true
	case fieldHeader:
		if e.Headers == nil {
			e.Headers = event.Headers{}
		}
		name, text, _ := strings.Cut(string(value), ":")
		e.Headers[name] = text
	case fieldSubmitted:
		e.Submitted = time.UnixMilli(number).UTC()
	case fieldRetries:
		e.Retries = int(number)
	case fieldFreeRetries:
		e.FreeRetries = int(number)
	case fieldLastStatus:
		e.LastStatus = int(number)
	case fieldNotBefore:
		e.NotBefore = time.UnixMicro(number).UTC()
	case fieldHopHash:
		e.HopHashes = append(e.HopHashes, uint32(number-1))
	case fieldExit:
		e.Exit = string(value)
	case fieldCookies:
		e.Cookies = string(value)
	case fieldSteppedDown:
		e.SteppedDown = true
	case fieldAgents:
		e.Agents = string(value)
	case fieldProblem:
		e.Problem = string(value)
	case fieldRevisit:
		e.Revisit, _ = Decode[Revisit](value) // without it the URL is merely fetched
	case fieldCrawl:
		e.Crawl = &CrawlPlace{ID: string(value)}
	default:
		if e.Crawl != nil {
			e.Crawl.setField(field, value, int(number))
		}
	}
}

func (c *CrawlPlace) append(b []byte) []byte {
	b = appendText(b, fieldCrawl, c.ID)
	b = appendText(b, fieldCrawlSeed, c.Seed)
	b = appendText(b, fieldCrawlMovedTo, c.MovedTo)
	b = appendText(b, fieldCrawlParent, c.Parent)
	b = appendNumber(b, fieldCrawlDepth, int64(c.Depth))
	return appendFlag(b, fieldCrawlAssets, c.Assets)
}

func (c *CrawlPlace) setField(field byte, value []byte, number int) {
	switch field {
	case fieldCrawlSeed:
		c.Seed = string(value)
	case fieldCrawlMovedTo:
		c.MovedTo = string(value)
	case fieldCrawlParent:
		c.Parent = string(value)
	case fieldCrawlDepth:
		c.Depth = number
	case fieldCrawlAssets:
		c.Assets = true
	}
}
