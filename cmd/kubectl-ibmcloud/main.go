// Command kubectl-ibmcloud is a kubectl and oc plugin that explains, checks and
// follows Machines on IBM Cloud VPC. It only reads.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/openshift/machine-api-provider-ibmcloud/pkg/version"
)

// The exit codes. Scripts rely on them, so 1 and 2 are only ever answers.
const (
	exitOK          = 0
	exitNo          = 1
	exitTimedOut    = 2
	exitUsage       = 3
	exitUnreadable  = 4
	exitInterrupted = 130
)

// exitError ends the plugin with a code. Without a cause, the output has said why.
type exitError struct {
	code  int
	cause error
}

func (e *exitError) Error() string {
	if e.cause == nil {
		return fmt.Sprintf("exit status %d", e.code)
	}
	return e.cause.Error()
}

func (e *exitError) Unwrap() error { return e.cause }

func unreadable(format string, args ...any) error {
	return &exitError{code: exitUnreadable, cause: fmt.Errorf(format, args...)}
}

func main() {
	// The shared packages log for the controller. Here, failures are part of the output.
	klog.SetLogger(logr.Discard())
	log.SetLogger(logr.Discard())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends a plugin that is blocked on its input.
	context.AfterFunc(ctx, stop)
	args := os.Args[1:]
	// kubectl completes a plugin's arguments by running it under this other name.
	if strings.Contains(filepath.Base(os.Args[0]), "_complete-") {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	os.Exit(run(ctx, args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}))
}

func run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	root := newRoot(streams)
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	exit, hasCode := errors.AsType[*exitError](err)
	switch {
	case ctx.Err() != nil:
		return exitInterrupted
	case err == nil:
		return exitOK
	case !hasCode:
		fmt.Fprintf(streams.ErrOut, "error: %s\nSee '%s --help'.\n", printable(err.Error()), command.CommandPath())
		return exitUsage
	case exit.cause != nil:
		fmt.Fprintf(streams.ErrOut, "error: %s\n", printable(err.Error()))
	}
	return exit.code
}

func newRoot(streams genericiooptions.IOStreams) *cobra.Command {
	p := newPlugin(streams)
	root := &cobra.Command{
		Use:         "kubectl-ibmcloud",
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: "oc ibmcloud"},
		Short:       "Explain, check and follow Machines on IBM Cloud VPC",
		Long: `Explain, check and follow Machines on IBM Cloud VPC. Nothing is ever changed.

IBM Cloud is read with the cluster's credentials, or with ` + apiKeyVariable + ` if it is set.

Exit codes: 0 yes; 1 no (check found an error, or a Machine can never join);
2 wait timed out; 3 wrong usage; 4 the cluster or the cloud could not be read.`,
		Example: `  # I scaled up and got no Node
  oc ibmcloud explain

  # Will this MachineSet work?
  oc ibmcloud check -f machineset.yaml`,
		Version:           version.String(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(*cobra.Command, []string) error { return p.validate() },
	}
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	p.addFlags(root)
	root.AddCommand(newExplain(p), newCheck(p), newWait(p), newOrphans(p))
	shortenHelp(root)
	return root
}

// shortenHelp moves the rarer kubeconfig flags to a page of their own, as kubectl does.
func shortenHelp(root *cobra.Command) {
	flags := root.PersistentFlags()
	all := flags.FlagUsages()
	root.AddCommand(&cobra.Command{
		Use:   "options",
		Short: "List the flags that every command takes",
		Args:  cobra.NoArgs,
		Run:   func(command *cobra.Command, _ []string) { fmt.Fprint(command.OutOrStdout(), all) },
	})
	flags.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = !slices.Contains([]string{"kubeconfig", "context", "namespace", "output"}, flag.Name)
	})
}
