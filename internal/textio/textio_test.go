package textio

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/mcbatch/mcbatch/internal/column"
	"github.com/mcbatch/mcbatch/internal/fault"
)

// reading is a way to read a file.
type reading struct {
	name              string
	blockSize         int
	declared, earlier map[string]string
	// sample, if not empty, is the text from which types are inferred.
	sample string
}

// table is what a file holds.
type table struct {
	columns []Column
	values  []*column.Vector
	rows    []int64
}

// String spells the columns, and then each row.
func (t table) String() string {
	var heading, lines []string
	for _, c := range t.columns {
		heading = append(heading, c.Name+":"+c.Type.String())
	}
	for i := range t.rows {
		lines = append(lines, column.RowText(t.values, i))
	}
	return strings.Join(heading, " ") + " = " + strings.Join(lines, " ")
}

func (r reading) eachBlock(text string, use func(*File, *Block) error) (*File, error) {
	f, err := Open(strings.NewReader(text), r.name)
	if err != nil {
		return nil, err
	}
	var useErr error
	err = f.Blocks(strings.NewReader(text), max(r.blockSize, 1), func(b *Block) bool {
		defer b.Release()
		useErr = use(f, b)
		return useErr == nil
	})
	return f, errors.Join(useErr, err)
}

// infer returns the schema of a file, and its columns there.
func (r reading) infer(text string) (*Schema, []int, error) {
	evidence := NewEvidence()
	file, err := r.eachBlock(text, func(f *File, b *Block) error {
		found, err := Examine(f, r.name, b)
		evidence.Add(found)
		return err
	})
	if err != nil || file.Empty {
		return nil, nil, err
	}
	evidence.AddHeader(file)
	schema := evidence.Resolve(r.declared, r.earlier)
	all, err := schema.ColumnsOf(file)
	return schema, all, err
}

func (r reading) read(text string) (t table, err error) {
	schema, all, err := r.infer(cmp.Or(r.sample, text))
	if err != nil || schema == nil {
		return t, err
	}
	var fields []int
	for i, c := range all {
		if err := schema.Columns[c].Problem; err != nil {
			return t, err
		}
		if !slices.Contains(all[:i], c) {
			fields = append(fields, i)
			t.columns = append(t.columns, schema.Columns[c])
			t.values = append(t.values, column.New(schema.Columns[c].Type)...)
		}
	}
	d := Decoder{Matters: func(_, name string) bool { return name != "harmless" }}
	_, err = r.eachBlock(text, func(f *File, b *Block) error {
		d.Select(schema, all, fields)
		return d.Decode(f, b, func(firstRow int64, rows int, columns []*column.Vector) error {
			for i, v := range columns {
				t.values[i].Append(v)
			}
			for i := range rows {
				t.rows = append(t.rows, firstRow+int64(i))
			}
			return nil
		})
	})
	return t, err
}

// expect reads text in blocks of several sizes. want is the table, or a part of the error after "error: ".
func (r reading) expect(t *testing.T, text, want string) {
	t.Helper()
	for _, r.blockSize = range []int{1, 20, 1 << 20} {
		got, err := r.read(text)
		if cause, fails := strings.CutPrefix(want, "error: "); fails {
			if !errors.Is(err, fault.ErrData) || !strings.Contains(err.Error(), cause) {
				t.Errorf("%q in blocks of %d:\n got %v, %v\nwant %s", text, r.blockSize, got, err, want)
				return
			}
		} else if err != nil || got.String() != want {
			t.Errorf("%q in blocks of %d:\n got %v, %v\nwant %s", text, r.blockSize, got, err, want)
			return
		}
	}
}

