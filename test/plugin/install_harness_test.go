package plugin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/google/go-cmp/cmp"
	configv1 "github.com/openshift/api/config/v1"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openshift/machine-api-provider-ibmcloud/internal/cli/status"
	"github.com/openshift/machine-api-provider-ibmcloud/internal/install"
	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/test/cluster"
)

// openShift is a world in which the real operator decides which provider runs.
type openShift struct {
	*world
	cluster  *cluster.Cluster
	platform *cluster.Platform
}

func clusterVersion() *configv1.ClusterVersion {
	return &configv1.ClusterVersion{ObjectMeta: metav1.ObjectMeta{Name: "version"}}
}

// inheritMachines leaves a master and a worker as OpenShift's provider would have.
func (o openShift) inheritMachines() {
	worker := o.Cloud.AddServer(o.Installed.Server(o.Name("worker")))
	_, err := o.RegisterNode(o.t.Context(), worker)
	o.Must(err)
	for i, machine := range []*machinev1.Machine{o.Master("master-0"), o.Worker("worker")} {
		server := append(o.Installed.Masters, worker)[i]
		machine.Finalizers, machine.Spec.ProviderID = []string{machinev1.MachineFinalizer}, new(o.ProviderID(server))
		o.Create(machine)
		o.UpdateStatus(machine, func() {
			machine.Status.Phase = new(machinev1.PhaseRunning)
			machine.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: server.Address}}
			machine.Status.ProviderStatus, err = v1.RawExtensionFromProviderStatus(&v1.IBMCloudMachineProviderStatus{InstanceID: &server.ID, InstanceState: new("running")})
			o.Must(err)
		})
	}
}

func (o openShift) oc(args ...string) string {
	o.t.Helper()
	command := exec.CommandContext(o.t.Context(), o.cluster.Kubectl, args...)
	command.Env = []string{"KUBECONFIG=" + o.Kubeconfig, "HOME=" + o.t.TempDir()}
	out, err := command.CombinedOutput()
	if err != nil {
		o.t.Fatalf("oc %q: %v\n%s", args, err, out)
	}
	return string(out)
}

// snapshot is what the commands could leave behind, read without their help.
func (o openShift) snapshot() []string {
	kinds := "clusterversions,configmaps,deployments,clusterroles,clusterrolebindings,validatingwebhookconfigurations"
	if strings.Contains(o.oc("get", "crds", "-o", "name"), "prometheusrules") {
		kinds += ",prometheusrules"
	}
	const fields = `{.kind} {.metadata.name} {.metadata.labels} {.metadata.annotations} {.data} {.spec.overrides} {.spec.template.spec.containers[*].image}`
	return strings.Split(o.oc("get", kinds, "-o", `jsonpath={range .items[*]}`+fields+`{"\n"}{end}`), "\n")
}

func (o openShift) expectSnapshot(want []string) {
	o.t.Helper()
	if diff := cmp.Diff(want, o.snapshot()); diff != "" {
		o.t.Fatalf("the cluster has changed:\n%s", diff)
	}
}

func (o openShift) status() (s status.Result) {
	o.t.Helper()
	o.plugin("status", "-o", "json").exits(0).decode(&s)
	return s
}

func (o openShift) awaitStatus(isWanted func(status.Result) bool) {
	o.t.Helper()
	// Reading in this process spares the machine a start of the plugin at every look.
	o.Eventually(func() error {
		state, err := install.Read(o.t.Context(), o.Client, o.Namespace)
		if err != nil {
			return err
		}
		if now, _ := state.Status(time.Now()); !isWanted(status.Result{Status: now}) {
			return fmt.Errorf("the status is %+v", now)
		}
		return nil
	})
}

func (o openShift) answering(answer string, args ...string) result {
	return o.runWith(o.t.Context(), answer, args...)
}

func (o openShift) runWith(ctx context.Context, input string, args ...string) result {
	o.t.Helper()
	ctx, cancel := context.WithTimeout(ctx, cluster.Patience)
	defer cancel()
	command := o.command(ctx, args...)
	command.Stdin = strings.NewReader(input)
	out, err := command.CombinedOutput()
	if !errors.As(err, new(*exec.ExitError)) {
		o.Must(err)
	}
	return result{t: o.t, stdout: string(out), code: command.ProcessState.ExitCode()}
}

// killedBeforeEachWrite runs a command again and again, and kills it at the
// first write that no earlier run had reached. It returns the run that got through.
func (o openShift) killedBeforeEachWrite(writes int, args ...string) result {
	o.t.Helper()
	proxy := o.Proxy()
	kubeconfig, err := o.KubeconfigThrough(proxy)
	o.Must(err)
	var reached sync.Map
	for kills := 0; ; kills++ {
		ctx, kill := context.WithCancel(o.t.Context())
		ended := make(chan struct{})
		proxy.BeforeWrite(func(write cluster.Write, name string) {
			if write.Resource == "selfsubjectaccessreviews" {
				return
			}
			if write.Resource == "pods" {
				name = "whichever the operator has"
			}
			if _, isKnown := reached.LoadOrStore(fmt.Sprint(write, name), true); !isKnown {
				kill()
				<-ended
				// The proxy drops the request, and so the write is lost.
				panic(http.ErrAbortHandler)
			}
		})
		r := o.runWith(ctx, "", append(args, "--kubeconfig="+kubeconfig)...)
		wasKilled := ctx.Err() != nil
		kill()
		close(ended)
		if !wasKilled {
			if r.exits(0); kills != writes {
				o.t.Errorf("%s was killed %d times, not %d", args[0], kills, writes)
			}
			return r
		}
	}
}
