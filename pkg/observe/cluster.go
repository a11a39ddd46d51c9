package observe

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"slices"
	"strings"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/openshift/machine-api-provider-ibmcloud/pkg/lifecycle"
)

const (
	// pageSize bounds the memory that a live list takes. Nodes are large.
	pageSize = 100
	// defaultStartupTimeout is a health check's when it names none.
	defaultStartupTimeout = 10 * time.Minute
	pausedAnnotation      = "cluster.x-k8s.io/paused"
)

// eachPage reads a live list one page at a time.
func eachPage[T any, List interface {
	*T
	client.ObjectList
}](ctx context.Context, reader client.Reader, visit func(List), options ...client.ListOption) error {
	for next := ""; ; {
		page := List(new(T))
		if err := reader.List(ctx, page, append(options, client.Limit(pageSize), client.Continue(next))...); err != nil {
			return err
		}
		visit(page)
		if next = page.GetContinue(); next == "" {
			return nil
		}
	}
}

func (o *Observer) rivals(ctx context.Context, machine *machinev1.Machine) ([]lifecycle.Claim, error) {
	var claims []lifecycle.Claim
	err := eachPage(ctx, o.Live, func(page *machinev1.MachineList) {
		for i := range page.Items {
			if other := &page.Items[i]; other.Name != machine.Name {
				claims = append(claims, lifecycle.ClaimOf(other))
			}
		}
	}, client.InNamespace(machine.Namespace))
	if err != nil {
		return nil, unreadable("the other Machines", err)
	}
	return claims, nil
}

func (o *Observer) namedNode(ctx context.Context, name string) ([]lifecycle.Node, error) {
	var node corev1.Node
	switch err := o.Live.Get(ctx, client.ObjectKey{Name: name}, &node); {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, unreadable("the Nodes", err)
	}
	return []lifecycle.Node{summarise(&node)}, nil
}

func (o *Observer) nodes(ctx context.Context) ([]lifecycle.Node, error) {
	var nodes []lifecycle.Node
	err := eachPage(ctx, o.Live, func(page *corev1.NodeList) {
		for i := range page.Items {
			nodes = append(nodes, summarise(&page.Items[i]))
		}
	})
	if err != nil {
		return nil, unreadable("the Nodes", err)
	}
	return nodes, nil
}

func summarise(node *corev1.Node) lifecycle.Node {
	summary := lifecycle.Node{Name: node.Name, UID: node.UID, ProviderID: node.Spec.ProviderID, Terminating: node.DeletionTimestamp != nil}
	for _, address := range node.Status.Addresses {
		summary.Addresses = append(summary.Addresses, address.Address)
	}
	return summary
}

// newestCSRs returns the newest kubelet CSR for each Node name.
func (o *Observer) newestCSRs(ctx context.Context) (map[string]*lifecycle.CSR, error) {
	newest := map[string]*lifecycle.CSR{}
	err := eachPage(ctx, o.Live, func(page *certificatesv1.CertificateSigningRequestList) {
		for i := range page.Items {
			csr := &page.Items[i]
			if name := kubeletName(csr); newest[name] == nil || csr.CreationTimestamp.After(newest[name].CreatedAt) {
				newest[name] = &lifecycle.CSR{Name: csr.Name, CreatedAt: csr.CreationTimestamp.Time, Approved: isApproved(csr)}
			}
		}
	}, client.MatchingFields{"spec.signerName": certificatesv1.KubeAPIServerClientKubeletSignerName})
	if apierrors.IsForbidden(err) {
		o.csrNotice.Do(func() {
			klog.FromContext(ctx).Info("Not allowed to list CSRs, so an instance that only awaits approval can be taken for stuck; the optional role in config/rbac allows it")
		})
	}
	if err != nil {
		return nil, unreadable("the CSRs", err)
	}
	return newest, nil
}

// kubeletName returns the Node name in a CSR. It is only in the subject: all
// new kubelets share one bootstrap user.
func kubeletName(csr *certificatesv1.CertificateSigningRequest) string {
	block, _ := pem.Decode(csr.Spec.Request)
	if block == nil {
		return ""
	}
	request, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return ""
	}
	name, isNode := strings.CutPrefix(request.Subject.CommonName, "system:node:")
	if !isNode {
		return ""
	}
	return strings.ToLower(strings.TrimSuffix(name, "."))
}

func isApproved(csr *certificatesv1.CertificateSigningRequest) bool {
	return slices.ContainsFunc(csr.Status.Conditions, func(c certificatesv1.CertificateSigningRequestCondition) bool {
		return c.Type == certificatesv1.CertificateApproved
	})
}

// healthChecks returns, by name, those that would delete the Machine for lack of a Node.
func (o *Observer) healthChecks(ctx context.Context, machine *machinev1.Machine) ([]lifecycle.HealthCheck, error) {
	if metav1.GetControllerOf(machine) == nil {
		return nil, nil // A health check deletes only what a controller would make again.
	}
	var list machinev1.MachineHealthCheckList
	if err := o.Cached.List(ctx, &list, client.InNamespace(machine.Namespace)); err != nil {
		return nil, unreadable("the MachineHealthChecks", err)
	}
	var checks []lifecycle.HealthCheck
	for i := range list.Items {
		check := &list.Items[i]
		timeout := defaultStartupTimeout
		if check.Spec.NodeStartupTimeout != nil {
			timeout = check.Spec.NodeStartupTimeout.Duration
		}
		_, paused := check.Annotations[pausedAnnotation]
		selector, err := metav1.LabelSelectorAsSelector(&check.Spec.Selector)
		if timeout > 0 && !paused && err == nil && selector.Matches(labels.Set(machine.Labels)) {
			checks = append(checks, lifecycle.HealthCheck{Name: check.Name, StartupTimeout: timeout})
		}
	}
	slices.SortFunc(checks, func(a, b lifecycle.HealthCheck) int { return strings.Compare(a.Name, b.Name) })
	return checks, nil
}
