package simulator_test

import (
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/IBM/go-sdk-core/v5/core"
	"github.com/IBM/platform-services-go-sdk/resourcemanagerv2"
	"github.com/IBM/vpc-go-sdk/vpcv1"
	. "github.com/onsi/gomega"

	"github.com/openshift/machine-api-provider-ibmcloud/test/simulator"
)

// absentFields finds what the SDK's models require and a reply lacks.
func absentFields(path string, v reflect.Value) (absent []string) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return absentFields(path, v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			absent = append(absent, absentFields(path, v.Index(i))...)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.Tag.Get("validate") == "required" && value.IsNil() {
				absent = append(absent, path+"."+field.Name)
			} else if field.Tag.Get("json") != "" {
				absent = append(absent, absentFields(path+"."+field.Name, value)...)
			}
		}
	default:
	}
	return absent
}

func TestRepliesHoldEveryFieldThatTheSDKRequires(t *testing.T) {
	for _, future := range []bool{false, true} {
		simulate(t, simulator.Settings{UnknownFields: future, UnknownEnums: future}, func(w *world) {
			host := w.AddDedicatedHost(simulator.DedicatedHost{})
			w.AddPlacementGroup(simulator.PlacementGroup{})
			w.AddReservation(simulator.Reservation{Profile: "gx3-16x80x1l4", Automatic: true})
			w.AddSSHKey(simulator.SSHKey{})
			w.create("hosted", placedIn(host.ID))
			w.create("attached", w.attached(true), profile("gx3-16x80x1l4"))
			got(w.vpc.CreateBareMetalServer(w.metalRequest("metal")))
			pool := w.cluster.Pools[0]
			w.AddMember(pool.ID, simulator.Member{Address: "10.0.0.4"})
			profiles := slices.DeleteFunc(got(w.vpc.ListInstanceProfiles(&vpcv1.ListInstanceProfilesOptions{})).Profiles,
				func(p vpcv1.InstanceProfile) bool { return *p.VcpuArchitecture.Value == "s390x" })

			var absent []string
			for _, list := range []any{
				profiles,
				got(w.vpc.ListVpcs(&vpcv1.ListVpcsOptions{})).Vpcs,
				got(w.vpc.ListSubnets(&vpcv1.ListSubnetsOptions{})).Subnets,
				got(w.vpc.ListSecurityGroups(&vpcv1.ListSecurityGroupsOptions{})).SecurityGroups,
				got(w.vpc.ListImages(&vpcv1.ListImagesOptions{})).Images,
				got(w.vpc.ListDedicatedHosts(&vpcv1.ListDedicatedHostsOptions{})).DedicatedHosts,
				got(w.vpc.ListDedicatedHostGroups(&vpcv1.ListDedicatedHostGroupsOptions{})).Groups,
				got(w.vpc.ListPlacementGroups(&vpcv1.ListPlacementGroupsOptions{})).PlacementGroups,
				got(w.vpc.ListReservations(&vpcv1.ListReservationsOptions{})).Reservations,
				got(w.vpc.ListKeys(&vpcv1.ListKeysOptions{})).Keys,
				got(w.vpc.ListInstances(&vpcv1.ListInstancesOptions{})).Instances,
				got(w.vpc.ListVolumes(&vpcv1.ListVolumesOptions{})).Volumes,
				got(w.vpc.ListVirtualNetworkInterfaces(&vpcv1.ListVirtualNetworkInterfacesOptions{})).VirtualNetworkInterfaces,
				got(w.vpc.ListBareMetalServers(&vpcv1.ListBareMetalServersOptions{})).BareMetalServers,
				got(w.vpc.ListBareMetalServerProfiles(&vpcv1.ListBareMetalServerProfilesOptions{})).Profiles,
				got(w.vpc.ListLoadBalancers(&vpcv1.ListLoadBalancersOptions{})).LoadBalancers,
				got(w.vpc.ListLoadBalancerPools(w.vpc.NewListLoadBalancerPoolsOptions(pool.BalancerID))).Pools,
				got(w.vpc.ListLoadBalancerPoolMembers(w.vpc.NewListLoadBalancerPoolMembersOptions(pool.BalancerID, pool.ID))).Members,
			} {
				w.Expect(list).NotTo(BeEmpty(), "%T", list)
				absent = append(absent, absentFields(fmt.Sprintf("%T", list), reflect.ValueOf(list))...)
			}
			slices.Sort(absent)
			w.Expect(slices.Compact(absent)).To(BeEmpty())
		})
	}
}

