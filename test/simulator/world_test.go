package simulator_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/IBM/go-sdk-core/v5/core"
	"github.com/IBM/vpc-go-sdk/vpcv1"
	. "github.com/onsi/gomega"

	"github.com/openshift/machine-api-provider-ibmcloud/test/simulator"
)

const baseURL = "http://cloud.invalid"

// world is a cloud with one cluster in it, and the real SDK to talk to it.
type world struct {
	*simulator.Cloud
	*WithT
	t       *testing.T
	cluster simulator.Cluster
	client  *http.Client
	iam     *core.IamAuthenticator
	vpc     *vpcv1.VpcV1
}

// simulate runs a test in a bubble, where sleeping only moves the clock.
func simulate(t *testing.T, settings simulator.Settings, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		cloud := simulator.New(simulator.Options{Settings: settings})
		w := &world{Cloud: cloud, WithT: NewWithT(t), t: t, cluster: cloud.AddCluster("demo")}
		w.client = &http.Client{Transport: cloud.Transport()}
		test(w.as(w.cluster.APIKey))
	})
}

// as is the same world, seen with another key.
func (w world) as(apiKey string) *world {
	w.iam = &core.IamAuthenticator{ApiKey: apiKey, URL: baseURL, Client: w.client}
	w.vpc = must(vpcv1.NewVpcV1(&vpcv1.VpcV1Options{URL: baseURL + "/v1", Authenticator: w.iam}))
	w.vpc.Service.SetHTTPClient(w.client)
	return &w
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func got[T any](value T, _ *core.DetailedResponse, err error) T { return must(value, err) }

// outcome is what a call came to, in short: the status, and a refusal's code and field.
type outcome struct {
	Status      int
	Code, Field string
}

func outcomeOf[T any](_ T, response *core.DetailedResponse, err error) outcome {
	return verdict(response, err)
}

func verdict(response *core.DetailedResponse, err error) outcome {
	if response == nil {
		panic(err)
	}
	var envelope struct {
		ErrorCode string
		Errors    []struct {
			Code   string
			Target struct{ Name string }
		}
	}
	result := outcome{Status: response.StatusCode}
	if err != nil && json.Unmarshal(must(json.Marshal(response.Result)), &envelope) == nil {
		result.Code = envelope.ErrorCode
		for _, e := range envelope.Errors {
			result.Code, result.Field = e.Code, e.Target.Name
		}
	}
	return result
}

func (w *world) subnet(zone int) *vpcv1.SubnetIdentity {
	return &vpcv1.SubnetIdentity{ID: new(w.cluster.ComputeSubnets[w.cluster.Zones[zone]].ID)}
}

type prototype = vpcv1.InstancePrototype

func (w *world) request(name string, edits ...func(*prototype)) *vpcv1.CreateInstanceOptions {
	p := &prototype{
		Name:                    &name,
		Profile:                 &vpcv1.InstanceProfileIdentity{Name: new("bx2-4x16")},
		Zone:                    &vpcv1.ZoneIdentity{Name: new(w.cluster.Zones[0])},
		Image:                   &vpcv1.ImageIdentity{ID: new(w.cluster.Image.ID)},
		ResourceGroup:           &vpcv1.ResourceGroupIdentity{ID: new(w.cluster.ResourceGroup.ID)},
		PrimaryNetworkInterface: &vpcv1.NetworkInterfacePrototype{Subnet: w.subnet(0)},
	}
	for _, edit := range edits {
		edit(p)
	}
	return &vpcv1.CreateInstanceOptions{InstancePrototype: p}
}

func profile(name string) func(*prototype) {
	return func(p *prototype) { p.Profile = &vpcv1.InstanceProfileIdentity{Name: &name} }
}

func spot(p *prototype) {
	profile("bxf-4x16")(p)
	p.Availability = &vpcv1.InstanceAvailabilityPrototype{Class: new("spot")}
}

func (w *world) create(name string, edits ...func(*prototype)) string {
	return *got(w.vpc.CreateInstance(w.request(name, edits...))).ID
}

func (w *world) tryCreate(name string, edits ...func(*prototype)) outcome {
	return outcomeOf(w.vpc.CreateInstance(w.request(name, edits...)))
}

func (w *world) get(id string) *vpcv1.Instance {
	return got(w.vpc.GetInstance(&vpcv1.GetInstanceOptions{ID: &id}))
}

func (w *world) status(id string) string { return *w.get(id).Status }

func (w *world) tryGet(id string) outcome {
	return outcomeOf(w.vpc.GetInstance(&vpcv1.GetInstanceOptions{ID: &id}))
}

func (w *world) delete(id string) outcome {
	return verdict(w.vpc.DeleteInstance(&vpcv1.DeleteInstanceOptions{ID: &id}))
}

func (w *world) tryList() outcome {
	return outcomeOf(w.vpc.ListInstances(&vpcv1.ListInstancesOptions{}))
}

func (w *world) listed(options vpcv1.ListInstancesOptions) (names []string) {
	for _, instance := range must(must(w.vpc.NewInstancesPager(&options)).GetAll()) {
		names = append(names, *instance.Name)
	}
	return names
}

const versioned = "?version=2026-08-04&generation=2"

// raw sends what the SDK would not.
func (w *world) raw(method, target, body string) (status int, header http.Header, reply string) {
	request := must(http.NewRequest(method, baseURL+target, strings.NewReader(body)))
	w.Expect(w.iam.Authenticate(request)).To(Succeed())
	response, err := w.client.Do(request)
	w.Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	return response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))
}
