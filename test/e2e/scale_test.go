package e2e

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	providerv1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/test/cluster"
)

var _ = Describe("A MachineSet", func() {
	It("scales from 0 to 3 to 1 to 0, with a Node for each Machine and none besides", func(ctx context.Context) {
		pool := clonePool(ctx)

		pool.scale(ctx, 3)
		instances := map[string]string{}
		for _, machine := range pool.settle(ctx, 3) {
			expectToMatchItsNode(ctx, &machine)
			Expect(instances).NotTo(ContainElement(instanceOf(&machine)))
			instances[machine.Name] = instanceOf(&machine)
		}
		expectServers(3)

		pool.scale(ctx, 1)
		survivor := pool.settle(ctx, 1)[0]
		Expect(instances).To(HaveKeyWithValue(survivor.Name, instanceOf(&survivor)), "the survivor keeps its instance")
		expectToMatchItsNode(ctx, &survivor)
		expectServers(1)

		pool.scale(ctx, 0)
		pool.settle(ctx, 0)
		expectServers(0)
	})

	It("waits out a cloud outage, and says that it does", Label("simulated"), func(ctx context.Context) {
		pool := clonePool(ctx)
		restore := world.Outage()
		DeferCleanup(restore)

		pool.scale(ctx, 1)
		Eventually(ctx, pool.machines).Should(ConsistOf(Satisfy(func(m machinev1.Machine) bool {
			return cluster.Status(&m).Condition(providerv1.Waiting).Reason != ""
		})))

		By("ending the outage")
		restore()
		pool.settle(ctx, 1)
		expectServers(1)
	})
})

func instanceOf(machine *machinev1.Machine) string {
	return ptr.Deref(cluster.Status(machine).InstanceID, "")
}

func expectToMatchItsNode(ctx context.Context, machine *machinev1.Machine) {
	GinkgoHelper()
	Expect(instanceOf(machine)).NotTo(BeEmpty())
	Expect(machine.Spec.ProviderID).To(HaveValue(MatchRegexp(`^ibm://\w+///%s/%s$`, machine.Labels[machinev1.MachineClusterIDLabel], instanceOf(machine))))
	Expect(machine.Status.Addresses).To(ContainElement(corev1.NodeAddress{Type: corev1.NodeInternalDNS, Address: machine.Name}))

	// A real Node is linked before the cloud controller and the network are done with
	// it. A simulated one can be linked before the controller has seen its address.
	Eventually(ctx, func(g Gomega) {
		g.Expect(kube.Get(ctx, client.ObjectKeyFromObject(machine), machine)).To(Succeed())
		var node corev1.Node
		g.Expect(kube.Get(ctx, client.ObjectKey{Name: machine.Status.NodeRef.Name}, &node)).To(Succeed())
		g.Expect(node.Name).To(Equal(machine.Name))
		g.Expect(node.Spec.ProviderID).To(Equal(*machine.Spec.ProviderID))
		g.Expect(node.Status.Conditions).To(ContainElement(And(HaveField("Type", corev1.NodeReady), HaveField("Status", corev1.ConditionTrue))))
		g.Expect(node.Status.Addresses).To(ContainElement(And(HaveField("Type", corev1.NodeInternalIP), BeElementOf(machine.Status.Addresses))))
		for onMachine, onNode := range map[string]string{
			"machine.openshift.io/region":        corev1.LabelTopologyRegion,
			"machine.openshift.io/zone":          corev1.LabelTopologyZone,
			"machine.openshift.io/instance-type": corev1.LabelInstanceTypeStable,
		} {
			g.Expect(machine.Labels).To(HaveKeyWithValue(onMachine, node.Labels[onNode]))
		}
	}).Should(Succeed())
}

// expectServers looks behind the cluster, which only the simulator allows.
func expectServers(count int) {
	GinkgoHelper()
	if world != nil {
		Expect(world.Cloud.Servers()).To(HaveLen(count))
	}
}