func TestUnknownFieldsAndValuesAppearOnlyWhenAskedFor(t *testing.T) {
	simulate(t, simulator.Settings{BootTime: time.Minute}, func(w *world) {
		target := "/v1/instances/" + w.create("worker") + versioned
		_, _, reply := w.raw("GET", target, "")
		w.Expect(reply).NotTo(Or(ContainSubstring("future_feature"), ContainSubstring("queued")))
		w.Configure(func(s *simulator.Settings) { s.UnknownFields, s.UnknownEnums = true, true })
		_, _, reply = w.raw("GET", target, "")
		w.Expect(reply).To(And(ContainSubstring("future_feature"), ContainSubstring(`"status":"queued"`)))
	})
}

func TestLookupsFilterAsTheCloudDoes(t *testing.T) {
	simulate(t, simulator.Settings{}, func(w *world) {
		other := w.AddClusterWith(simulator.ClusterOptions{ID: "other", NetworkResourceGroup: "network", Private: true, Masters: 3})
		foreign := w.AddAccount(simulator.Account{}).DefaultResourceGroupID
		w.AddImage(simulator.Image{Name: "stock", Public: true, Status: "deprecated", ResourceGroupID: foreign})
		w.AddImage(simulator.Image{Name: "secret", ResourceGroupID: foreign})
		w.create("worker")

		w.Expect(got(w.vpc.ListVpcs(&vpcv1.ListVpcsOptions{ResourceGroupID: &other.NetworkResourceGroup.ID})).Vpcs).
			To(ConsistOf(HaveField("Name", HaveValue(Equal("other-vpc")))))
		w.Expect(got(w.vpc.ListSubnets(&vpcv1.ListSubnetsOptions{VPCName: new("other-vpc"), ZoneName: new("us-south-2")})).Subnets).To(HaveLen(2))
		w.Expect(got(w.vpc.ListSecurityGroups(&vpcv1.ListSecurityGroupsOptions{VPCCRN: &other.VPC.CRN})).SecurityGroups).To(HaveLen(6))
		w.Expect(got(w.vpc.ListImages(&vpcv1.ListImagesOptions{Visibility: new("private")})).Images).To(HaveLen(2))
		w.Expect(got(w.vpc.ListImages(&vpcv1.ListImagesOptions{Status: []string{"failed", "deprecated"}})).Images).
			To(ConsistOf(HaveField("Name", HaveValue(Equal("stock")))))
		w.Expect(w.listed(vpcv1.ListInstancesOptions{VPCID: &other.VPC.ID})).To(ConsistOf("other-master-0", "other-master-1", "other-master-2"))
		w.Expect(w.listed(vpcv1.ListInstancesOptions{Name: new("other-master")})).To(BeEmpty())
		w.Expect(w.listed(vpcv1.ListInstancesOptions{Name: new("worker")})).To(ConsistOf("worker"))
		_, _, reply := w.raw("GET", "/v1/vpcs"+versioned+"&name=demo-vpc", "")
		w.Expect(reply).To(ContainSubstring(`"total_count":2`), "VPCs have no name filter")
		w.Expect(other.Pools).To(HaveLen(2))
		w.Expect(w.Members(other.Pools[1].ID)).To(And(HaveLen(3), HaveEach(HaveField("Port", int64(22623)))))

		manager := must(resourcemanagerv2.NewResourceManagerV2(&resourcemanagerv2.ResourceManagerV2Options{URL: baseURL, Authenticator: w.iam}))
		manager.Service.SetHTTPClient(w.client)
		groups := func(options resourcemanagerv2.ListResourceGroupsOptions) []resourcemanagerv2.ResourceGroup {
			return got(manager.ListResourceGroups(&options)).Resources
		}
		w.Expect(groups(resourcemanagerv2.ListResourceGroupsOptions{AccountID: &other.AccountID})).To(HaveLen(4))
		w.Expect(groups(resourcemanagerv2.ListResourceGroupsOptions{Name: new("network")})).To(ConsistOf(HaveField("ID", &other.NetworkResourceGroup.ID)))
		w.Expect(groups(resourcemanagerv2.ListResourceGroupsOptions{Default: new(true)})).To(ConsistOf(HaveField("Name", new("Default"))))
	})
}

func TestPagesSkipNothingWhenTheListChangesBetweenThem(t *testing.T) {
	for _, oldestFirst := range []bool{false, true} {
		simulate(t, simulator.Settings{ListOldestFirst: oldestFirst}, func(w *world) {
			var all []string
			for i := range 120 {
				all = append(all, w.AddServer(w.cluster.Server(fmt.Sprint("worker-", i))).Name)
			}
			if !oldestFirst {
				slices.Reverse(all)
			}
			w.Expect(w.listed(vpcv1.ListInstancesOptions{})).To(Equal(all))
			w.Expect(w.Calls().Route("GET /v1/instances")).To(Equal(3))

			w.Configure(func(s *simulator.Settings) { s.PageSize = 7 })
			pager := must(w.vpc.NewInstancesPager(&vpcv1.ListInstancesOptions{Limit: new(int64(100))}))
			w.Expect(must(pager.GetNext())).To(HaveLen(7))
			w.Expect(w.DeleteServer(all[0])).To(Succeed())
			w.Expect(w.DeleteServer(all[7])).To(Succeed())
			w.Expect(*must(pager.GetNext())[0].Name).To(Equal(all[8]))
		})
	}
}

