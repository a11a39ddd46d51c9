package cluster

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// RunPod puts a Ready pod, labelled app=name, on a Node. Once evicted or deleted
// it ends at once, unless it has a finalizer. A pod made any other way never does.
func (w *World) RunPod(ctx context.Context, name, node string) (*corev1.Pod, error) {
	return w.RunSlowPod(ctx, name, node, 0)
}

const stopsInAnnotation = "test.ibmcloud.machine.openshift.io/stops-in"

// RunSlowPod is RunPod for a pod that takes a while to stop.
func (w *World) RunSlowPod(ctx context.Context, name, node string, stopsIn time.Duration) (*corev1.Pod, error) {
	pod := &corev1.Pod{
		ObjectMeta: w.meta(name),
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}
	pod.Labels = map[string]string{worldLabel: w.ClusterID, "app": name}
	pod.Annotations = map[string]string{stopsInAnnotation: stopsIn.String()}
	if err := w.Client.Create(ctx, pod); err != nil {
		return nil, err
	}
	pod.Status.Phase = corev1.PodRunning
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	return pod, w.Client.Status().Update(ctx, pod)
}

// podEnder is a kubelet's part in a drain.
type podEnder struct {
	client client.Client
	// ends holds the time at which each stopping pod goes, by UID.
	ends sync.Map
}

func (e *podEnder) Reconcile(ctx context.Context, pod *corev1.Pod) (reconcile.Result, error) {
	text, isOurs := pod.Annotations[stopsInAnnotation]
	if !isOurs || pod.DeletionTimestamp == nil {
		return reconcile.Result{}, nil
	}
	stopsIn, err := time.ParseDuration(text)
	if err != nil {
		return reconcile.Result{}, reconcile.TerminalError(err)
	}
	end, _ := e.ends.LoadOrStore(pod.UID, time.Now().Add(stopsIn))
	if left := time.Until(end.(time.Time)); left > 0 {
		return reconcile.Result{RequeueAfter: left}, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(e.client.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID}))
}
