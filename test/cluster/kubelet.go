package cluster

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	certificatesv1 "k8s.io/api/certificates/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/openshift/machine-api-provider-ibmcloud/test/simulator"
)

// Step is one of the things that a running server does to become a Node.
type Step int

// The steps, in order.
const (
	// RequestCSR follows once Ignition has reached the Machine Config Server.
	RequestCSR Step = iota
	// ApproveCSR is the approver's step. A person can take it too, held or not.
	ApproveCSR
	// Join registers the Node.
	Join
	// Initialise is the cloud controller's step, for a Node that it could not
	// look up when it joined.
	Initialise
	finished
)

type hold struct {
	step Step
	name string
}

// Hold keeps servers of a name from taking a step. An empty name holds all.
func (w *World) Hold(step Step, name string) (release func()) {
	h := &hold{step, name}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.holds = append(w.holds, h)
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.holds = slices.DeleteFunc(w.holds, func(other *hold) bool { return other == h })
	}
}

func (w *World) held(step Step, name string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.holds, func(h *hold) bool { return h.step == step && (h.name == "" || h.name == name) })
}

// kubelet is one server's way to a Node. It makes one attempt: a Node that is
// deleted does not come back, and one whose server is gone stays Ready.
type kubelet struct {
	// hostname is the name that the server first had.
	hostname string
	next     Step
	csr      string
}

// runKubelets starts a kubelet on every server that has user data and whose guest
// gets that far. A round reads only the simulator and the cache, and
// calls the API server only to take a step.
func (w *World) runKubelets(ctx context.Context) error {
	var kubelets map[string]*kubelet
	pools := []string{"master", "worker"}
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pollInterval):
		}
		if names, err := w.cluster.configPools(ctx); err == nil && !slices.Equal(names, pools) {
			pools = names
			w.Cloud.SetConfigPools(w.Installed, pools...)
		}
		var round errgroup.Group
		round.SetLimit(8)
		existing := make(map[string]*kubelet, len(kubelets))
		for _, server := range w.Cloud.Servers() {
			if server.UserData == "" || w.isNeighbours(server) {
				continue
			}
			k := kubelets[server.ID]
			if k == nil {
				k = &kubelet{hostname: server.Name}
			}
			existing[server.ID] = k
			if k.next != finished && w.Obstacle(server) == "" {
				round.Go(func() error { return w.advance(ctx, k, server) })
			}
		}
		_ = round.Wait() // a failed step is tried again, as the real ones are
		kubelets = existing
	}
}

// Obstacle returns what keeps a server's kubelet from starting, if anything does.
func (w *World) Obstacle(server simulator.Server) simulator.Obstacle {
	obstacle := w.Cloud.Guest(server.ID).Obstacle
	outsider := !slices.Contains(server.Interfaces[0].SecurityGroupIDs, w.Installed.SecurityGroups["cluster-wide"].ID)
	if obstacle == simulator.SecurityGroupBlocks && outsider && !w.options.StrictGroups {
		return ""
	}
	return obstacle
}

// advance takes steps until one has to wait.
func (w *World) advance(ctx context.Context, k *kubelet, server simulator.Server) error {
	for ; k.next != finished; k.next++ {
		if done, err := w.take(ctx, k, server); !done || err != nil {
			return err
		}
	}
	return nil
}

func (w *World) take(ctx context.Context, k *kubelet, server simulator.Server) (done bool, err error) {
	held := w.held(k.next, k.hostname)
	switch {
	case k.next == ApproveCSR:
		var csr certificatesv1.CertificateSigningRequest
		if err := w.cluster.Cache.Get(ctx, client.ObjectKey{Name: k.csr}, &csr); err != nil {
			return false, err
		}
		if approved := hasCondition(&csr, certificatesv1.CertificateApproved); approved || held || hasCondition(&csr, certificatesv1.CertificateDenied) {
			return approved, nil
		}
		return w.review(ctx, &csr, k.hostname)
	case held:
		return false, nil
	case k.next == RequestCSR:
		csr, err := w.RequestCertificate(ctx, k.hostname)
		if err == nil {
			k.csr = csr.Name
		}
		return true, err
	case k.next == Join:
		return true, client.IgnoreAlreadyExists(w.Client.Create(ctx, w.newNode(k.hostname, server)))
	default:
		return w.initialiseFromLabels(ctx, k.hostname, server.AccountID)
	}
}

// isNeighbours reports whether a server is in the VPC of another world, which
// shares this one's cloud.
func (w *World) isNeighbours(server simulator.Server) bool {
	owner, ok := w.cluster.vpcOwners.Load(server.VPCID)
	return ok && owner != w.ClusterID
}
