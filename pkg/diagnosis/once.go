package diagnosis

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/openshift/machine-api-provider-ibmcloud/internal/kube"
)

// ReadOnce returns a reader that answers a repeated read as it did the first.
// The answers share their memory, and must not be edited.
func ReadOnce(reader client.Reader) client.Reader { return kube.ReadOnce(reader) }
