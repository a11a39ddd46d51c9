package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	"github.com/spf13/cobra"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/openshift/machine-api-provider-ibmcloud/pkg/connection"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/diagnosis"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/ibmcloud"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/lifecycle"
)

const (
	apiKeyVariable = "IBMCLOUD_API_KEY"

	// A person is waiting, and a private cluster's endpoints never answer from outside.
	cloudTimeout   = 10 * time.Second
	clusterTimeout = 30 * time.Second
)

var errNoCluster = errors.New("no cluster is configured: log in with oc, or give --kubeconfig")

// plugin is what the commands share.
type plugin struct {
	genericiooptions.IOStreams
	kube   *genericclioptions.ConfigFlags
	format string
	policy lifecycle.Policy
	apiKey string
	clock  clock.Clock
}

func newPlugin(streams genericiooptions.IOStreams) *plugin {
	kube := genericclioptions.NewConfigFlags(true)
	kube.Namespace, kube.CacheDir = new(diagnosis.DefaultNamespace), nil
	return &plugin{
		IOStreams: streams,
		kube:      kube,
		policy:    lifecycle.DefaultPolicy(),
		apiKey:    strings.TrimSpace(os.Getenv(apiKeyVariable)),
		clock:     clock.RealClock{},
	}
}

func (p *plugin) addFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	p.kube.AddFlags(flags)
	flags.Lookup("namespace").Usage = "The namespace of the Machines"
	flags.StringVarP(&p.format, "output", "o", "", "Print json or yaml instead of text")
	_ = root.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"json", "yaml"}, cobra.ShellCompDirectiveNoFileComp))
}

func (p *plugin) addDeadlineFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.DurationVar(&p.policy.JoinDeadline, "join-deadline", p.policy.JoinDeadline, "The controller's flag, for Machines that do not record their deadline yet")
	flags.DurationVar(&p.policy.BareMetalJoinDeadline, "bare-metal-join-deadline", p.policy.BareMetalJoinDeadline, "The same for bare metal servers")
}

func (p *plugin) validate() error {
	switch {
	case !slices.Contains([]string{"", "json", "yaml"}, p.format):
		return fmt.Errorf("--output is %.40q: give json or yaml", p.format)
	case p.policy.JoinDeadline < 0 || p.policy.BareMetalJoinDeadline < 0:
		return errors.New("a join deadline is negative: give a positive duration, or 0 for off")
	default:
		return nil
	}
}

func (p *plugin) namespace() string { return cmp.Or(*p.kube.Namespace, diagnosis.DefaultNamespace) }

func (p *plugin) cloudOptions() connection.Options {
	return connection.Options{APIKey: p.apiKey, Cloud: ibmcloud.Options{Timeout: cloudTimeout}}
}

// commands repeats the flags that choose a cluster, and none that holds a secret.
func (p *plugin) commands() diagnosis.Commands {
	commands := diagnosis.Commands{Namespace: p.namespace()}
	for _, flag := range [][2]string{
		{"kubeconfig", *p.kube.KubeConfig}, {"context", *p.kube.Context}, {"cluster", *p.kube.ClusterName}, {"server", *p.kube.APIServer},
	} {
		if flag[1] != "" {
			commands.ClusterFlags = append(commands.ClusterFlags, "--"+flag[0]+"="+flag[1])
		}
	}
	return commands
}

// cluster returns a reader, which is all that any command gets. It calls nothing.
func (p *plugin) cluster() (client.Reader, error) {
	config, err := p.kube.ToRESTConfig()
	if err != nil && !clientcmd.IsEmptyConfig(err) {
		return nil, unreadable("cannot use the kubeconfig: %w", err)
	}
	// With nothing to go by, the loader would try a port on localhost.
	raw, _ := p.kube.ToRawKubeConfigLoader().RawConfig()
	if err != nil || (config.Host == clientcmd.ClusterDefaults.Server && *p.kube.APIServer == "" && cmp.Or(*p.kube.Context, raw.CurrentContext) == "") {
		if len(raw.Clusters) > 0 || cmp.Or(*p.kube.KubeConfig, os.Getenv(clientcmd.RecommendedConfigPathEnvVar)) != "" {
			return nil, unreadable("the kubeconfig is missing or has no current context: log in with oc, or give --context")
		}
		return nil, &exitError{code: exitUnreadable, cause: errNoCluster}
	}

	config.Timeout = cmp.Or(config.Timeout, clusterTimeout)
	config.QPS, config.Burst, config.WarningHandler = 50, 100, rest.NoWarnings{}
	scheme := runtime.NewScheme()
	types := runtime.NewSchemeBuilder(corev1.AddToScheme, certificatesv1.AddToScheme, policyv1.AddToScheme, machinev1.Install, configv1.Install)
	if err := types.AddToScheme(scheme); err != nil {
		return nil, unreadable("registering the types: %w", err)
	}
	reader, err := client.New(config, client.Options{Scheme: scheme, Mapper: mapper(scheme)})
	if err != nil {
		return nil, unreadable("cannot use the kubeconfig: %w", err)
	}
	return reader, nil
}

// mapper saves the calls of discovery, since the kinds that are read are known.
func mapper(scheme *runtime.Scheme) meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper(nil)
	for kind := range scheme.AllKnownTypes() {
		scope := meta.RESTScopeNamespace
		if slices.Contains([]string{"Node", "CertificateSigningRequest", "Infrastructure"}, kind.Kind) {
			scope = meta.RESTScopeRoot
		}
		mapper.Add(kind, scope)
	}
	return mapper
}

// fleet is the Machines and MachineSets of the namespace.
type fleet struct {
	sets     []machinev1.MachineSet
	machines []machinev1.Machine
}

// connect is how most commands begin.
func (p *plugin) connect(ctx context.Context) (client.Reader, fleet, error) {
	cluster, err := p.cluster()
	if err != nil {
		return nil, fleet{}, err
	}
	found, err := p.readFleet(ctx, cluster)
	return cluster, found, err
}

// readFleet reads the sets first, so that none seems to lack a Machine it has made.
func (p *plugin) readFleet(ctx context.Context, cluster client.Reader) (fleet, error) {
	var sets machinev1.MachineSetList
	if err := cluster.List(ctx, &sets, client.InNamespace(p.namespace())); err != nil {
		return fleet{}, unreadable("cannot list the MachineSets: %w", err)
	}
	var machines machinev1.MachineList
	if err := cluster.List(ctx, &machines, client.InNamespace(p.namespace())); err != nil {
		return fleet{}, unreadable("cannot list the Machines: %w", err)
	}
	return fleet{sets: sets.Items, machines: machines.Items}, nil
}
