package cluster

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"strings"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	nodeBootstrapper = "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper"

	// byNodeName indexes Machines by the Node names that they allow.
	byNodeName = "internalDNS"
)

// RequestCertificate files the client CSR of a kubelet that has just booted. As
// on a real cluster, the Node's name is only in the request's subject. Servers
// do this by themselves; a CSR made by a test is never approved.
func (w *World) RequestCertificate(ctx context.Context, nodeName string) (*certificatesv1.CertificateSigningRequest, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	subject := pkix.Name{CommonName: "system:node:" + nodeName, Organization: []string{"system:nodes"}}
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: subject}, key)
	if err != nil {
		return nil, err
	}
	csr := &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "csr-", Labels: w.ownLabels()},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request:    pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: request}),
			SignerName: certificatesv1.KubeAPIServerClientKubeletSignerName,
			Usages:     []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
		},
	}
	return csr, w.cluster.bootstrapper.Create(ctx, csr)
}

// CleanCSRs deletes the world's CSRs, as Kubernetes does after an hour or a day.
// A kubelet that was waiting for one files no other.
func (w *World) CleanCSRs(ctx context.Context) error {
	return w.Client.DeleteAllOf(ctx, &certificatesv1.CertificateSigningRequest{}, client.MatchingLabels(w.ownLabels()))
}

// review approves a CSR if OpenShift's machine approver would, and reports whether it did.
func (w *World) review(ctx context.Context, csr *certificatesv1.CertificateSigningRequest, nodeName string) (bool, error) {
	var machines machinev1.MachineList
	err := w.cluster.Cache.List(ctx, &machines, client.InNamespace(w.Namespace), client.MatchingFields{byNodeName: canonical(nodeName)})
	if err != nil || len(machines.Items) == 0 || !allowsCSR(&machines.Items[0], csr.CreationTimestamp.Time) {
		return false, err
	}
	if err := w.cluster.Cache.Get(ctx, client.ObjectKey{Name: nodeName}, &corev1.Node{}); client.IgnoreNotFound(err) != nil || err == nil {
		return false, err
	}
	csr.Status.Conditions = append(csr.Status.Conditions, certificatesv1.CertificateSigningRequestCondition{
		Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "NodeCSRApprove",
	})
	err = w.Client.SubResource("approval").Update(ctx, csr)
	return err == nil, err
}

// allowsCSR reports whether a Machine that bears a Node's name lets it join.
func allowsCSR(machine *machinev1.Machine, requested time.Time) bool {
	age := requested.Sub(machine.CreationTimestamp.Time)
	return machine.Status.NodeRef == nil && age >= -10*time.Second && age <= 2*time.Hour
}

func nodeNames(object client.Object) (names []string) {
	for _, address := range object.(*machinev1.Machine).Status.Addresses {
		if address.Type == corev1.NodeInternalDNS {
			names = append(names, canonical(address.Address))
		}
	}
	return names
}

func canonical(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }

func hasCondition(csr *certificatesv1.CertificateSigningRequest, t certificatesv1.RequestConditionType) bool {
	for _, condition := range csr.Status.Conditions {
		if condition.Type == t {
			return true
		}
	}
	return false
}
