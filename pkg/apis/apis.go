// Package apis registers the provider's API types with a scheme.
package apis

import (
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
)

// AddToScheme adds the provider spec and the provider status to a scheme.
func AddToScheme(s *runtime.Scheme) error {
	return v1.SchemeBuilder.AddToScheme(s)
}
