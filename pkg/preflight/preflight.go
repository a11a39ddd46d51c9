// Package preflight finds what is wrong with Machines and MachineSets before
// they are used. A provider spec is judged by the controller's own decoder,
// validation and resolver; this package adds the object around it.
package preflight

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/openshift/machine-api-provider-ibmcloud/pkg/connection"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/manifest"
)

const checksAtOnce = 8

// Severity says whether a finding keeps a Machine from working.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Finding is one problem.
type Finding struct {
	Severity Severity `json:"severity"`
	// File and Line are empty for an object from the cluster.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Object is such as machineset/NAME, and is empty for a flaw of the file.
	Object  string `json:"object,omitempty"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
	// Impact is set for what only goes wrong after a rollback.
	Impact Impact `json:"impact,omitempty"`
}

// Report is the result of a check.
type Report struct {
	Checked int `json:"checked"`
	// Skipped counts the objects of other kinds.
	Skipped  int       `json:"skipped"`
	Findings []Finding `json:"findings"`
	// Gaps say what should have been checked and could not be.
	Gaps []string `json:"gaps,omitempty"`
	// Rollback has the findings with an impact again, by set and worst first.
	Rollback []RollbackGroup `json:"rollback,omitempty"`
}

// Count returns the number of findings of a severity.
func (r *Report) Count(severity Severity) int {
	count := 0
	for _, finding := range r.Findings {
		if finding.Severity == severity {
			count++
		}
	}
	return count
}

// Checker checks objects. The zero value does so offline.
type Checker struct {
	// Cluster, if set, is where user data secrets are looked for.
	Cluster client.Reader
	// Connector, if set, resolves specs against the cloud.
	Connector *connection.Connector
	// OwnKey is set if the Connector's key is the caller's, so that its being
	// refused says nothing about a spec.
	OwnKey bool
	// Namespace is that of the objects that name none.
	Namespace string
	// Rollback adds what OpenShift's own provider would mishandle.
	Rollback bool
}

// Check reports on the Machines and MachineSets among the contents, in their order.
func (c *Checker) Check(ctx context.Context, contents *manifest.Contents) *Report {
	report := &Report{Findings: []Finding{}}
	for _, flaw := range contents.Flaws {
		report.Findings = append(report.Findings, Finding{Severity: Error, File: flaw.File, Line: flaw.Line, Message: flaw.Message})
	}

	var subjects []*subject
	online := &lookups{Checker: c, comingSecrets: map[client.ObjectKey]bool{}}
	for _, object := range contents.Objects {
		if s := newSubject(object, c.Namespace); s != nil {
			subjects = append(subjects, s)
			continue
		}
		report.Skipped++
		if object.Text("kind") == "Secret" {
			namespace := cmp.Or(object.Text("metadata", "namespace"), c.Namespace)
			online.comingSecrets[client.ObjectKey{Namespace: namespace, Name: object.Text("metadata", "name")}] = true
		}
	}

	var checks errgroup.Group
	checks.SetLimit(checksAtOnce)
	for _, s := range subjects {
		checks.Go(func() error {
			s.checkOffline()
			if c.Rollback {
				s.checkRollback()
			}
			online.check(ctx, s)
			return nil
		})
	}
	_ = checks.Wait() // Whatever goes wrong is a finding or a gap.

	for _, s := range subjects {
		report.Findings = append(report.Findings, s.findings()...)
		report.Gaps = append(report.Gaps, s.gaps...)
	}
	report.Rollback = groupRollback(subjects)
	slices.Sort(report.Gaps)
	report.Gaps, report.Checked = slices.Compact(report.Gaps), len(subjects)
	if len(subjects) == 0 && len(report.Findings) == 0 {
		report.Findings = append(report.Findings, Finding{Severity: Warning, Message: "there is no Machine or MachineSet to check"})
	}
	return report
}
