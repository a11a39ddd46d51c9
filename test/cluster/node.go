package cluster

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/openshift/machine-api-provider-ibmcloud/test/simulator"
)

const uninitialisedTaint = "node.cloudprovider.kubernetes.io/uninitialized"

// RegisterNode makes a server's Node at once, with no CSR and whatever has
// become of the server: for a master, a takeover or a Node that arrives late.
func (w *World) RegisterNode(ctx context.Context, server simulator.Server) (*corev1.Node, error) {
	node := w.newNode(server.Name, server)
	return node, w.Client.Create(ctx, node)
}

// ProviderID is what the cloud controller gives a server's Node.
func (w *World) ProviderID(server simulator.Server) string {
	return w.providerID(server.AccountID, server.ID)
}

func (w *World) providerID(account, id string) string {
	return fmt.Sprintf("ibm://%s///%s/%s", account, w.ClusterID, id)
}

// newNode folds the cloud controller's lookup into the registration. That
// lookup is by name, and never finds bare metal.
func (w *World) newNode(hostname string, server simulator.Server) *corev1.Node {
	now := metav1.Now()
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: hostname, Labels: w.ownLabels()},
		Spec:       corev1.NodeSpec{Taints: []corev1.Taint{{Key: uninitialisedTaint, Value: "true", Effect: corev1.TaintEffectNoSchedule}}},
		Status: corev1.NodeStatus{
			Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: server.Address}, {Type: corev1.NodeHostName, Address: hostname}},
			Conditions: []corev1.NodeCondition{{
				Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", LastHeartbeatTime: now, LastTransitionTime: now,
			}},
			NodeInfo: corev1.NodeSystemInfo{KubeletVersion: "simulated"},
		},
	}
	node.Labels[corev1.LabelHostname] = hostname
	if server.Kind == simulator.Virtual && server.Name == hostname {
		initialise(node, w.ProviderID(server), Region, server.Zone, server.Profile)
	}
	if w.options.LargeNodes {
		enlarge(node)
	}
	return node
}

// initialiseFromLabels is the cloud controller's only way with a Node that it
// cannot look up. It reports whether the Node has a provider ID.
func (w *World) initialiseFromLabels(ctx context.Context, name, account string) (bool, error) {
	node := &corev1.Node{}
	if err := w.cluster.Cache.Get(ctx, client.ObjectKey{Name: name}, node); err != nil || node.Spec.ProviderID != "" {
		return err == nil, err
	}
	label := func(name string) string { return node.Labels["ibm-cloud.kubernetes.io/"+name] }
	for _, name := range []string{"internal-ip", "worker-id", "machine-type", "zone", "region"} {
		if label(name) == "" {
			return false, nil
		}
	}
	initialise(node, w.providerID(account, label("worker-id")), label("region"), label("zone"), label("machine-type"))
	return true, w.Client.Update(ctx, node)
}

func initialise(node *corev1.Node, providerID, region, zone, profile string) {
	node.Spec.ProviderID = providerID
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == uninitialisedTaint })
	node.Labels[corev1.LabelTopologyRegion] = region
	node.Labels[corev1.LabelTopologyZone] = zone
	node.Labels[corev1.LabelInstanceTypeStable] = profile
}

// enlarge brings a Node to some 20 kB of JSON, mostly with the 50 images that a
// kubelet reports at most.
func enlarge(node *corev1.Node) {
	node.Annotations = map[string]string{}
	for i := range 20 {
		node.Annotations[fmt.Sprintf("example.com/annotation-%d", i)] = strings.Repeat("x", 150)
		node.Labels[fmt.Sprintf("example.com/label-%d", i)] = "true"
	}
	for i := range 50 {
		const repository = "registry.example.com/openshift-release/component"
		digest := sha256.Sum256(fmt.Append(nil, i))
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{
			Names:     []string{fmt.Sprintf("%s@sha256:%x", repository, digest), fmt.Sprintf("%s:%x", repository, digest)},
			SizeBytes: 500 << 20,
		})
	}
	for _, t := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		condition := node.Status.Conditions[0]
		condition.Type, condition.Status, condition.Reason = t, corev1.ConditionFalse, "KubeletHasNo"+string(t)
		node.Status.Conditions = append(node.Status.Conditions, condition)
	}
	node.Status.Capacity = corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourceMemory: resource.MustParse("16Gi"),
		corev1.ResourcePods: resource.MustParse("250"), corev1.ResourceEphemeralStorage: resource.MustParse("100Gi"),
	}
}
