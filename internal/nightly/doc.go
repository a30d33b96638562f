// Package nightly makes update a cache of run. docs/merging.md has the rules that a user sees.
//
// A result of update holds a table for each period, a span of days in which episodes ended. Every row of the log belongs
// to one episode, and every episode is open or belongs to one period. A period is never corrected in place: if its rows
// change, it is stale, and is computed again from the files that hold its days.
//
// An update goes through these steps:
//
//  1. Open reads the History from the last result, and Compare sets the listed files against it (listing.go).
//     A fresh file is one that is read in full, as it is new or has changed.
//  2. A Pass assembles the open rows and those of the fresh files. Its episodes go to a Draft for each period (recorder.go).
//  3. The first pass also surveys the fresh files: it counts and hashes their rows by day (survey.go). That tells which
//     files were only moved (match.go), sets the clock (clock.go), and shows some periods to be stale (repair.go).
//  4. The audit compares the pass's ids with those of the periods, and finds the rest of the stale ones (audit.go).
//  5. If any are, another pass also takes their rows (rowfilter.go), and is audited in turn. A stale period whose files
//     are gone is blocked, and its new rows can only be dropped (late.go).
//  6. Finish makes periods of the drafts, joins old periods, and stores the history (finish.go).
package nightly
