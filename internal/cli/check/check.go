// Package check is the command that finds the mistakes in Machines and MachineSets.
package check

import (
	"context"
	"errors"
	"fmt"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/openshift/machine-api-provider-ibmcloud/internal/cli"
	"github.com/openshift/machine-api-provider-ibmcloud/internal/cli/output"
	"github.com/openshift/machine-api-provider-ibmcloud/internal/kube"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/diagnosis"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/manifest"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/preflight"
)

type checkOptions struct {
	files                     []string
	offline, strict, rollback bool
}

// access is how check reaches IBM Cloud.
type access int

const (
	// noAccess leaves the cloud alone, as was asked.
	noAccess access = iota
	clusterEndpoints
	publicEndpoints
	// lackingAccess should ask the cloud, and cannot.
	lackingAccess
)

// chooseAccess takes the public endpoints only where no cluster is configured
// at all. One that is merely broken may be private, and so may the key be.
func chooseAccess(offline, hasKey bool, clusterErr error) access {
	switch {
	case offline:
		return noAccess
	case clusterErr == nil:
		return clusterEndpoints
	case hasKey && errors.Is(clusterErr, cli.ErrNoCluster):
		return publicEndpoints
	default:
		return lackingAccess
	}
}

// New returns the command.
func New(env *cli.Env) *cobra.Command {
	var o checkOptions
	command := &cobra.Command{
		Use:   "check [-f FILE|DIR|-]",
		Short: "Find the mistakes in Machines and MachineSets",
		Long: `Validate Machines and MachineSets, from files or else from the cluster, and look
up every name in IBM Cloud. Nothing is created.

Exits 1 on an error, and 4 if it found none but could not look everything up.`,
		Example: `  # Before applying
  oc ibmcloud check -f machineset.yaml

  # In CI, with no cluster and no key
  kustomize build overlays/prod | oc ibmcloud check --offline --strict -f -

  # Before going back to OpenShift's own provider
  oc ibmcloud check --rollback`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 && len(o.files) == 0 {
				return fmt.Errorf("files follow -f: write -f %s", args[0])
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			// The shell expands -f *.yaml into one value and further arguments.
			o.files = append(o.files, args...)
			return check(command.Context(), env, o)
		},
	}
	flags := command.Flags()
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "A file, a directory to search at any depth, or - for standard input")
	flags.BoolVar(&o.offline, "offline", false, "Do not call IBM Cloud; with -f, do not call the cluster either")
	flags.BoolVar(&o.strict, "strict", false, "Exit 1 on a warning too")
	flags.BoolVar(&o.rollback, "rollback", false, "Also list what OpenShift's own provider would mishandle")
	_ = command.MarkFlagFilename("filename", "yaml", "yml", "json")
	return command
}

func check(ctx context.Context, env *cli.Env, o checkOptions) error {
	var cluster client.Reader
	var clusterErr error
	if !o.offline || len(o.files) == 0 {
		if cluster, clusterErr = env.Reader(ctx); clusterErr == nil {
			cluster = kube.ReadOnce(cluster)
		}
	}
	contents, err := manifest.Read(o.files, env.In)
	if len(o.files) == 0 {
		if err = clusterErr; err == nil {
			contents, err = clusterContents(ctx, env, cluster)
		}
	}
	if err != nil {
		return err
	}

	checker := preflight.Checker{Cluster: cluster, Namespace: env.Namespace(), Rollback: o.rollback, OwnKey: env.APIKey != ""}
	way := chooseAccess(o.offline, env.APIKey != "", clusterErr)
	if way == clusterEndpoints || way == publicEndpoints {
		checker.Connector = env.Connector(cluster)
	}
	report := checker.Check(ctx, contents)
	if way == lackingAccess {
		report.Gaps = append(report.Gaps, fmt.Sprintf("names were not looked up in IBM Cloud: %v; --offline does without", clusterErr))
	}
	if err := env.Print(ctx, report, func(out *output.Page) { printReport(out, report, way == noAccess) }); err != nil {
		return err
	}

	switch {
	case report.Count(preflight.Error) > 0, o.strict && len(report.Findings) > 0:
		return cli.Exit(cli.ExitNo)
	case len(report.Gaps) > 0:
		return cli.Exit(cli.ExitUnreadable)
	default:
		return nil
	}
}

func clusterContents(ctx context.Context, env *cli.Env, cluster client.Reader) (*manifest.Contents, error) {
	found, err := env.ReadFleet(ctx, cluster)
	contents := &manifest.Contents{}
	add := func(kind string, object runtime.Object) {
		fields, failure := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		if failure != nil {
			err = cli.Unreadable("cannot convert a %s: %w", kind, failure)
			return
		}
		fields["apiVersion"], fields["kind"] = machinev1.GroupVersion.String(), kind
		contents.Objects = append(contents.Objects, manifest.Object{Fields: fields})
	}
	for i := range found.Sets {
		add("MachineSet", &found.Sets[i])
	}
	for i := range found.Machines {
		add("Machine", &found.Machines[i])
	}
	return contents, err
}

// printReport starts each finding as a compiler would, so that editors can jump to it.
func printReport(p *output.Page, report *preflight.Report, offline bool) {
	for _, finding := range report.Findings {
		place := finding.File
		if finding.Line > 0 {
			place = fmt.Sprintf("%s:%d", place, finding.Line)
		}
		if place != "" {
			place += ":"
		}
		if about := strings.TrimSpace(place + " " + finding.Object + " " + finding.Field); about != "" {
			p.Line(output.Bold, "%s", about)
		}
		s := output.Yellow
		if finding.Severity == preflight.Error {
			s = output.Red
		}
		p.Paragraph(s, "  "+string(finding.Severity)+":", finding.Message)
	}
	if len(report.Findings) > 0 {
		p.Blank()
	}

	checked := diagnosis.Count(report.Checked, "object")
	if offline {
		checked += " offline"
	}
	if report.Skipped > 0 {
		checked += fmt.Sprintf(", and passed over %d of other kinds", report.Skipped)
	}
	p.Line(output.Plain, "Checked %s: %s, %s.", checked,
		diagnosis.Count(report.Count(preflight.Error), "error"), diagnosis.Count(report.Count(preflight.Warning), "warning"))
	p.Notes("Incomplete:", report.Gaps)
}
