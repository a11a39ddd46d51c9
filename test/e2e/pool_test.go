package e2e

import (
	"context"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/openshift/machine-api-provider-ibmcloud/test/cluster"
)

// pool is a spec's own MachineSet.
type pool struct {
	*machinev1.MachineSet
	// nodes are all that its Machines were ever seen to have.
	nodes sets.Set[string]
}

// clonePool makes an empty copy of one of the cluster's worker MachineSets. It
// is removed when the spec ends, be that by failure or by Ctrl-C.
func clonePool(ctx context.Context) *pool {
	GinkgoHelper()
	var all machinev1.MachineSetList
	Expect(kube.List(ctx, &all, client.InNamespace(cluster.Namespace))).To(Succeed())
	workers := slices.DeleteFunc(all.Items, func(s machinev1.MachineSet) bool {
		return s.Spec.Template.Labels[cluster.RoleLabel] != "worker" || s.DeletionTimestamp != nil
	})
	Expect(workers).NotTo(BeEmpty(), "the cluster needs a worker MachineSet to copy")
	// The set with most Nodes is the likeliest to have a spec that works.
	source := slices.MaxFunc(workers, func(a, b machinev1.MachineSet) int { return int(a.Status.ReadyReplicas - b.Status.ReadyReplicas) })

	template := source.Spec.Template
	clusterID := template.Labels[machinev1.MachineClusterIDLabel]
	name := clusterID + "-e2e-" + rand.String(5)
	template.Labels[cluster.MachineSetLabel] = name
	template.Annotations = nil
	// Keeps the cluster's own workloads off Nodes that are about to go.
	template.Spec.Taints = append(template.Spec.Taints, corev1.Taint{Key: "ibmcloud.machine.openshift.io/e2e", Effect: corev1.TaintEffectNoSchedule})

	p := &pool{nodes: sets.New[string](), MachineSet: &machinev1.MachineSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: source.Namespace, Name: name, Labels: map[string]string{machinev1.MachineClusterIDLabel: clusterID}},
		Spec: machinev1.MachineSetSpec{
			Replicas: ptr.To[int32](0),
			Selector: metav1.LabelSelector{MatchLabels: map[string]string{machinev1.MachineClusterIDLabel: clusterID, cluster.MachineSetLabel: name}},
			Template: template,
		},
	}}
	By(fmt.Sprintf("copying MachineSet %s to %s", source.Name, name))
	DeferCleanup(p.remove, NodeTimeout(30*time.Minute))
	Expect(kube.Create(ctx, p.MachineSet)).To(Succeed())
	return p
}

func (p *pool) remove(ctx context.Context) {
	Eventually(ctx, func() error { return client.IgnoreNotFound(kube.Delete(ctx, p.MachineSet)) }).Should(Succeed())
	Eventually(ctx, p.machines).Should(BeEmpty(), "Machines of %s are left, and may have instances", p.Name)
}

func (p *pool) scale(ctx context.Context, replicas int) {
	GinkgoHelper()
	By(fmt.Sprintf("scaling to %d", replicas))
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas))
	Expect(kube.Patch(ctx, p.MachineSet, patch)).To(Succeed())
}

func (p *pool) machines(ctx context.Context) ([]machinev1.Machine, error) {
	var list machinev1.MachineList
	err := kube.List(ctx, &list, client.InNamespace(p.Namespace), client.MatchingLabels(p.Spec.Selector.MatchLabels))
	return list.Items, err
}

// settle waits for just so many Machines, all Running, and for the Nodes of all others to go.
func (p *pool) settle(ctx context.Context, replicas int) (machines []machinev1.Machine) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) {
		var err error
		machines, err = p.machines(ctx)
		g.Expect(err).NotTo(HaveOccurred())
		for _, machine := range machines {
			if ptr.Deref(machine.Status.Phase, "") == machinev1.PhaseFailed {
				StopTrying(cluster.Describe(&machine)).Now()
			}
		}
		current := sets.New[string]()
		for _, machine := range machines {
			g.Expect(cluster.InPhase(machinev1.PhaseRunning)(&machine)).To(Succeed())
			current.Insert(machine.Status.NodeRef.Name)
		}
		p.nodes = p.nodes.Union(current)
		g.Expect(current).To(HaveLen(replicas))
		for name := range p.nodes.Difference(current) {
			g.Expect(kube.Get(ctx, client.ObjectKey{Name: name}, &corev1.Node{})).To(Satisfy(apierrors.IsNotFound), "Node %s outlives its Machine", name)
		}
	}).Should(Succeed())
	return machines
}
