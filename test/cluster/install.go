package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/openshift/machine-api-provider-ibmcloud/test/simulator"
)

const (
	// Namespace is where OpenShift keeps its Machines.
	Namespace = "openshift-machine-api"
	// InfrastructureName is the cluster id in the stored Infrastructure object,
	// and that of a primary world. Every other world is shown its own instead.
	InfrastructureName = "demo-7xq2m"

	// controllersName names the operator's service account for a provider, and its roles.
	controllersName = "machine-api-controllers"
	csrRoleName     = "machine-api-provider-ibmcloud-csr-reader"
)

// install creates what all worlds share.
func (c *Cluster) install(ctx context.Context) error {
	machine := filepath.Join(c.sources.api, "machine/v1beta1/zz_generated.crd-manifests/0000_10_machine-api_01_")
	config := filepath.Join(c.sources.api, "config/v1/zz_generated.crd-manifests/0000_10_config-operator_01_")
	_, err := envtest.InstallCRDs(c.Config, envtest.CRDInstallOptions{
		Paths: []string{
			machine + "machines-Default.crd.yaml",
			machine + "machinesets-Default.crd.yaml",
			machine + "machinehealthchecks.crd.yaml",
			filepath.Join(c.sources.api, "machineconfiguration/v1/zz_generated.crd-manifests/0000_80_machine-config_01_machineconfigpools-Default.crd.yaml"),
			config + "infrastructures-Default.crd.yaml",
		},
		ErrorIfPathMissing: true,
		MaxTime:            Patience,
	})
	if err != nil {
		return err
	}
	stockRole, err := readManifest(c.operatorManifest("09_rbac"), "ClusterRole", "", controllersName)
	if err != nil {
		return err
	}
	csrRole, err := readManifest(filepath.Join(c.sources.root, "config/rbac/csr-reader.yaml"), "ClusterRole", "", csrRoleName)
	if err != nil {
		return err
	}
	bootstrapper := rbacv1.Subject{Kind: rbacv1.UserKind, Name: nodeBootstrapper}
	if err := c.create(ctx, stockRole, csrRole, configPool("master"), configPool("worker"), clusterRoleBinding("system:node-bootstrapper", bootstrapper)); err != nil {
		return err
	}
	return c.createInfrastructure(ctx)
}

func (c *Cluster) createInfrastructure(ctx context.Context) error {
	infra := &configv1.Infrastructure{
		ObjectMeta: metav1.ObjectMeta{Name: "cluster"},
		Spec:       configv1.InfrastructureSpec{PlatformSpec: configv1.PlatformSpec{Type: configv1.IBMCloudPlatformType}},
	}
	if err := c.create(ctx, infra); err != nil {
		return err
	}
	infra.Status = configv1.InfrastructureStatus{
		InfrastructureName:     InfrastructureName,
		APIServerInternalURL:   simulator.Cluster{ID: InfrastructureName}.APIServerInternalURI(),
		ControlPlaneTopology:   configv1.HighlyAvailableTopologyMode,
		InfrastructureTopology: configv1.HighlyAvailableTopologyMode,
		PlatformStatus: &configv1.PlatformStatus{
			Type: configv1.IBMCloudPlatformType,
			IBMCloud: &configv1.IBMCloudPlatformStatus{
				Location:          Region,
				ResourceGroupName: InfrastructureName,
				ProviderType:      configv1.IBMCloudProviderTypeVPC,
				ServiceEndpoints: []configv1.IBMCloudServiceEndpoint{
					{Name: configv1.IBMCloudServiceIAM, URL: c.CloudURL()},
					{Name: configv1.IBMCloudServiceVPC, URL: c.CloudURL() + "/v1"},
					{Name: configv1.IBMCloudServiceResourceManager, URL: c.CloudURL()},
					{Name: configv1.IBMCloudServiceGlobalTagging, URL: c.CloudURL()},
				},
			},
		},
	}
	return c.Client.Status().Update(ctx, infra)
}

// install gives a world's namespace what the operator gives its own, and
// fetches the token that a pod there would have.
func (w *World) install(ctx context.Context, csrRole bool) error {
	role, err := readManifest(w.cluster.operatorManifest("09_rbac"), "Role", Namespace, controllersName)
	if err != nil {
		return err
	}
	role.SetNamespace(w.Namespace)
	healthCheck, err := readManifest(w.cluster.operatorManifest("13_machinehealthcheck"),
		"MachineHealthCheck", Namespace, "machine-api-termination-handler")
	if err != nil {
		return err
	}
	healthCheck.SetNamespace(w.Namespace)

	account := &corev1.ServiceAccount{ObjectMeta: w.meta(controllersName)}
	subject := rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: w.Namespace, Name: controllersName}
	objects := []client.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.Namespace}},
		account, role, healthCheck,
		&rbacv1.RoleBinding{
			ObjectMeta: w.meta(controllersName),
			RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: controllersName},
			Subjects:   []rbacv1.Subject{subject},
		},
		clusterRoleBinding(controllersName, subject),
		w.secret(CredentialsSecret, "ibmcloud_api_key", w.APIKey),
		w.secret(WorkerUserDataSecret, "userData", w.UserData("worker")),
		w.secret(MasterUserDataSecret, "userData", w.UserData("master")),
		w.managedUserData("worker"), w.managedUserData("master"),
	}
	if csrRole {
		objects = append(objects, clusterRoleBinding(csrRoleName, subject))
	}
	if err := w.cluster.create(ctx, objects...); err != nil {
		return err
	}

	const lifetime = 365 * 24 * time.Hour
	request := &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: ptr.To(int64(lifetime.Seconds()))},
	}
	if err := w.Client.SubResource("token").Create(ctx, account, request); err != nil {
		return err
	}
	w.token = request.Status.Token
	return nil
}

func (w *World) newFile(pattern string) (string, error) {
	file, err := os.CreateTemp(w.cluster.Dir, pattern)
	if err != nil {
		return "", err
	}
	return file.Name(), file.Close()
}

func clusterRoleBinding(role string, subject rbacv1.Subject) *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{GenerateName: role + "-"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
		Subjects:   []rbacv1.Subject{subject},
	}
}

func (c *Cluster) create(ctx context.Context, objects ...client.Object) error {
	for _, object := range objects {
		if err := c.Client.Create(ctx, object); err != nil {
			return fmt.Errorf("creating %T %q: %w", object, object.GetName(), err)
		}
	}
	return nil
}

func (c *Cluster) operatorManifest(name string) string {
	return filepath.Join(c.sources.operator, "install", "0000_30_machine-api-operator_"+name+".yaml")
}

// readManifest picks one object from a file of many.
func readManifest(path, kind, namespace, name string) (*unstructured.Unstructured, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	for decoder := yaml.NewYAMLToJSONDecoder(file); ; {
		object := &unstructured.Unstructured{}
		switch err := decoder.Decode(&object.Object); {
		case errors.Is(err, io.EOF):
			return nil, fmt.Errorf("%s has no %s %q", path, kind, name)
		case err != nil:
			return nil, fmt.Errorf("reading %s: %w", path, err)
		case object.GetKind() == kind && object.GetNamespace() == namespace && object.GetName() == name:
			return object, nil
		}
	}
}
