package reader

import (
	"strings"
	"testing"

	"github.com/mcbatch/mcbatch/internal/spec"
)

func TestPropose(t *testing.T) {
	for _, c := range []struct{ name, table, want string }{
		{
			"web events",
			"user_id:text user_agent:text timestamp:time event:text; a x 10:00 home; b y 10:01 home; a x 10:02 purchase; b y 10:03 purchase_failed",
			`stream user_id; idle 30m; reward event == "purchase"; state event`,
		},
		{
			"sessions with Unix times and revenue",
			"event_id visitId userId first_seen_at created_at pagePath:text revenue:float; 1 1 1 1700000000 1767225600000 a null; 2 1 1 1700000000 1767225600001 b 5; 3 2 1 1700000000 1767225600002 a null",
			`episode visitId; order from_unix(created_at, "ms"); reward revenue ?? 0; state pagePath`,
		},
		{
			"times as text, and no telling name",
			"thing_id when:text place:text x:float; 1 2026-03-01T10:00:00Z a 0; 1 2026-03-01T10:01:00Z b 0; 2 2026-03-01T10:02:00Z a 2",
			"stream thing_id; idle 30m; order when; reward x; state place",
		},
		{"vector environments", "env obs reward terminated; 0 1 1 0; 1 1 1 1", "stream env"},
		{"flags alone", "obs reward terminals; 1 1 0; 1 1 1", "episode none"},
		{"a flag that is a reward", "episode state converted:bool; 1 1 null; 1 2 true", "reward converted ?? false"},
		{"nothing fits", "a:float b:float; 1.5 2.5; 3.5 4.5", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			log := logOf(t, c.table)
			y, err := log.Bind(t.Context(), Roles{}, Needs{})
			wantRefusal(t, err, "column was found")
			var settings spec.Settings
			proposals, err := y.Propose(t.Context(), &settings)
			wantRefusal(t, err, "")
			var got []string
			for _, p := range proposals {
				got = append(got, p.Flag+" "+p.Value)
			}
			if strings.Join(got, "; ") != c.want {
				t.Errorf("got %q, want %q", strings.Join(got, "; "), c.want)
			}
			if c.want != "" {
				_, err = log.Bind(t.Context(), settings.Roles, Needs{Pauses: settings.Idle > 0})
				wantRefusal(t, err, "")
			}
		})
	}
}