var csvFile, jsonFile = reading{name: "log.csv"}, reading{name: "log.jsonl"}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func TestCSVAsPeopleSaveIt(t *testing.T) {
	const clean = "id,page,reward\n1,home,0.5\n2,cart,3\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	encoder, _ := zstd.NewWriter(nil)
	for _, text := range []string{
		clean, utf8Mark + clean, utf16, strings.TrimSpace(clean), clean + "\x1a",
		gzipped(clean), gzipped(clean[:20]) + gzipped(clean[20:]), string(encoder.EncodeAll([]byte(clean), nil)),
		strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"), strings.ReplaceAll(clean, "\n", "\r\r\n"),
		strings.ReplaceAll(clean, ",", "\t"), strings.ReplaceAll(clean, ",", "|"), strings.ReplaceAll(clean, ",", ", "),
		strings.ReplaceAll(clean, "\n", ",\n"), strings.ReplaceAll(clean, "\n", "\n\n,,\n"),
		"sep=;\nid;page;reward\n1;home;0,5\n2;cart;3\n",
		"Visits\nExported on Monday, 2 March\n\n" + clean, "Visits,,\n,,\n" + clean, "# " + clean,
		`"id","page","reward"` + "\n" + `"1","home","0.5"` + "\r\n" + `"2","cart","3"`,
		"id,page,reward\n1,home,0.5\n" + utf8Mark + "id,page,reward\n2,cart,3\n",
	} {
		csvFile.expect(t, text, "id:int64 page:text reward:float64 = (1, home, 0.5) (2, cart, 3)")
	}
}

func TestCSVCells(t *testing.T) {
	for text, want := range map[string]string{
		"a,b\n\"x,\n\"\"y\"\"\",1\n5\" disk,2\n":  "a:text b:int64 = (x,\n\"y\", 1) (5\" disk, 2)",
		"a,b\nNA,NA\nx,1\n\\N,\n\"\",None\n":      "a:text b:int64 = (NA, null) (x, 1) (null, null) (null, null)",
		",a,A\n0, x ,1\n":                         "column1:int64 a:text A:int64 = (0,  x , 1)",
		"a,b\n0,\"x;\ny;z\nw;\"\n":                "a:int64 b:text = (0, x;\ny;z\nw;)",
		"a\tb\n{\"k\":\"v\"}\t1\n\"x\ty\"\t2\n":   "a:text b:int64 = ({\"k\":\"v\"}, 1) (x\ty, 2)",
		"a \tb\n\t1\n x \t2\n":                    "a:text b:int64 = (null, 1) (x, 2)",
		"\"Q1\" report\na, b\n1, \"x,\r\ny\"\r\n": "a:int64 b:text = (1, x,\ny)",
		"a,b\n1,2\n5\" disk,\"x\n4,5\n":           "error: line 3: a quote is never closed",
		"a\n1\n2\n":                               "a:int64 = 1 2",
		"a,b\n1,2\n3":                             "error: line 3: it has only 1 of the header's 2 cells",
		"a,b\n\"x\ny\",2\n1,2\n3,4,5\n":           "error: line 5: it has 3 cells",
		"a,b\n1,2\n3,\"x\n4,5\n":                  "error: line 3: a quote is never closed",
		"a,b\n1,2\n\"x\\\"y\",3\n":                "error: line 3: a quoted cell goes on",
		"a,b\n1,2\ncaf\xe9,3\n":                   "error: line 3: column a has \"caf\\xe9\", which is not UTF-8",
		gzipped("a,b\n1,2\n3,4\n")[:25]:           "error: cut short",
	} {
		csvFile.expect(t, text, want)
	}
}

func TestEmptyRowsKeepTheirNumbers(t *testing.T) {
	for _, size := range []int{1, 1 << 20} {
		got, err := reading{name: "log.csv", blockSize: size}.read("Title\na,b\n1,\"x\ny\"\n\n,\n2,z\n3,z\n")
		if want := []int64{0, 3, 4}; err != nil || !slices.Equal(got.rows, want) {
			t.Errorf("got the rows %v, %v; want %v", got.rows, err, want)
		}
	}
}

// columnOf makes a file with semicolons, whose column x has those cells.
func columnOf(cells string) string {
	return "x;y\n" + strings.ReplaceAll(cells, "|", ";0\n") + ";0\n"
}

func (r reading) expectColumn(t *testing.T, cells, want string) {
	t.Helper()
	if typ, values, ok := strings.Cut(want, " = "); ok {
		want = "x:" + typ + " y:int64 = (" + strings.ReplaceAll(values, "|", ", 0) (") + ", 0)"
	}
	r.expect(t, columnOf(cells), want)
}

