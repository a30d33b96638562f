package episode_test

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/internal/episode"
)

var flagLetters = map[rune]uint64{'T': episode.Terminated, 'L': episode.Truncated, 'F': episode.Filtered, 'N': episode.NoKey}

// runOf makes the rows of one id. Each is its step or time, a colon, its key, and letters of flagLetters.
// A row's reward is ten times its key, and its extra column a hundred times.
func runOf(spelled string) *episode.Batch {
	b := &episode.Batch{IDs: []episode.ID{{Low: 1}}}
	b.Extra = make([][]uint64, 1)
	for ref, row := range strings.Fields(spelled) {
		position, rest, _ := strings.Cut(row, ":")
		at, _ := strconv.ParseUint(position, 10, 64)
		key, flags := uint64(rest[0]-'0'), uint64(0)
		for _, letter := range rest[1:] {
			flags |= flagLetters[letter]
		}
		for c, word := range map[int]uint64{
			episode.Key: key, episode.Reward: math.Float64bits(float64(10 * key)), episode.Flags: flags,
			episode.RowRef: uint64(ref), episode.Step: at, episode.Order: at,
		} {
			b.Words[c] = append(b.Words[c], word)
		}
		b.Extra[0] = append(b.Extra[0], 100*key)
	}
	b.Ends = []int32{int32(b.Len())}
	return b
}

// transcript spells what an assembler hands on.
type transcript []string

func (t *transcript) Fold(e *episode.Episode) error {
	line := fmt.Sprint(e.Ending, " ", e.Keys, e.Rewards, e.Extra[0])
	if e.Cut {
		line += fmt.Sprint(" cut at ", e.CutKey)
	}
	*t = append(*t, line)
	return nil
}

func (t *transcript) Carry(b *episode.Batch) error {
	*t = append(*t, fmt.Sprint("carried ", b.Words[episode.Key], b.Extra[0]))
	return nil
}

func (*transcript) Record(*episode.IDRange) error { return nil }

func TestAssembler(t *testing.T) {
	steps, times := episode.Shape{HasStep: true, HasEnd: true}, episode.Shape{HasOrder: true}
	stream := episode.Shape{HasOrder: true, HasEnd: true, Stream: true}
	const whole = "terminated [1 2] [10 20] [100 200]"
	for name, c := range map[string]struct {
		rules    episode.Rules
		rows     string
		want     transcript
		findings []episode.Cause
	}{
		"in order":     {episode.Rules{Shape: steps}, "0:1 1:2T", transcript{whole}, nil},
		"shuffled":     {episode.Rules{Shape: steps}, "1:2T 0:1", transcript{whole}, nil},
		"redelivered":  {episode.Rules{Shape: steps}, "0:1 1:2T 0:1", transcript{whole}, nil},
		"filtered":     {episode.Rules{Shape: steps, Filters: true}, "0:1 1:7F 2:2 3:8FT", transcript{whole}, nil},
		"final row":    {episode.Rules{Shape: steps, FinalRow: true}, "0:1 1:2T 2:9", transcript{whole}, nil},
		"on arrival":   {episode.Rules{Shape: steps, RewardOnArrival: true}, "0:1 1:2 2:3T", transcript{"terminated [1 2] [20 30] [100 200]"}, nil},
		"extra reward": {episode.Rules{Shape: steps, RewardOnArrival: true, ExtraRewards: 1}, "0:1 1:2T", transcript{"terminated [1] [20] [200]"}, nil},
		"gap":          {episode.Rules{Shape: steps}, "0:1 2:2T", nil, []episode.Cause{episode.Gap}},
		"conflict":     {episode.Rules{Shape: steps}, "0:1 0:3 1:2T", nil, []episode.Cause{episode.Conflict}},
		"past the end": {episode.Rules{Shape: steps}, "0:1T 1:2", nil, []episode.Cause{episode.AfterEnd}},
		"null key":     {episode.Rules{Shape: steps}, "0:1N 1:2T", nil, []episode.Cause{episode.NullKey}},
		"bootstrap": {
			episode.Rules{Shape: steps, Choices: episode.Choices{OnTruncated: episode.Bootstrap}}, "0:1 1:2L",
			transcript{"truncated [1] [10] [100 200] cut at 2"}, []episode.Cause{episode.WasTruncated},
		},
		"unfinished": {
			episode.Rules{Shape: steps, Choices: episode.Choices{OnUnfinished: episode.Drop}}, "0:1 1:2", nil, []episode.Cause{episode.NeverEnded},
		},
		"whole in a shard":    {episode.Rules{Shape: steps, Mode: episode.Partial}, "0:1 1:2T", transcript{whole}, nil},
		"headless in a shard": {episode.Rules{Shape: steps, Mode: episode.Partial}, "1:2T", transcript{"carried [2] [200]"}, nil},
		"stream":              {episode.Rules{Shape: stream}, "5:3T 2:2T 1:1", transcript{whole, "terminated [3] [30] [300]"}, nil},
		"pause": {
			episode.Rules{Shape: times, Idle: 10, Clock: 100}, "0:1 10:2 21:3",
			transcript{"idle [1 2] [10 20] [100 200]", "idle [3] [30] [300]"}, nil,
		},
		"repeat without steps": {episode.Rules{Shape: times}, "0:1 0:1", transcript{"end of input [1] [10] [100]"}, []episode.Cause{episode.Repeat}},
	} {
		t.Run(name, func(t *testing.T) {
			var got transcript
			a, b := episode.Assembler{Rules: &c.rules, Tally: new(episode.Tally), To: &got}, runOf(c.rows)
			if err := a.Runs(b, 0, 1); err != nil || !slices.Equal(got, c.want) {
				t.Errorf("got %q and %v, want %q", got, err, c.want)
			}
			for cause, found := range a.Findings {
				if (found.Count > 0) != slices.Contains(c.findings, episode.Cause(cause)) {
					t.Errorf("cause %d was found %d times", cause, found.Count)
				}
			}
			if r := a.Rows; r.Counted+r.CarriedOut+r.Repeated+r.Filtered+r.Dropped != int64(b.Len()) {
				t.Errorf("%+v does not account for %d rows", r, b.Len())
			}
		})
	}
}
