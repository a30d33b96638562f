package report

import (
	"crypto/sha256"
	_ "embed" // for the page's own files
	"encoding/base64"
	"html/template"
	"io"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/mcbatch/mcbatch/internal/fault"
)

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	style string
	//go:embed page.js
	pageScript string
	//go:embed table.js
	tableScript string
)

// layout is parsed on first use, so that other commands do not pay for it.
var layout = sync.OnceValue(func() *template.Template {
	script := pageScript + tableScript
	digest := sha256.Sum256([]byte(script))
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"style":        func() template.CSS { return template.CSS(style) },
		"script":       func() template.JS { return template.JS(script) },
		"scriptDigest": func() string { return base64.StdEncoding.EncodeToString(digest[:]) },
		"tableRows":    func() int64 { return tableRows },
		"longList":     func() int { return longList },
		"comma":        humanize.Comma,
		"count":        fault.Count,
		"percent":      percent,
		"readable":     readable,
	}).Parse(signature + markup))
})

func (p *page) render(w io.Writer) error { return layout().Execute(w, p) }
