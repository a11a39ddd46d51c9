package explain

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/openshift/machine-api-provider-ibmcloud/internal/cli"
	"github.com/openshift/machine-api-provider-ibmcloud/internal/cli/output"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/diagnosis"
)

func printDiagnosis(p *output.Page, d diagnosis.Diagnosis, now time.Time) {
	about := strings.TrimPrefix(d.Phase+", "+diagnosis.Span(now.Sub(d.CreatedAt))+" old", ", ")
	p.Line(output.Bold, "%s %s (%s)", d.Kind, d.Name, about)
	p.Blank()
	PrintCaution(p, append([]diagnosis.Diagnosis{d}, d.Machines...))
	p.Paragraph(output.StyleOf(d.Outlook), string(d.Verdict)+":", sentence(d.Summary))
	p.Notes("Warning:", d.Warnings)

	gaps := d.Gaps
	if len(d.Machines) > 0 {
		machines := slices.Clone(d.Machines)
		SortByUrgency(machines)
		p.Blank()
		PrintVerdicts(p, machines, now)
		for _, machine := range machines {
			gaps = append(gaps, machine.Gaps...)
		}
	}
	printTimeline(p, d.Timeline, now)
	if len(d.Evidence) > 0 {
		p.Heading("Evidence")
		var rows [][]output.Cell
		for _, clue := range d.Evidence {
			rows = append(rows, output.Cells(output.Plain, clue.About, clue.Found))
		}
		p.Table("  ", rows)
	}
	p.Notes("Note:", cli.Distinct(gaps))
	p.Next(d.Next...)
}

func printOverview(p *output.Page, o Overview, commands diagnosis.Commands, now time.Time) {
	switch {
	case len(o.Unsettled) > 0:
		PrintCaution(p, o.Unsettled)
		PrintVerdicts(p, o.Unsettled, now)
	case o.Machines == 0:
		p.Line(output.Plain, "Namespace %s has no Machines, and no MachineSet wants one.", commands.Namespace)
	default:
		p.Line(output.Green, "Nothing is unsettled: %s joined.", diagnosis.Count(o.Machines, "Machine"))
	}
	p.Notes("Note:", o.Gaps)
	if len(o.Unsettled) > 0 {
		p.Next(commands.Explain(o.Unsettled[0]))
	}
}

// PrintCaution comes before everything else, since even a summary may advise a deletion.
func PrintCaution(p *output.Page, diagnoses []diagnosis.Diagnosis) {
	if i := slices.IndexFunc(diagnoses, func(d diagnosis.Diagnosis) bool { return d.Caution != nil }); i >= 0 {
		caution := diagnoses[i].Caution
		p.Paragraph(output.Red, "Caution:", diagnoses[i].Name+" is control plane. "+caution.Text)
		p.Steps(caution.Steps...)
		p.Blank()
	}
}

func PrintVerdicts(p *output.Page, diagnoses []diagnosis.Diagnosis, now time.Time) {
	rows := [][]output.Cell{output.Cells(output.Bold, "NAME", "PHASE", "AGE", "VERDICT", "WHY")}
	for _, d := range diagnoses {
		name := d.Name
		if d.Kind == "MachineSet" {
			name = cli.SetKind + "/" + name
		}
		row := output.Cells(output.Plain, name, cmp.Or(d.Phase, "-"), diagnosis.Span(now.Sub(d.CreatedAt)), string(d.Verdict), d.Summary)
		row[3].Style = output.StyleOf(d.Outlook)
		rows = append(rows, row)
	}
	p.FitTable("", rows)
}

func printTimeline(p *output.Page, moments []diagnosis.Moment, now time.Time) {
	if len(moments) == 0 {
		return
	}
	p.Heading("Timeline (UTC)")
	var rows [][]output.Cell
	for _, moment := range moments {
		s := output.Plain
		if moment.At.After(now) {
			s = output.Cyan
		}
		rows = append(rows, output.Cells(s, diagnosis.TimeOfDay(moment.At, now), diagnosis.Relative(moment.At, now), moment.What))
	}
	p.FitTable("  ", rows)
}

func sentence(text string) string {
	if strings.HasSuffix(text, ".") || strings.HasSuffix(text, "?") {
		return text
	}
	return text + "."
}