func TestListsCanLagOrOmitWhileReadsByIDDoNot(t *testing.T) {
	simulate(t, simulator.Settings{ListLag: time.Minute}, func(w *world) {
		everything := vpcv1.ListInstancesOptions{}
		id := w.create("worker")
		w.Expect(w.listed(everything)).To(BeEmpty())
		time.Sleep(time.Minute)
		w.Expect(w.RenameServer(id, "renamed")).To(Succeed())
		w.Expect(*w.get(id).Name).To(Equal("renamed"))
		w.delete(id)
		w.Expect(w.tryGet(id).Status).To(Equal(404))
		w.Expect(w.listed(vpcv1.ListInstancesOptions{Name: new("worker")})).To(ConsistOf("worker"))

		w.Configure(func(s *simulator.Settings) { s.ListLag, s.ListNewAfter = 0, time.Minute })
		id = w.create("worker")
		w.Expect(w.listed(everything)).To(BeEmpty())
		time.Sleep(time.Minute)
		w.Expect(w.listed(everything)).To(ConsistOf("worker"))
		w.Expect(w.SetQuirks(id, func(q *simulator.Quirks) { q.Unlisted = true })).To(Succeed())
		w.Expect(w.listed(everything)).To(BeEmpty())
		w.Expect(w.status(id)).To(Equal("running"))
	})
}

func TestProfilesComeInEveryValueType(t *testing.T) {
	simulate(t, simulator.Settings{}, func(w *world) {
		w.AddProfile(simulator.Profile{Name: "odd", VCPUs: simulator.Range(4, 2, 16, 2), MemoryGiB: simulator.Enum(8, 8, 16), GPUs: simulator.Dependent()})
		get := func(name string) *vpcv1.InstanceProfile {
			return got(w.vpc.GetInstanceProfile(w.vpc.NewGetInstanceProfileOptions(name)))
		}
		w.Expect(get("odd").VcpuCount).To(And(HaveField("Default", new(int64(4))), HaveField("Max", new(int64(16)))))
		w.Expect(get("odd").Memory).To(HaveField("Values", []int64{8, 16}))
		w.Expect(get("odd").GpuCount).To(Equal(&vpcv1.InstanceProfileGpu{Type: new("dependent")}))
		w.Expect(get("gx3d-160x1792x8gaudi3").GpuManufacturer.Values).To(ConsistOf("intel"))
		w.Expect(get("bz2-4x16").ConfidentialComputeModes.Values).To(BeNil())
		w.Expect(get("bx2-4x16").VcpuCount).To(HaveField("Value", new(int64(4))))
		w.vpc.Version = new("2026-09-01")
		w.Expect(get("bx2-4x16").VcpuCount).To(HaveField("Values", []int64{4}))

		const metal = "bx2-metal-96x384"
		w.Expect(outcomeOf(w.vpc.GetInstanceProfile(w.vpc.NewGetInstanceProfileOptions(metal))).Status).To(Equal(404))
		w.Expect(got(w.vpc.GetBareMetalServerProfile(w.vpc.NewGetBareMetalServerProfileOptions(metal))).CpuCoreCount).To(HaveField("Value", new(int64(48))))
	})
}

// BenchmarkListPage is the cloud's own cost of 100 instances out of 5,000.
func BenchmarkListPage(b *testing.B) {
	cloud := simulator.New(simulator.Options{})
	cluster := cloud.AddCluster("demo")
	for i := range 5000 {
		cloud.AddServer(cluster.Server(fmt.Sprint("worker-", i)))
	}
	client := &http.Client{Transport: cloud.Transport()}
	request := must(http.NewRequest("GET", baseURL+"/v1/instances"+versioned+"&limit=100&vpc.id="+cluster.VPC.ID, nil))
	if err := (&core.IamAuthenticator{ApiKey: cluster.APIKey, URL: baseURL, Client: client}).Authenticate(request); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		response, err := client.Do(request)
		if err != nil {
			b.Fatal(err)
		}
		b.SetBytes(must(io.Copy(io.Discard, response.Body)))
		response.Body.Close()
	}
}
