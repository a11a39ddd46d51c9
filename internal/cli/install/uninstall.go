package install

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/openshift/machine-api-provider-ibmcloud/internal/cli"
	"github.com/openshift/machine-api-provider-ibmcloud/internal/cli/output"
	"github.com/openshift/machine-api-provider-ibmcloud/internal/install"
)

// NewUninstall returns the uninstall command.
func NewUninstall(env *cli.Env) *cobra.Command {
	s := &swap{env: env}
	command := &cobra.Command{
		Use:   "uninstall",
		Short: "Go back to OpenShift's own provider",
		Long: `List what OpenShift's own provider would break or make dearer, show a plan, and
ask. Then restore that provider, wait until it leads, and remove what install
made. It is safe to interrupt this and run it again.

Exits 1 if it refuses or you decline, and 2 if a wait ran out.`,
		Example: `  # What would it cost?
  oc ibmcloud uninstall --dry-run`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if env.Format != "" {
				return errors.New("uninstall has no --output: for its findings, run check --rollback -o " + env.Format)
			}
			return s.uninstall(command.Context())
		},
	}
	s.addFlags(command, "Go ahead whatever check --rollback finds")
	return command
}

func (s *swap) uninstall(ctx context.Context) error {
	refuse := (*install.State).RefuseUninstall
	if err := s.connect(ctx); err != nil {
		return err
	}
	state, err := s.read(ctx, refuse)
	if err != nil {
		return err
	}
	plan := state.UninstallPlan()
	if len(plan.Steps) == 0 {
		s.page.Line(output.Green, "This provider is not installed. There is nothing to do.")
		s.page.Notes("Note:", plan.Notes)
		return nil
	}
	// Once OpenShift's provider is back, stopping would protect nothing.
	if state.HasLeftStock() {
		if err := s.checkRollback(ctx); err != nil {
			return err
		}
	}
	if agreed, err := s.propose(ctx, plan, refuse); !agreed {
		return err
	}

	if err := s.installer.Uninstall(ctx); err != nil {
		return s.unfinished(ctx, err)
	}
	s.page.Blank()
	s.page.Line(output.Green, "This provider is uninstalled, and OpenShift's own is back.")
	return nil
}

func (s *swap) checkRollback(ctx context.Context) error {
	switch report, err := s.check(ctx, true); {
	case err != nil || s.force:
		return err
	case report.BlocksRollback():
		return cli.Errorf(cli.ExitNo, "going back would have the effects above, so nothing was changed: deal with them, or give --force")
	case len(report.Gaps) > 0:
		return cli.Unreadable("the check is incomplete, so nothing was changed: give --offline to do without IBM Cloud, or --force")
	default:
		return nil
	}
}
