package spec

import (
	"time"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/episode"
)

// FooterKey is in the footer of every file that batch writes, other than simulated logs.
const FooterKey = "mcbatch"

// Schema describes the roles as bound to a log: the types of a table's key, and of the rows that a result carries.
type Schema struct {
	// Key is the first columns of the table: Labels of metric, by and segment, the parts of the state, and ActionParts of the action.
	Key          []column.Field `json:"key,omitempty"`
	Labels       int            `json:"labels,omitempty"`
	ActionParts  int            `json:"action_parts,omitempty"`
	PolicyDigest string         `json:"policy_digest,omitempty"`
	// Segments has the name and type of each --by, whose values the key holds as text.
	Segments []column.Field `json:"segments,omitempty"`
	// OpaqueKeys says that the key column of rows holds plain numbers, and not codes of the table's keys.
	OpaqueKeys bool `json:"opaque_keys,omitempty"`

	Shape episode.Shape `json:"shape,omitzero"`
	ID    []column.Type `json:"id,omitempty"`
	Order []column.Type `json:"order,omitempty"`
	// Extra describes the extra columns of rows. Each holds codes of values of its type.
	Extra []column.Field `json:"extra,omitempty"`
	// Features describes those of a linear fit, whose Key has only labels.
	Features []Feature `json:"features,omitempty"`

	// Inputs describes the columns that were read, if episodes are transformed after they are assembled.
	Inputs []Input `json:"inputs,omitempty"`
	// DeferredKey says that keys and ratios are computed then, so that rows carry none.
	DeferredKey bool `json:"deferred_key,omitempty"`

	LogColumns Columns `json:"log_columns,omitzero"`
	// Ticks holds the unit of each column of durations that was read.
	Ticks map[string]time.Duration `json:"ticks,omitempty"`
	// Members lists the fields of each struct that is a whole role, in the order in which they are its parts.
	Members map[string][]string `json:"members,omitempty"`
	// ListOrder holds the parts of the order by which the steps of each row's lists were sorted.
	ListOrder []string `json:"list_order,omitempty"`
	Inferred  Inferred `json:"inferred,omitzero"`
}

// Input is a column of a log.
type Input struct {
	Name   string        `json:"name"`
	Type   column.Type   `json:"type"`
	Struct string        `json:"struct,omitempty"`
	Tick   time.Duration `json:"tick,omitempty"`
	// Optional says that it stands only left of ??, so that files may lack it.
	Optional bool `json:"optional,omitempty"`
}

// RowKey returns the types of the key that each row carries.
func (s *Schema) RowKey() []column.Type {
	if s.OpaqueKeys || s.DeferredKey {
		return []column.Type{column.Integer(64, true)}
	}
	return column.Types(s.Key[s.Labels:])
}