func TestTypesNeverChangeAValue(t *testing.T) {
	for cells, want := range map[string]string{
		"7|007":                                 "text = 7|007",
		"1|+4412":                               "text = 1|+4412",
		"9007199254740993|-9223372036854775808": "int64 = 9007199254740993|-9223372036854775808",
		"1|18446744073709551615":                "uint64 = 1|18446744073709551615",
		"1|18446744073709551616":                "text = 1|18446744073709551616",
		"-1|18446744073709551615":               "text = -1|18446744073709551615",
		"9007199254740993|0.5":                  "text = 9007199254740993|0.5",
		"1|2|.5|1e-3|-inf|NaN|NA":               "float64 = 1|2|0.5|0.001|-Inf|NaN|null",
		"1|1e999":                               "text = 1|1e999",
		"1|0x10":                                "text = 1|0x10",
		"True|FALSE|":                           "bool = true|false|null",
		"true|1":                                "text = true|1",
		"NA|":                                   "null = null|null",
		"1,234|0,5|2":                           "float64 = 1.234|0.5|2",
		"1,234|2":                               "error: log.csv line 2 has \"1,234\" in column x, and no number there shows",
		"750|1.234":                             "error: log.csv line 3 has \"1.234\"",
		"1.5|1,5":                               "text = 1.5|1,5",
		"1.2.3|2024.1.2":                        "text = 1.2.3|2024.1.2",
	} {
		csvFile.expectColumn(t, cells, want)
	}
	csvFile.expect(t, "x,y\n\"1,2\",1.234\n", "x:text y:float64 = (1,2, 1.234)")
}

func TestTimes(t *testing.T) {
	const local, utc = "timestamp[us,local] = 2026-03-01T", "timestamp[us,utc] = 2026-03-01T"
	for cells, want := range map[string]string{
		"2026-03-01|2026/3/2|3 Mar 2026|March 4, 2026": "date = 2026-03-01|2026-03-02|2026-03-03|2026-03-04",
		"2026-03-01 10:00|2026-03-02":                  local + "10:00:00|2026-03-02T00:00:00",
		"2026-03-01 10:00:00,25":                       local + "10:00:00.25",
		"2026-03-01T10:00Z":                            utc + "10:00:00Z",
		"2026-03-01 10:00:00.5 UTC":                    utc + "10:00:00.5Z",
		"2026-03-01 10:00:00+01":                       utc + "09:00:00Z",
		"2026-03-01T10:00:00-05:30":                    utc + "15:30:00Z",
		"01/Mar/2026:10:00:00 +0200":                   utc + "08:00:00Z",
		"Sun, 01 Mar 2026 10:00:00 GMT":                utc + "10:00:00Z",
		"2026-03-01T10:00:00.123456789Z":               "timestamp[ns,utc] = 2026-03-01T10:00:00.123456789Z",
		"01.03.2026 10:00":                             local + "10:00:00",
		"01/03/2026 10:00|13/03/2026 10:00":            local + "10:00:00|2026-03-13T10:00:00",
		"3/1/26 12:05 AM|3/13/26 1:00:01 PM":           local + "00:05:00|2026-03-13T13:00:01",
		"01/03/2026|02/03/2026":                        "error: give --type x=dmy or --type x=mdy",
		"2026-02-29":                                   "text = 2026-02-29",
		"2026-03-01 10:00 CST":                         "text = 2026-03-01 10:00 CST",
		"2026-03-01T10:00|2026-03-01T10:00Z":           "text = 2026-03-01T10:00|2026-03-01T10:00Z",
	} {
		csvFile.expectColumn(t, cells, want)
	}
}

func TestDeclaredTypes(t *testing.T) {
	for _, c := range [][3]string{
		{"text", "1.10|1.1", "text = 1.10|1.1"},
		{"int", "007|+1|3.0", "int64 = 7|1|3"},
		{"int", "1|3.5", "error: line 3: column x has \"3.5\", which is not of its type, int"},
		{"float", "1,234.5|1.234", "float64 = 1234.5|1.234"},
		{"float", "1,5", "error: line 2"},
		{"decimal-comma", "1.234,5|1,234", "float64 = 1234.5|1.234"},
		{"bool", "t|No|1", "bool = true|false|true"},
		{"mdy", "01/03/2026", "date = 2026-01-03"},
		{"dmy", "01/03/2026 10:00", "timestamp[us,local] = 2026-03-01T10:00:00"},
		{"timestamp", "2026-03-01T10:00Z|soon", "error: line 3 has \"soon\""},
	} {
		reading{name: "log.csv", declared: map[string]string{"X": c[0]}}.expectColumn(t, c[1], c[2])
	}
	declared := map[string]string{"n": "int", "o": "text"}
	reading{name: "log.json", declared: declared}.expect(t, `{"n":"12","o":{"a":[1]}}`, `n:int64 o:text = (12, {"a":[1]})`)
}

