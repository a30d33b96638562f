package nightly

import (
	"cmp"
	"math"
	"slices"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
	"github.com/mcbatch/mcbatch/internal/index"
)

// sampleSize is how many hashes of its rows a file is known by.
const sampleSize = 8

// sample is a hash, and how many rows of a file have it.
type sample struct {
	Hash  uint64 `json:"hash"`
	Count int64  `json:"count"`
}

// samples holds the least hashes, in order. Which those are does not depend on the order of the rows.
type samples []sample

func (s samples) full() bool { return len(s) == sampleSize }

// limit is the greatest hash that add would take.
func (s samples) limit() uint64 {
	if !s.full() {
		return math.MaxUint64
	}
	return s[sampleSize-1].Hash
}

func (s *samples) add(next sample) {
	at, found := slices.BinarySearchFunc(*s, next, func(a, b sample) int { return cmp.Compare(a.Hash, b.Hash) })
	if found {
		(*s)[at].Count += next.Count
		return
	}
	*s = slices.Insert(*s, at, next)
	*s = (*s)[:min(len(*s), sampleSize)]
}

// count returns how many samples meet a condition.
func (s samples) count(condition func(sample) bool) (n int) {
	for _, next := range s {
		if condition(next) {
			n++
		}
	}
	return n
}

// soughtHashes is the samples of the files that are gone or removed. A file that has one may have taken their place.
type soughtHashes struct {
	index.Words
	// limit is the greatest of them.
	limit uint64
}

func (h *History) soughtHashes() *soughtHashes {
	s := new(soughtHashes)
	for _, f := range h.Files {
		if f.listed && !f.isRemoved() || h.OnChanged == takeAsNew {
			continue
		}
		for _, sample := range f.Samples {
			s.Add(sample.Hash)
			s.limit = max(s.limit, sample.Hash)
		}
	}
	return s
}

// fileSurvey is what one goroutine has seen of a stretch of a file.
type fileSurvey struct {
	file    *File
	days    episode.Calendar
	samples samples
	// found counts the rows with each hash that is sought.
	found map[uint64]int64
	// late counts the rows from before the last update's clock.
	late int64
}

// surveyor counts and hashes the rows of files. Each goroutine has its own.
type surveyor struct {
	rowHasher
	sought    *soughtHashes
	lastClock int64

	// counter has the days of the last of surveys.
	counter episode.DayCounter
	surveys []*fileSurvey
}

func newSurveyor(p *Pass) surveyor {
	s := surveyor{sought: p.sought, lastClock: p.lastClock}
	s.log = &p.log
	s.key = newValueHasher(p.Rows.Key)
	for _, codec := range p.Rows.Extra {
		s.extra = append(s.extra, newValueHasher(codec))
	}
	return s
}

func (s *surveyor) add(f *File, b *episode.Batch) {
	if len(s.surveys) == 0 || s.surveys[len(s.surveys)-1].file != f {
		s.flush()
		s.surveys = append(s.surveys, &fileSurvey{file: f, found: map[uint64]int64{}})
	}
	survey := s.surveys[len(s.surveys)-1]
	hashes := s.hash(b)
	limit := max(survey.samples.limit(), s.sought.limit)
	var sum uint64
	for _, hash := range hashes {
		sum += hash
		if hash <= limit {
			s.addSmallHash(survey, hash)
			limit = max(survey.samples.limit(), s.sought.limit)
		}
	}
	if !s.log.timed {
		s.counter.AddCount(0, episode.DayCount{Rows: int64(len(hashes)), Hash: sum})
		return
	}
	s.counter.Add(&b.Rows, hashes)
	var late uint64
	for _, t := range b.Words[episode.Order] {
		late += column.Bit(int64(t) < s.lastClock)
	}
	survey.late += int64(late)
}

func (s *surveyor) addSmallHash(survey *fileSurvey, hash uint64) {
	if hash <= survey.samples.limit() {
		survey.samples.add(sample{hash, 1})
	}
	if s.sought.Find(hash) >= 0 {
		survey.found[hash]++
	}
}

func (s *surveyor) flush() {
	if len(s.surveys) > 0 {
		s.surveys[len(s.surveys)-1].days = s.counter.Take()
	}
}

// recordSurveys gives their days and samples to the files that lack them.
func (h *History) recordSurveys(surveys []*fileSurvey) {
	h.lateRows = 0
	for _, s := range surveys {
		f := s.file
		if f.fresh {
			h.lateRows += s.late
		} else if !h.hashesLegacyFiles() {
			continue
		}
		if f.Days == nil {
			f.Days = episode.Calendar{}
		}
		f.Days.Merge(s.days)
		for _, next := range s.samples {
			f.Samples.add(next)
		}
	}
}
