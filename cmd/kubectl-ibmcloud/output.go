package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/yaml"

	"github.com/openshift/machine-api-provider-ibmcloud/pkg/diagnosis"
)

// proseWidth is fixed, so that output reads the same in a terminal and in a ticket.
const proseWidth = 100

// style is the parameter of an ANSI graphics sequence.
type style string

const (
	plain  style = ""
	bold   style = "1"
	faint  style = "2"
	red    style = "1;31"
	green  style = "1;32"
	yellow style = "1;33"
	cyan   style = "1;36"
)

func styleOf(outlook diagnosis.Outlook) style {
	return map[diagnosis.Outlook]style{diagnosis.Settled: green, diagnosis.InProgress: cyan, diagnosis.NeedsAction: yellow, diagnosis.Final: red}[outlook]
}

// encode prints a result as -o asks.
func (p *plugin) encode(result any) error {
	data, err := json.MarshalIndent(result, "", "  ")
	if data = append(data, '\n'); err == nil && p.format == "yaml" {
		data, err = yaml.JSONToYAML(data)
	}
	if err == nil {
		_, err = p.Out.Write(data)
	}
	if err != nil {
		return unreadable("writing the result: %w", err)
	}
	return nil
}

// page writes text for people. Much of it comes from objects and from the
// cloud, so none of it is allowed to steer the terminal.
type page struct {
	out    io.Writer
	colour bool
	// width is the terminal's, and 0 elsewhere.
	width int
}

func newPage(out io.Writer) *page {
	p := &page{out: out, colour: printers.AllowsColorOutput(out)}
	if file, ok := out.(*os.File); ok {
		p.width, _, _ = term.GetSize(int(file.Fd()))
	}
	return p
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, text)
}

func (p *page) paint(s style, text string) string {
	if text = printable(text); p.colour && s != plain {
		return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
	}
	return text
}

func (p *page) line(s style, format string, args ...any) {
	fmt.Fprintln(p.out, p.paint(s, fmt.Sprintf(format, args...)))
}

func (p *page) blank() { fmt.Fprintln(p.out) }

func (p *page) heading(text string) {
	p.blank()
	p.line(bold, "%s", text)
}

// paragraph wraps text after a label, with a hanging indent.
func (p *page) paragraph(s style, label, text string) {
	limit := proseWidth
	if p.width > 0 {
		limit = min(limit, p.width)
	}
	indent := strings.Repeat(" ", 1+len(label)-len(strings.TrimLeft(label, " ")))
	line, width := p.paint(s, label), utf8.RuneCountInString(label)
	for word := range strings.FieldsSeq(printable(text)) {
		size := 1 + utf8.RuneCountInString(word)
		if width+size > limit {
			fmt.Fprintln(p.out, line)
			line, width = indent, len(indent)
		}
		line, width = line+" "+word, width+size
	}
	fmt.Fprintln(p.out, line)
}

func (p *page) steps(steps []diagnosis.Step) {
	for _, step := range steps {
		p.line(faint, "  # %s", step.Why)
		p.line(plain, "  %s", step.Command)
	}
}

func (p *page) notes(label string, notes []string) {
	if len(notes) > 0 {
		p.blank()
	}
	for _, note := range notes {
		p.paragraph(yellow, label, note)
	}
}

type cell struct {
	text  string
	style style
}

func cells(s style, texts ...string) []cell {
	row := make([]cell, len(texts))
	for i, text := range texts {
		row[i] = cell{text, s}
	}
	return row
}

// table aligns one or more rows. A tabwriter would count the colours as width.
func (p *page) table(indent string, rows [][]cell) {
	var widths []int
	for column := range rows[0] {
		widths = append(widths, columnWidth(rows, column))
	}
	for _, row := range rows {
		line := indent
		for column, c := range row {
			line += p.paint(c.style, c.text) + strings.Repeat(" ", widths[column]-utf8.RuneCountInString(c.text))
		}
		fmt.Fprintln(p.out, strings.TrimRight(line, " "))
	}
}

// columnWidth includes the gutter.
func columnWidth(rows [][]cell, column int) int {
	width := 0
	for _, row := range rows {
		width = max(width, utf8.RuneCountInString(row[column].text))
	}
	return width + 2
}

// shorten cuts text at a word, to about a width.
func shorten(text string, width int) string {
	runes := []rune(text)
	if len(runes) <= width {
		return text
	}
	cut := string(runes[:width-3])
	if space := strings.LastIndex(cut, " "); space > 0 {
		cut = cut[:space]
	}
	return strings.TrimRight(cut, ",;:.") + "..."
}

func distinct(texts []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(texts)))
}