func TestEarlierTypesHold(t *testing.T) {
	for _, c := range [][3]string{
		{"text", "1|2", "text = 1|2"},
		{"float", "1|2", "float64 = 1|2"},
		{"int", "|NA", "int64 = null|null"},
		{"int", "1|2.5", "float64 = 1|2.5"},
		{"null", "1", "int64 = 1"},
		{"mdy date", "01/03/2026", "date = 2026-01-03"},
		{"mdy date", "01/03/2026 10:00", "timestamp[us,local] = 2026-01-03T10:00:00"},
		{"decimal-comma", "1,234", "float64 = 1.234"},
	} {
		reading{name: "log.csv", earlier: map[string]string{"x": c[0]}}.expectColumn(t, c[1], c[2])
	}
	for pair, want := range map[[2]string]string{
		{"int", "float"}: "float", {"null", "text"}: "text", {"date", "timestamp utc"}: "timestamp utc", {"timestamp utc", "timestamp utc ns"}: "timestamp utc ns",
		{"int", "text"}: "", {"dmy date", "mdy date"}: "", {"timestamp local", "timestamp utc"}: "",
	} {
		for _, p := range [][2]string{pair, {pair[1], pair[0]}} {
			if got, ok := Wider(p[0], p[1]); ok != (want != "") || ok && got != want {
				t.Errorf("%q gives %q, %v; want %q", p, got, ok, want)
			}
		}
	}
}

func TestJSONLines(t *testing.T) {
	for text, want := range map[string]string{
		"{\"a\":1,\"b\":\"x\"}\r\n\n { \"b\" : \"\\u00e9\\\"\\\\\" , \"a\" : 2.5 } \n{}": "a:float64 b:text = (1, x) (2.5, é\"\\) (null, null)",
		`{"a":"1","b":"","c":"NA","d":NaN}` + "\n" + `{"a":2,"b":null,"d":-Infinity}`:    "a:text b:text c:text d:float64 = (1, , NA, NaN) (2, null, null, -Inf)",
		`{"at":"2026-03-01T10:00Z"}` + "\n" + `{"at":""}`:                                "at:timestamp[us,utc] = 2026-03-01T10:00:00Z null",
		`{"s":{"x":1,"y":{"z":true}}}` + "\n" + `{"s":null}` + "\n" + `{"s":{"x":2}}`:    "s.x:int64 s.y.z:bool = (1, true) (null, null) (2, null)",
		`{"l":[[1],[],null,[2,null]]}` + "\n{}\n" + `{"l":[]}`:                           "l:list<list<int64>> = [[1], [], null, [2, null]] null []",
		`{"l":[{"a":1},null,{"b":"x"}]}` + "\n" + `{"l":[{"b":"y","a":2}]}`:              "l.a:list<int64> l.b:list<text> = ([1, null, null], [null, null, x]) ([2], [y])",
		`{"m":1}` + "\n" + `{"m":{"a":[2]}}` + "\n" + `{"m":[3]}`:                        `m:text = 1 {"a":[2]} [3]`,
		`{"Revenue":1}` + "\n" + `{"revenue":2}`:                                         "Revenue:int64 = 1 2",
		`{"a":1,"A":2}` + "\n" + `{"A":3,"a":4}`:                                         "a:int64 A:int64 = (1, 2) (4, 3)",
		`{"a":1}` + "\n" + `{"a":1,"a":2}`:                                               "error: line 2: an object has the member \"a\" twice",
		`{"a":1}` + "\n" + `{"a":12`:                                                     "error: line 2: the JSON ends too soon",
		`{"a":1}{"a":2}`:                                                                 "error: line 1: it is not valid JSON at",
		`{"a":1,}`:                                                                       "error: line 1: it is not valid JSON",
		`{"a":None}`:                                                                     "error: line 1: it is not valid JSON at \"None}\"",
		`{"a":"\x"}`:                                                                     "error: invalid escape sequence",
		`{"a":"\ud800"}`:                                                                 "error: line 1: the string",
		`{"a":1,"b":1.2.3}`:                                                              "error: line 1: it is not valid JSON at \".3}\"",
		`{"a":NaN0}`:                                                                     "error: line 1: it is not valid JSON at \"NaN0}\"",
		`{"a":[NaN, Infinity],"b":[NaN]}` + "\n" + utf8Mark + `{"b":1}`:                  "a:list<float64> b:text = ([NaN, +Inf], [NaN]) (null, 1)",
		"{\n  \"a\": 1\n}":                                                               "error: jq -c .",
		`[{"a":1}]`:                                                                      "error: it is not a JSON object",
		`{"a":` + strings.Repeat("[", 100_000):                                           "error: nested deeper than the limit of 64",
	} {
		jsonFile.expect(t, text, want)
	}
}

