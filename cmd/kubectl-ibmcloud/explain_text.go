package main

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/openshift/machine-api-provider-ibmcloud/pkg/diagnosis"
)

const (
	// The summary in a table is cut to the terminal, but within these bounds.
	minSummaryWidth = 40
	maxSummaryWidth = 110
)

func (p *page) diagnosis(d diagnosis.Diagnosis, now time.Time) {
	about := strings.TrimPrefix(d.Phase+", "+diagnosis.Span(now.Sub(d.CreatedAt))+" old", ", ")
	p.line(bold, "%s %s (%s)", d.Kind, d.Name, about)
	p.blank()
	p.caution(append([]diagnosis.Diagnosis{d}, d.Machines...))
	p.paragraph(styleOf(d.Outlook), string(d.Verdict)+":", sentence(d.Summary))
	p.notes("Warning:", d.Warnings)

	gaps := d.Gaps
	if len(d.Machines) > 0 {
		machines := slices.Clone(d.Machines)
		sortByUrgency(machines)
		p.blank()
		p.verdicts(machines, now)
		for _, machine := range machines {
			gaps = append(gaps, machine.Gaps...)
		}
	}
	p.timeline(d.Timeline, now)
	if len(d.Evidence) > 0 {
		p.heading("Evidence")
		var rows [][]cell
		for _, clue := range d.Evidence {
			rows = append(rows, cells(plain, clue.About, clue.Found))
		}
		p.table("  ", rows)
	}
	p.notes("Note:", distinct(gaps))
	p.next(d.Next...)
}

func (p *page) overview(o overview, commands diagnosis.Commands, now time.Time) {
	switch {
	case len(o.Unsettled) > 0:
		p.caution(o.Unsettled)
		p.verdicts(o.Unsettled, now)
	case o.Machines == 0:
		p.line(plain, "Namespace %s has no Machines, and no MachineSet wants one.", commands.Namespace)
	default:
		p.line(green, "Nothing is unsettled: %s joined.", diagnosis.Count(o.Machines, "Machine"))
	}
	p.notes("Note:", o.Gaps)
	if len(o.Unsettled) > 0 {
		p.next(commands.Explain(o.Unsettled[0]))
	}
}

// caution comes before everything else, since even a summary may advise a deletion.
func (p *page) caution(diagnoses []diagnosis.Diagnosis) {
	if i := slices.IndexFunc(diagnoses, func(d diagnosis.Diagnosis) bool { return d.Caution != nil }); i >= 0 {
		caution := diagnoses[i].Caution
		p.paragraph(red, "Caution:", diagnoses[i].Name+" is control plane. "+caution.Text)
		p.steps(caution.Steps)
		p.blank()
	}
}

func (p *page) verdicts(diagnoses []diagnosis.Diagnosis, now time.Time) {
	rows := [][]cell{cells(bold, "NAME", "PHASE", "AGE", "VERDICT", "WHY")}
	for _, d := range diagnoses {
		name := d.Name
		if d.Kind == "MachineSet" {
			name = setKind + "/" + name
		}
		row := cells(plain, name, cmp.Or(d.Phase, "-"), diagnosis.Span(now.Sub(d.CreatedAt)), string(d.Verdict), d.Summary)
		row[3].style = styleOf(d.Outlook)
		rows = append(rows, row)
	}
	room := maxSummaryWidth
	if p.width > 0 {
		room = p.width
		for column := range 4 {
			room -= columnWidth(rows, column)
		}
	}
	for _, row := range rows {
		row[4].text = shorten(row[4].text, max(room, minSummaryWidth))
	}
	p.table("", rows)
}

func (p *page) timeline(moments []diagnosis.Moment, now time.Time) {
	if len(moments) == 0 {
		return
	}
	p.heading("Timeline (UTC)")
	var rows [][]cell
	for _, moment := range moments {
		s := plain
		if moment.At.After(now) {
			s = cyan
		}
		rows = append(rows, cells(s, diagnosis.TimeOfDay(moment.At, now), diagnosis.Relative(moment.At, now), shorten(moment.What, maxSummaryWidth)))
	}
	p.table("  ", rows)
}

func (p *page) next(steps ...diagnosis.Step) {
	if len(steps) > 0 {
		p.heading("Next")
		p.steps(steps)
	}
}

func sentence(text string) string {
	if strings.HasSuffix(text, ".") || strings.HasSuffix(text, "?") {
		return text
	}
	return text + "."
}
