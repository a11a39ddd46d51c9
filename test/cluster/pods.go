package cluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// RunPod puts a Ready pod, labelled app=name, on a Node. Once evicted or deleted
// it ends at once, unless it has a finalizer. A pod made any other way never does.
func (w *World) RunPod(ctx context.Context, name, node string) (*corev1.Pod, error) {
	pod := &corev1.Pod{
		ObjectMeta: w.meta(name),
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}
	pod.Labels = map[string]string{worldLabel: w.ClusterID, "app": name}
	if err := w.Client.Create(ctx, pod); err != nil {
		return nil, err
	}
	pod.Status.Phase = corev1.PodRunning
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	return pod, w.Client.Status().Update(ctx, pod)
}

// podEnder is a kubelet's part in a drain.
type podEnder struct{ client client.Client }

func (e podEnder) Reconcile(ctx context.Context, pod *corev1.Pod) (reconcile.Result, error) {
	if pod.DeletionTimestamp == nil || pod.Labels[worldLabel] == "" {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(e.client.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID}))
}
