package plugin

import (
	"context"
	"slices"
	"strings"
	"testing"

	configv1 "github.com/openshift/api/config/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/openshift/machine-api-provider-ibmcloud/test/cluster"
)

// instruction returns the one passage of a section of install.md that matches a pattern.
func (w *world) instruction(heading, pattern string) string {
	w.t.Helper()
	_, section, _ := strings.Cut(page(w.t, "install.md"), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	found := matches(pattern, section)
	if len(found) != 1 {
		w.t.Fatalf("%q has %d passages like %s", heading, len(found), pattern)
	}
	return strings.ReplaceAll(found[0], "-n "+cluster.Namespace, "-n "+w.Namespace)
}

func TestTheManualWaitsForTheProvidersImageBeforeItChecksARollout(t *testing.T) {
	w := newIdleWorld(t, cluster.WorldOptions{})
	const current, another = "example.com/provider@sha256:0a", "example.com/operator:v1"
	labels := map[string]string{"k8s-app": "controller"}
	w.Create(&appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: "machine-api-controllers"},
		Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "machineset-controller", Image: another}, {Name: "machine-controller", Image: current}}},
		}},
	})
	for _, heading := range []string{"Put it on a cluster", "Take it off again"} {
		lookOnce := w.instruction(heading, `(oc .* wait .*\\\n.*)\n.* rollout status`) + " --timeout=0"
		w.shell("IMAGE=" + another + "; " + lookOnce).exits(1)
		w.shell("IMAGE=" + current + "; " + lookOnce).exits(0)
	}
}

func TestTheManualsRollbackLeavesOtherOverrides(t *testing.T) {
	w := newIdleWorld(t, cluster.WorldOptions{})
	crd := inModule(t, "github.com/openshift/api", "config/v1/zz_generated.crd-manifests/0000_00_cluster-version-operator_01_clusterversions-Default.crd.yaml")
	_, err := envtest.InstallCRDs(shared.Cluster(t).Config, envtest.CRDInstallOptions{Paths: []string{crd}, MaxTime: cluster.Patience})
	w.Must(err)
	version := &configv1.ClusterVersion{ObjectMeta: metav1.ObjectMeta{Name: "version"}}
	w.Create(version)
	t.Cleanup(func() { w.Must(w.Client.Delete(context.Background(), version)) })

	const block = "```sh\n([^`]*oc patch clusterversion[^`]*)```"
	w.shell(w.instruction("Put it on a cluster", block)).exits(0)
	others := []configv1.ComponentOverride{{Kind: "Deployment", Name: "before"}, {Kind: "Deployment", Name: "after"}}
	w.Update(version, func() { version.Spec.Overrides = slices.Concat(others[:1], version.Spec.Overrides, others[1:]) })

	// The second run finds nothing to remove.
	for _, code := range []int{0, 1} {
		w.shell(w.instruction("Take it off again", block)).exits(code)
		version = &configv1.ClusterVersion{}
		w.Must(w.Client.Get(t.Context(), client.ObjectKey{Name: "version"}, version))
		if !slices.Equal(version.Spec.Overrides, others) {
			t.Fatalf("the overrides are %v, not %v", version.Spec.Overrides, others)
		}
	}
}
