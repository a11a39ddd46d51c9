// Command sandbox runs a machine controller on a local Kubernetes API server
// and a simulated IBM Cloud, and tells what happens. It needs no account, and
// talks only to loopback. Run it from inside the checkout.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"github.com/spf13/cobra"

	providerv1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/test/cluster"
	"github.com/openshift/machine-api-provider-ibmcloud/test/simulator"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := newCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	root := storyCommand("sandbox", "Run a local cluster and a simulated IBM Cloud until Ctrl-C", 30*time.Second, (*sandbox).stay)
	root.SilenceUsage = true
	root.CompletionOptions.DisableDefaultCmd = true
	root.AddCommand(storyCommand("demo", "Scale up, replace a stuck instance, scale down, and check the outcome", 10*time.Second, (*sandbox).demo))
	root.AddCommand(controlCommands()...)
	return root
}

// sandbox is a running world with one empty MachineSet.
type sandbox struct {
	*cluster.World
	kubectl      string
	controller   *cluster.Controller
	pool         *machinev1.MachineSet
	joinDeadline time.Duration
	out          io.Writer
}

// storyCommand returns a command that starts a sandbox and plays a story in it.
func storyCommand(name, summary string, joinDeadline time.Duration, story func(*sandbox, context.Context) error) *cobra.Command {
	var options cluster.ControllerOptions
	cmd := &cobra.Command{
		Use:   name + " [flags] [-- controller flags]",
		Short: summary,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
				return fmt.Errorf("unknown command %q; see --help", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if joinDeadline <= 0 {
				return fmt.Errorf("--join-deadline is %q; give a positive duration, such as 30s", joinDeadline)
			}
			options.Args = args
			s := &sandbox{joinDeadline: joinDeadline, out: cmd.OutOrStdout()}
			return s.play(cmd.Context(), options, story)
		},
	}
	cmd.Flags().StringVar(&options.Path, "controller", "", "the controller binary to run (default: build this checkout's)")
	cmd.Flags().DurationVar(&joinDeadline, "join-deadline", joinDeadline, "the MachineSet's join deadline")
	return cmd
}

func (s *sandbox) play(ctx context.Context, options cluster.ControllerOptions, story func(*sandbox, context.Context) error) (err error) {
	if options.Path != "" {
		if options.Path, err = exec.LookPath(options.Path); err != nil {
			return fmt.Errorf("--controller must be a program: %w", err)
		}
	}
	fmt.Fprintln(s.out, "Starting etcd, kube-apiserver, a simulated IBM Cloud and the machine controller...")
	local, err := cluster.Start(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, local.Stop()) }()
	s.kubectl = local.Kubectl

	// Brisk, yet slow enough for each state to be seen.
	timings := simulator.Settings{
		Latency: 50 * time.Millisecond, CreateTime: 500 * time.Millisecond,
		BootTime: 5 * time.Second, BareMetalBootTime: 20 * time.Second, StopTime: 2 * time.Second, DeleteTime: 3 * time.Second,
		BalancerLockTime: 2 * time.Second,
	}
	if s.World, err = local.NewWorld(ctx, cluster.WorldOptions{Primary: true, CSRRole: true, Cloud: timings}); err != nil {
		return err
	}
	s.pool = s.MachineSet("worker", 0)
	// An annotation, not the flag, which another controller might refuse.
	s.pool.Spec.Template.Annotations = map[string]string{providerv1.JoinDeadlineAnnotation: s.joinDeadline.String()}
	if err := s.Client.Create(ctx, s.pool); err != nil {
		return err
	}
	options.Serve = true
	if s.controller, err = s.StartController(options); err != nil {
		return err
	}

	ctx, cancel := s.controller.WhileRunning(ctx)
	defer cancel()
	if err := s.AwaitLeader(ctx); err != nil {
		return err
	}
	return story(s, ctx)
}

// stay narrates until Ctrl-C.
func (s *sandbox) stay(ctx context.Context) error {
	timeline := newTimeline(s.World, s.out)
	stop, err := s.serveControl(timeline)
	if err != nil {
		return err
	}
	defer stop()
	self, err := os.Executable()
	if err != nil {
		return err
	}

	fmt.Fprintf(s.out, `
The sandbox is running; Ctrl-C stops it. In another terminal:

  export KUBECONFIG=%[1]s
  export PATH=%[2]s:"$PATH":%[3]s

Things to try:

  kubectl scale machineset %[4]s --replicas=3
  kubectl get machines,nodes
  sandbox stick              # the next instance never joins, and is replaced after %[5]s
  sandbox outage 1m          # the cloud answers 503 for a minute
  sandbox servers            # what the cloud holds
  kubectl ibmcloud explain   # why a Machine has no Node yet
  tail -f %[6]s
  curl %[7]s/metrics

`, s.Kubeconfig, filepath.Dir(self), filepath.Dir(s.kubectl), s.pool.Name, s.joinDeadline, s.controller.LogPath, s.controller.MetricsURL)

	for {
		select {
		case <-ctx.Done():
			if cause := context.Cause(ctx); errors.Is(cause, cluster.ErrControllerExited) {
				return cause
			}
			fmt.Fprintln(s.out, "\nStopping.")
			return nil
		case <-time.After(200 * time.Millisecond):
			timeline.update(ctx)
		}
	}
}
