package apis

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestTheSchemeKnowsTheKindsThatClustersStore(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	for _, kind := range []string{"IBMCloudMachineProviderSpec", "IBMCloudMachineProviderStatus"} {
		if !scheme.Recognizes(schema.FromAPIVersionAndKind("ibmcloudproviderconfig.openshift.io/v1beta1", kind)) {
			t.Errorf("%s is not registered", kind)
		}
	}
}