func TestJSONLineCutAnywhere(t *testing.T) {
	const line = `{"s":"x\u00e9","n":-1.5e3,"o":{"l":[true,null]}}`
	for size := 1; size < len(line); size++ {
		for _, after := range []string{"", "\n" + line, "\r\n" + line[size:]} {
			jsonFile.expect(t, line+"\n"+line[:size]+after, "error: line 2: the JSON ends too soon")
		}
	}
}

func TestSkippedMembersAreChecked(t *testing.T) {
	r := reading{name: "log.jsonl", sample: `{"n":1}`}
	r.expect(t, `{"harmless":{"a":[1,{"n":"}"}]},"n":2}`+"\n"+`{"harmless":[{"a":NaN}],"n":3}`, "n:int64 = 2 3")
	r.expect(t, `{"harmless":[1,`+"\n"+`2],"n":2}`, "error: line 1: the JSON ends too soon")
	r.expect(t, `{"harmless":[1,`+"\n"+`{"n":2}`, "error: line 1: the JSON ends too soon")
	r.expect(t, `{"harmless":[1 2],"n":2}`, "error: line 1: it is not valid JSON")
}

func TestRowsThatTheSampleDidNotShow(t *testing.T) {
	r := reading{name: "log.jsonl", sample: `{"n":1,"s":"x","z":null}`, blockSize: 100}
	for _, line := range []string{`{"n":1.5}`, `{"n":"1"}`, `{"n":[1]}`, `{"s":{}}`, `{"z":0}`, `{"new":0}`, `{"n":1,"N":2}`} {
		if got, err := r.read(line); !errors.Is(err, ErrMisfit) {
			t.Errorf("%s gave %v, %v; want a misfit", line, got, err)
		}
	}
	r.expect(t, `{"harmless":{"n":[]},"N":2,"s":3}`, "n:int64 s:text z:null = (2, 3, null)")
}

func TestObjectWithTooManyNamesIsText(t *testing.T) {
	var text strings.Builder
	for i := range maxMembers + 1 {
		fmt.Fprintf(&text, "{\"m\":{\"k%d\":1}}\n", i)
	}
	for _, size := range []int{50_000, 1 << 20} {
		got, err := reading{name: "log.jsonl", blockSize: size}.read(text.String())
		if err != nil || !strings.HasPrefix(got.String(), `m:text = {"k0":1} {"k1":1}`) {
			t.Errorf("got %.100s, %v", got, err)
		}
	}
}

func TestLineOverTheLimit(t *testing.T) {
	_, err := reading{name: "log.jsonl", blockSize: 1 << 20}.read("{}\n" + strings.Repeat(" ", maxRecordSize+2))
	if !errors.Is(err, fault.ErrData) || !strings.Contains(err.Error(), "line 2 is over the limit of 64 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestFailureOfStorageIsNotDamage(t *testing.T) {
	_, err := Open(iotest.TimeoutReader(iotest.HalfReader(strings.NewReader(gzipped("a,b\n1,2\n")))), "log.csv.gz")
	if !errors.Is(err, iotest.ErrTimeout) || errors.Is(err, fault.ErrData) {
		t.Errorf("got %v", err)
	}
}

func TestNumbersAndTimesAgreeWithTheStandardLibrary(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		text := strconv.FormatFloat(rng.NormFloat64()*math.Pow10(rng.IntN(20)-8), "fe"[rng.IntN(2)], 1+rng.IntN(17), 64)
		want, _ := strconv.ParseFloat(text, 64)
		if word, ok := parseFloat([]byte(text), '.'); !ok || word != math.Float64bits(want) {
			t.Fatalf("%s gave %v, %v", text, math.Float64frombits(word), ok)
		}
		instant := time.UnixMicro(rng.Int64N(3e17) - 6e16).In(time.FixedZone("", 900*(rng.IntN(97)-48)))
		text = instant.Format(time.RFC3339Nano)
		if word, ok := parseTime([]byte(text), yearFirst, column.Instant(time.Microsecond, true)); !ok || int64(word) != instant.UnixMicro() {
			t.Fatalf("%s gave %v, %v", text, time.UnixMicro(int64(word)), ok)
		}
	}
}

