package controller

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	configv1 "github.com/openshift/api/config/v1"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/inventory"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/orphans"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/tags"
)

// sharedVPC holds one unclaimed server of the cluster "ours" and two of "theirs".
type sharedVPC struct{ inventory.Cloud }

func (sharedVPC) Rate() float64 { return 10 }

func (sharedVPC) Servers(context.Context, cloud.Location) ([]cloud.Server, int, error) {
	return []cloud.Server{{ID: "1", Name: "a", CRN: "ours:1"}, {ID: "2", Name: "b", CRN: "theirs:2"}, {ID: "3", Name: "c", CRN: "theirs:3"}}, 1, nil
}

func (sharedVPC) Tags(_ context.Context, crn string) ([]string, error) {
	owner, _, _ := strings.Cut(crn, ":")
	return []string{tags.OwnedTag(owner)}, nil
}

func TestOnlyThisClustersOrphansAreCounted(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := errors.Join(machinev1.Install(scheme), configv1.Install(scheme)); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		infrastructureName string
		labels             []string
		count              int
		fails              bool
	}{
		"a Machine copied from another cluster": {"ours", []string{"theirs", "ours"}, 1, false},
		"no name, and labels that agree":        {"", []string{"", "ours", "ours"}, 1, false},
		"no name, and labels that differ":       {"", []string{"theirs", "ours"}, 0, true},
	} {
		t.Run(name, func(t *testing.T) {
			builder := fake.NewClientBuilder().WithScheme(scheme).WithObjects(&configv1.Infrastructure{
				ObjectMeta: metav1.ObjectMeta{Name: "cluster"},
				Status:     configv1.InfrastructureStatus{InfrastructureName: c.infrastructureName},
			})
			for i, label := range c.labels {
				builder.WithObjects(&machinev1.Machine{ObjectMeta: metav1.ObjectMeta{
					Name: fmt.Sprint("worker-", i), Labels: map[string]string{machinev1.MachineClusterIDLabel: label},
				}})
			}
			p := &Provider{cached: builder.Build(), inventory: inventory.NewRegistry(t.Context(), clock.RealClock{}, func(types.NamespacedName) {})}
			p.inventory.Watch(types.NamespacedName{Name: "worker-0"}, "", sharedVPC{}, cloud.Location{})

			count, err := p.searchOrphans(t.Context(), orphans.NewFinder(clock.RealClock{}, orphans.Options{}))
			if count != c.count || (err != nil) != c.fails {
				t.Errorf("counted %d with the error %v, want %d", count, err, c.count)
			}
		})
	}
}
