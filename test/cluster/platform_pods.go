package cluster

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// mainContainer is the one container of a pod that is run. The operator's other
// controllers run in this process, and the metrics proxies are not needed.
func mainContainer(pod *corev1.PodSpec) *corev1.Container {
	for i, c := range pod.Containers {
		if c.Name == operatorName || c.Name == "machine-controller" {
			return &pod.Containers[i]
		}
	}
	return &corev1.Container{}
}

// runDeployments is the Deployment controller and the kubelet.
func (p *Platform) runDeployments(ctx context.Context) error {
	var deployments appsv1.DeploymentList
	var pods corev1.PodList
	c, here := p.world.Client, client.InNamespace(Namespace)
	if err := errors.Join(c.List(ctx, &deployments, here), c.List(ctx, &pods, here, client.HasLabels{appsv1.DefaultDeploymentUniqueLabelKey})); err != nil {
		return err
	}

	names := sets.New[string]()
	for _, pod := range pods.Items {
		names.Insert(pod.Name)
	}
	for name, container := range p.containers {
		if !names.Has(name) {
			container.stop()
			delete(p.containers, name)
		}
	}
	var errs []error
	for i := range pods.Items {
		errs = append(errs, p.runPod(ctx, &pods.Items[i]))
	}
	for _, deployment := range deployments.Items {
		errs = append(errs, p.rollOut(ctx, &deployment, pods.Items))
	}
	return errors.Join(errs...)
}

// rollOut is a rolling update of one replica: an old pod goes once the new one is ready.
// Pods are bound to no Node, so a deleted one is gone at once.
func (p *Platform) rollOut(ctx context.Context, deployment *appsv1.Deployment, pods []corev1.Pod) error {
	c, template := p.world.Client, deployment.Spec.Template
	hash := fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(template.Spec.String())))
	selector := labels.SelectorFromSet(deployment.Spec.Selector.MatchLabels)
	pods = slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return !selector.Matches(labels.Set(pod.Labels)) })
	current := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] == hash })
	if current < 0 {
		return c.Create(ctx, &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
			Namespace: Namespace, GenerateName: deployment.Name + "-" + hash + "-",
			Labels: labels.Merge(template.Labels, labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: hash}),
		}})
	}

	status := appsv1.DeploymentStatus{ObservedGeneration: deployment.Generation, Replicas: int32(len(pods)), UpdatedReplicas: 1, UnavailableReplicas: 1}
	var errs []error
	if statuses := pods[current].Status.ContainerStatuses; len(statuses) > 0 && statuses[0].Ready {
		status.Replicas, status.ReadyReplicas, status.AvailableReplicas, status.UnavailableReplicas = 1, 1, 1, 0
		status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue}}
		for _, old := range slices.Delete(pods, current, current+1) {
			errs = append(errs, c.Delete(ctx, &old))
		}
	}
	if !equality.Semantic.DeepEqual(status, deployment.Status) {
		deployment.Status = status
		errs = append(errs, c.Status().Update(ctx, deployment))
	}
	return errors.Join(errs...)
}

// runPod keeps a pod's main container running, and reports on it.
func (p *Platform) runPod(ctx context.Context, pod *corev1.Pod) error {
	spec := mainContainer(&pod.Spec)
	running := p.containers[pod.Name]
	if running == nil {
		var err error
		if running, err = p.startContainer(ctx, pod.Name, spec); err != nil {
			return fmt.Errorf("starting pod %s: %w", pod.Name, err)
		}
		p.containers[pod.Name] = running
	}

	status := running.probe(ctx)
	status.Name, status.Image = spec.Name, spec.Image
	statuses := []corev1.ContainerStatus{status}
	if equality.Semantic.DeepEqual(statuses, pod.Status.ContainerStatuses) {
		return nil
	}
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse}
	if status.Ready {
		pod.Status.Phase, ready.Status = corev1.PodRunning, corev1.ConditionTrue
	}
	pod.Status.ContainerStatuses, pod.Status.Conditions = statuses, []corev1.PodCondition{ready}
	return p.world.Client.Status().Update(ctx, pod)
}