// readAlike requires that a file is refused as data, or gives one table however it is cut into blocks.
func readAlike(t *testing.T, r reading, text string) (table, error) {
	r.blockSize = 1 << 20
	whole, err := r.read(text)
	if err != nil && !errors.Is(err, fault.ErrData) {
		t.Fatalf("bad input gave an error that invites a retry: %v", err)
	}
	r.blockSize = 3
	cut, cutErr := r.read(text)
	if err == nil && cutErr == nil && !slices.Equal(cut.rows, whole.rows) {
		t.Fatalf("in blocks the rows are %v, and whole they are %v", cut.rows, whole.rows)
	}
	// Which spellings of a JSON name are one column may depend on the lines that are seen together.
	if text == strings.ToLower(text) && ((err == nil) != (cutErr == nil) || err == nil && cut.String() != whole.String()) {
		t.Fatalf("in blocks it is %v, %v; whole it is %v, %v", cut, cutErr, whole, err)
	}
	return whole, err
}

func FuzzCSV(f *testing.F) {
	for _, seed := range []string{"a,b\n1,\"x\n\"\"y\"\n", "t\r\na;b\r\n1,5;01.02.2026 10:00\r\n", "a, b\n \"x\" , 1e3\n\n2 Mar 2026,NA"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = readAlike(t, csvFile, text)
		// What the standard library writes must come back.
		cells := strings.Split(text, "|")
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\x00\r") {
			return
		}
		var out bytes.Buffer
		w := csv.NewWriter(&out)
		_ = w.Write([]string{"n", "cell"})
		for i, cell := range cells {
			_ = w.Write([]string{strconv.Itoa(i), cell})
		}
		w.Flush()
		got, err := readAlike(t, reading{name: "log.csv", declared: map[string]string{"cell": "text"}}, out.String())
		if err != nil || len(got.rows) != len(cells) || len(got.values) != 2 {
			t.Fatalf("%q gave %v, %v", &out, got, err)
		}
		for i, cell := range cells {
			if cell != `\N` && string(got.values[1].Bytes(i)) != cell {
				t.Fatalf("%q gave %q for %q", &out, got.values[1].Bytes(i), cell)
			}
		}
	})
}

func FuzzJSONLines(f *testing.F) {
	for _, seed := range []string{`{"a":1,"b":{"c":[1.5,null]}}` + "\n" + `{"b":"x\n"}`, `{"l":[{"a":"2026-03-01"},{}],"s":"\u00e9"}`, `{"s":"x","n":-1e2}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := readAlike(t, jsonFile, text)
		var want map[string]any
		if err != nil || len(got.rows) != 1 || json.Unmarshal([]byte(text), &want) != nil {
			return
		}
		for i, c := range got.columns {
			value, isMember := want[c.Name]
			_, isObject := value.(map[string]any)
			isPlain := c.Type.Is(column.Float, column.Bool) || c.Type.Is(column.Text) && fmt.Sprintf("%T", value) == "string"
			if isMember && !isObject && c.Struct == "" && isPlain && got.values[i].Value(0) != value {
				t.Fatalf("%s is %v, want %v", c.Name, got.values[i].Value(0), value)
			}
		}
	})
}

func TestNotesSayWhyAColumnIsText(t *testing.T) {
	for cells, want := range map[string]string{
		"1|oops": `line 3 has "oops"`, "oops||1": `line 2 has "oops"`, "$5|$6": `line 2 has "$5"`, "2026-03-01|soon": `line 3 has "soon"`,
		"home|cart": "", "7f3a-bead|9c1e-face": "",
	} {
		got, err := reading{name: "log.csv", blockSize: 100}.read(columnOf(cells))
		if err != nil {
			t.Fatal(err)
		}
		if note := got.columns[0].Note; (note == "") != (want == "") || !strings.Contains(note, want) {
			t.Errorf("%s: got the note %q, want %q", cells, note, want)
		}
	}
}
