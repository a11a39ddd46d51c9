package e2e

import (
	"context"
	"flag"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/openshift/machine-api-provider-ibmcloud/test/cluster"
)

var existingCluster = flag.Bool("existing-cluster", false, "test the cluster in KUBECONFIG instead of a local one")

var (
	kube client.Client
	// world is nil on an existing cluster.
	world *cluster.World
)

func TestEndToEnd(t *testing.T) {
	RegisterFailHandler(Fail)
	EnforceDefaultTimeoutsWhenUsingContexts()
	RunSpecs(t, "IBM Cloud machine controller")
}

var _ = BeforeSuite(func(ctx context.Context) {
	if *existingCluster {
		connect()
	} else {
		startLocalCluster(ctx)
	}
})

func connect() {
	// Long enough for an instance to stick, be replaced and join.
	SetDefaultEventuallyTimeout(40 * time.Minute)
	SetDefaultEventuallyPollingInterval(3 * time.Second)

	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil).ClientConfig()
	Expect(err).NotTo(HaveOccurred())
	scheme, err := cluster.NewScheme()
	Expect(err).NotTo(HaveOccurred())
	kube, err = client.New(config, client.Options{Scheme: scheme})
	Expect(err).NotTo(HaveOccurred())
}

func startLocalCluster(ctx context.Context) {
	SetDefaultEventuallyTimeout(cluster.Patience)
	SetDefaultEventuallyPollingInterval(250 * time.Millisecond)

	local, err := cluster.Start(ctx)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(local.Stop)
	world, err = local.NewWorld(ctx, cluster.WorldOptions{Primary: true, CSRRole: true})
	Expect(err).NotTo(HaveOccurred())
	_, err = world.StartController(cluster.ControllerOptions{})
	Expect(err).NotTo(HaveOccurred())

	kube = world.Client
	Expect(kube.Create(ctx, world.MachineSet("worker-1", 0))).To(Succeed())
}

var _ = JustAfterEach(func() {
	if world != nil && CurrentSpecReport().Failed() {
		AddReportEntry("the end of the controller's log", world.Controllers()[0].LogTail(60))
	}
})
