package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	providerLease = "machine-api-provider-ibmcloud-leader"
	restartDelay  = 10 * time.Second
)

// container is what a pod runs.
type container struct {
	// probe also restarts a process that has exited.
	probe func(context.Context) corev1.ContainerStatus
	stop  func()
}

func (p *Platform) startContainer(ctx context.Context, pod string, spec *corev1.Container) (*container, error) {
	options := p.options.Controller
	program, isKnown := p.options.Images[spec.Image]
	switch image := spec.Image; {
	case isReleaseImage(image, operatorEntry):
		return p.startOperatorProcess(ctx, pod, spec)
	case isReleaseImage(image, stockEntry):
		return p.startStockProvider(ctx, pod)
	case isKnown:
		options.Path = program
	case image != ProviderImage && !strings.HasPrefix(image, ProviderImage+":") && !strings.HasPrefix(image, ProviderImage+"@"):
		waiting := &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: fmt.Sprintf("Back-off pulling image %q", image)}
		return unchanging(corev1.ContainerStatus{State: corev1.ContainerState{Waiting: waiting}}, func() {}), nil
	}
	options.Args = slices.Concat(spec.Args, []string{"--leader-elect-lease-duration=" + p.options.Lease.String()}, options.Args)
	options.Env, options.Serve = slices.Concat(environment(pod, spec), options.Env), true
	controller, err := p.world.StartController(options)
	if err != nil {
		return nil, err
	}
	return supervised(controller), nil
}

func environment(pod string, spec *corev1.Container) []string {
	fields := map[string]string{"metadata.name": pod, "metadata.namespace": Namespace}
	env := []string{"HOSTNAME=" + pod}
	for _, variable := range spec.Env {
		if from := variable.ValueFrom; from != nil && from.FieldRef != nil {
			variable.Value = fields[from.FieldRef.FieldPath]
		}
		env = append(env, variable.Name+"="+variable.Value)
	}
	return env
}

// startOperatorProcess runs the real binary, with its own account's rights. It
// sees the list of images as it is now, where a kubelet would in time refresh it.
func (p *Platform) startOperatorProcess(ctx context.Context, pod string, spec *corev1.Container) (*container, error) {
	w, list, token := p.world, &corev1.ConfigMap{}, &authenticationv1.TokenRequest{}
	token.Spec.ExpirationSeconds = new(int64((365 * 24 * time.Hour).Seconds()))
	mounted, err := w.newFile("images-*.json")
	if err != nil {
		return nil, err
	}
	err = errors.Join(
		w.Client.Get(ctx, w.Key(imageListName), list),
		w.Client.SubResource("token").Create(ctx, &corev1.ServiceAccount{ObjectMeta: w.meta(operatorName)}, token),
		// The operator never gives its lease up, which on a cluster costs its successor over two minutes.
		client.IgnoreNotFound(w.Client.Delete(ctx, &coordinationv1.Lease{ObjectMeta: w.meta(operatorName)})),
	)
	kubeconfig, kubeconfigErr := w.writeKubeconfig(nil, token.Status.Token)
	if err := errors.Join(err, kubeconfigErr, os.WriteFile(mounted, []byte(list.Data[imageListKey]), 0o600)); err != nil {
		return nil, err
	}
	operator := &Controller{
		LogPath: p.OperatorLogPath, world: w, path: p.operatorPath,
		args: append(slices.Clone(spec.Args), "--images-json="+mounted, "--kubeconfig="+kubeconfig),
		env:  append(environment(pod, spec), "METRICS_PORT=0"),
	}
	if err := operator.Start(); err != nil {
		return nil, err
	}
	return supervised(operator), nil
}

func (p *Platform) startStockProvider(ctx context.Context, pod string) (*container, error) {
	config := rest.AnonymousClientConfig(p.world.cluster.Config)
	config.BearerToken = p.world.token
	duration, holder := p.options.Lease, resourcelock.ResourceLockConfig{Identity: pod + "_" + string(uuid.NewUUID())}
	lock, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, Namespace, providerLease, holder, config, duration)
	if err != nil {
		return nil, err
	}
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, LeaseDuration: duration, RenewDeadline: duration * 11 / 12, RetryPeriod: duration / 6,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {}, OnStoppedLeading: func() {}},
	})
	if err != nil {
		return nil, err
	}
	stop := background(ctx, func(ctx context.Context) error {
		wait.UntilWithContext(ctx, elector.Run, time.Second)
		return nil
	})
	return unchanging(runningStatus(true), func() { _ = stop() }), nil
}

func (p *Platform) isLed(ctx context.Context) error {
	return p.world.Client.Get(ctx, p.world.Key(providerLease), &coordinationv1.Lease{})
}

func runningStatus(ready bool) corev1.ContainerStatus {
	return corev1.ContainerStatus{Ready: ready, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}
}

func unchanging(status corev1.ContainerStatus, stop func()) *container {
	return &container{probe: func(context.Context) corev1.ContainerStatus { return status }, stop: stop}
}

func supervised(process *Controller) *container {
	started := time.Now()
	probe := func(ctx context.Context) corev1.ContainerStatus {
		if process.Running() {
			return runningStatus(process.HealthURL == "" || answers(ctx, process.HealthURL+"/healthz"))
		}
		ended := &corev1.ContainerStateTerminated{ExitCode: 1, Message: process.LogTail(5)}
		if time.Since(started) > restartDelay {
			started = time.Now()
			if err := process.Start(); err != nil {
				ended.Message = err.Error()
			}
		}
		return corev1.ContainerStatus{
			State:                corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
			LastTerminationState: corev1.ContainerState{Terminated: ended},
		}
	}
	// A kubelet does not mind how a deleted pod's process ends.
	return &container{probe: probe, stop: func() { _ = process.Stop() }}
}

func answers(ctx context.Context, url string) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
