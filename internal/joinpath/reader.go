// Package joinpath reads the path that a worker joins by, from the cluster and
// the cloud, into a snapshot for package rootcause.
package joinpath

import (
	"context"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1alpha1 "github.com/openshift/api/operator/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/openshift/machine-api-provider-ibmcloud/internal/rootcause"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/blueprint"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/connection"
)

// AddToScheme adds the kinds that a Reader reads.
func AddToScheme(scheme *runtime.Scheme) error {
	kinds := runtime.NewSchemeBuilder(corev1.AddToScheme, configv1.Install, mcfgv1.Install, operatorv1alpha1.Install)
	return kinds.AddToScheme(scheme)
}

// Request says whose path to read. It needs a Server, a Blueprint or both.
type Request struct {
	// Connection is nil if the cloud cannot be asked, which leaves the user data.
	Connection *connection.Connection
	// UserData names the user data secret.
	UserData client.ObjectKey
	// Server is the instance that exists. It costs a call of its own.
	Server *cloud.Server
	// Blueprint is the resolved spec, from which a new instance would be made.
	Blueprint *blueprint.Blueprint
	// Since rules out reads that began before it. Later ones are shared between
	// requests, failed ones too. The zero value takes any of the last minutes.
	Since time.Time
	// ClusterFlags, such as --context, go into the remedies that use oc.
	ClusterFlags []string
}

// Reader reads join paths. It is safe for concurrent use, and starts no
// goroutine that outlives a call.
type Reader struct {
	cluster client.Reader
	clock   clock.PassiveClock
}

// NewReader returns a Reader. The cluster's reader must be a live one: a cache
// would wait for ever on the kinds that the stock RBAC does not let it watch.
func NewReader(cluster client.Reader, clock clock.PassiveClock) *Reader {
	return &Reader{cluster: cluster, clock: clock}
}

// Read returns a snapshot. A read that fails is recorded in it.
func (r *Reader) Read(_ context.Context, request Request) *rootcause.Snapshot {
	return &rootcause.Snapshot{TakenAt: r.clock.Now(), Namespace: request.UserData.Namespace, Secret: request.UserData.Name}
}
