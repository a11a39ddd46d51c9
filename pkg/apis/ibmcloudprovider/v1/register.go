package v1

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/scheme"
)

var (
	// SchemeGroupVersion is the apiVersion of a provider spec.
	SchemeGroupVersion = schema.GroupVersion{Group: "ibmcloudproviderconfig.openshift.io", Version: "v1beta1"}

	// SchemeBuilder adds this package's types to a scheme.
	SchemeBuilder = (&scheme.Builder{GroupVersion: SchemeGroupVersion}).
			Register(&IBMCloudMachineProviderSpec{}, &IBMCloudMachineProviderStatus{})
)
