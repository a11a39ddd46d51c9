package simulator_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/IBM/vpc-go-sdk/vpcv1"
	. "github.com/onsi/gomega"

	"github.com/openshift/machine-api-provider-ibmcloud/test/simulator"
)

func placedIn(id string) func(*prototype) {
	return func(p *prototype) { p.PlacementTarget = &vpcv1.InstancePlacementTargetPrototype{ID: &id} }
}

func reserved(id string) func(*prototype) {
	return func(p *prototype) {
		p.ReservationAffinity = &vpcv1.InstanceReservationAffinityPrototype{Pool: []vpcv1.ReservationIdentityIntf{&vpcv1.ReservationIdentity{ID: &id}}}
	}
}

func image(id string) func(*prototype) {
	return func(p *prototype) { p.Image = &vpcv1.ImageIdentity{ID: &id} }
}

func guardedBy(ids ...string) func(*prototype) {
	return func(p *prototype) {
		for _, id := range ids {
			p.PrimaryNetworkInterface.SecurityGroups = append(p.PrimaryNetworkInterface.SecurityGroups, &vpcv1.SecurityGroupIdentity{ID: &id})
		}
	}
}

func (w *world) attached(autoDelete bool) func(*prototype) {
	return func(p *prototype) {
		p.PrimaryNetworkInterface = nil
		p.PrimaryNetworkAttachment = &vpcv1.InstanceNetworkAttachmentPrototype{
			VirtualNetworkInterface: &vpcv1.InstanceNetworkAttachmentPrototypeVirtualNetworkInterface{
				Name: new("port"), Subnet: w.subnet(0), AutoDelete: &autoDelete,
			},
		}
	}
}

type bootVolume = vpcv1.VolumePrototypeInstanceByImageContext

func boot(profile string, volume bootVolume) func(*prototype) {
	return func(p *prototype) {
		volume.Profile = &vpcv1.VolumeProfileIdentity{Name: &profile}
		p.BootVolumeAttachment = &vpcv1.VolumeAttachmentPrototypeInstanceByImageContext{Volume: &volume}
	}
}

func dataVolume(deleteWithInstance *bool) func(*prototype) {
	return func(p *prototype) {
		p.VolumeAttachments = append(p.VolumeAttachments, vpcv1.VolumeAttachmentPrototype{
			DeleteVolumeOnInstanceDelete: deleteWithInstance,
			Volume: &vpcv1.VolumeAttachmentPrototypeVolume{
				Name: new("data"), Capacity: new(int64(20)), Profile: &vpcv1.VolumeProfileIdentity{Name: new("10iops-tier")},
			},
		})
	}
}

func TestEverythingRequestedReachesTheSnapshot(t *testing.T) {
	simulate(t, simulator.Settings{}, func(w *world) {
		const rootKey = "crn:v1:bluemix:public:kms:us-south:a/1:2:key:3"
		key, group := w.AddSSHKey(simulator.SSHKey{}), w.AddPlacementGroup(simulator.PlacementGroup{})
		offering, guard := w.AddCatalogOffering(simulator.CatalogOffering{NeedsPlan: true}), w.cluster.SecurityGroups["cluster-wide"]
		w.create("worker", profile("bx3dc-4x20"), placedIn(group.ID), guardedBy(guard.ID), dataVolume(nil),
			boot("custom", bootVolume{Capacity: new(int64(200)), Iops: new(int64(6000)), EncryptionKey: &vpcv1.EncryptionKeyIdentity{CRN: new(rootKey)}}),
			func(p *prototype) {
				p.Image, p.UserData, p.ConfidentialComputeMode, p.EnableSecureBoot = nil, new("ignition"), new("tdx"), new(true)
				p.CatalogOffering = &vpcv1.InstanceCatalogOfferingPrototype{
					Offering: &vpcv1.CatalogOfferingIdentity{CRN: &offering.OfferingCRN}, Plan: &vpcv1.CatalogOfferingVersionPlanIdentity{CRN: &offering.PlanCRN},
				}
				p.Keys = []vpcv1.KeyIdentityIntf{&vpcv1.KeyIdentity{CRN: &key.CRN}}
				p.NetworkInterfaces = []vpcv1.NetworkInterfacePrototype{{Subnet: w.subnet(0)}}
				p.MetadataService = &vpcv1.InstanceMetadataServicePrototype{Enabled: new(true), Protocol: new("https")}
				p.AvailabilityPolicy = &vpcv1.InstanceAvailabilityPolicyPrototype{HostFailure: new("stop")}
			})

		w.Expect(w.Servers()).To(ConsistOf(And(
			HaveField("UserData", "ignition"), HaveField("ConfidentialComputeMode", "tdx"), HaveField("SecureBoot", true),
			HaveField("KeyIDs", []string{key.ID}), HaveField("CatalogVersionCRN", offering.VersionCRN), HaveField("HostFailure", "stop"),
			HaveField("PlacementTargetID", group.ID), HaveField("ReservationPolicy", "disabled"), HaveField("Request.Image", BeNil()),
			HaveField("MetadataService", simulator.MetadataService{Enabled: true, Protocol: "https", ResponseHopLimit: 1}),
			HaveField("Interfaces", HaveExactElements(
				And(HaveField("SecurityGroupIDs", []string{guard.ID}), HaveField("Address", "10.240.0.4")),
				And(HaveField("SecurityGroupIDs", []string{w.cluster.VPC.DefaultSecurityGroupID}), HaveField("Address", "10.240.0.5")),
			)),
			HaveField("Volumes", HaveExactElements(
				And(HaveField("CapacityGiB", int64(200)), HaveField("IOPS", int64(6000)), HaveField("EncryptionKeyCRN", rootKey)),
				And(HaveField("Name", "data"), HaveField("Profile", "10iops-tier")),
			)),
		)))
	})
}

func TestABadCreateNamesTheFieldAndLeavesNothing(t *testing.T) {
	simulate(t, simulator.Settings{RefuseSDP: true}, func(w *world) {
		other := w.AddCluster("other")
		host := w.AddDedicatedHost(simulator.DedicatedHost{}).ID
		reservation := w.AddReservation(simulator.Reservation{Profile: "bx2-4x16"}).ID
		guard := w.cluster.SecurityGroups["cluster-wide"].ID
		six := []string{w.cluster.VPC.DefaultSecurityGroupID}
		for _, group := range w.cluster.SecurityGroups {
			six = append(six, group.ID)
		}
		stale := w.AddImage(simulator.Image{}).ID
		w.ReimportImage(stale)
		type edits = []func(*prototype)
		named := func(name string) edits { return edits{func(p *prototype) { p.Name = &name }} }
		const nic, volume = "primary_network_interface", "boot_volume_attachment.volume"

		for i, test := range []struct {
			field string
			edits edits
		}{
			{"name", named("1st")}, {"name", named("a.b")}, {"name", named("a-")}, {"name", named(strings.Repeat("a", 64))},
			{"zone", edits{func(p *prototype) { p.Zone = &vpcv1.ZoneIdentity{Name: new("eu-de-1")} }}},
			{"user_data", edits{func(p *prototype) { p.UserData = new(strings.Repeat("x", 64<<10+1)) }}},
			{"profile", edits{profile("bx2-metal-96x384")}},
			{"profile", edits{profile("bz2-4x16")}},
			{"profile", edits{profile(w.AddProfile(simulator.Profile{Name: "far", Zones: []string{"us-south-3"}}).Name)}},
			{"image", edits{image(stale)}},
			{"image", edits{image(w.cluster.Image.CRN)}},
			{"image", edits{image(w.AddImage(simulator.Image{Status: "pending"}).ID)}},
			{"image", edits{image(w.AddImage(simulator.Image{Status: "partially_available", Zones: []string{"us-south-2"}}).ID)}},
			{"image", edits{image(w.AddImage(simulator.Image{Architecture: "s390x"}).ID)}},
			{"catalog_offering", edits{func(p *prototype) { p.CatalogOffering = &vpcv1.InstanceCatalogOfferingPrototype{} }}},
			{nic + ".subnet", edits{func(p *prototype) { p.PrimaryNetworkInterface.Subnet = w.subnet(1) }}},
			{nic + ".subnet", edits{func(p *prototype) { p.VPC = &vpcv1.VPCIdentity{ID: &other.VPC.ID} }}},
			{nic + ".security_groups", edits{guardedBy(six...)}},
			{nic + ".security_groups", edits{guardedBy(guard, guard)}},
			{nic + ".security_groups", edits{guardedBy(other.VPC.DefaultSecurityGroupID)}},
			{"network_interfaces", edits{func(p *prototype) {
				p.NetworkInterfaces = slices.Repeat([]vpcv1.NetworkInterfacePrototype{{Subnet: w.subnet(0)}}, 5)
			}}},
			{"primary_network_attachment", edits{w.attached(true), func(p *prototype) {
				p.NetworkInterfaces = []vpcv1.NetworkInterfacePrototype{{Subnet: w.subnet(0)}}
			}}},
			{"availability.class", edits{spot, profile("bx2-4x16")}},
			{"confidential_compute_mode", edits{func(p *prototype) { p.ConfidentialComputeMode = new("sgx") }}},
			{"placement_target", edits{spot, placedIn(host)}},
			{"placement_target", edits{placedIn(w.AddDedicatedHost(simulator.DedicatedHost{Zone: "us-south-2"}).ID)}},
			{"placement_target", edits{placedIn(w.AddDedicatedHostGroup(simulator.DedicatedHostGroup{Profiles: []string{"cx2-8x16"}}).ID)}},
			{"reservation_affinity.policy", edits{placedIn(host), reserved(reservation)}},
			{"reservation_affinity.policy", edits{spot, reserved(reservation)}},
			{"reservation_affinity.pool", edits{profile("cx2-8x16"), reserved(reservation)}},
			{volume + ".capacity", edits{boot("general-purpose", bootVolume{Capacity: new(int64(99))})}},
			{volume + ".capacity", edits{boot("general-purpose", bootVolume{Capacity: new(int64(251))})}},
			{volume + ".iops", edits{boot("general-purpose", bootVolume{Iops: new(int64(3000))})}},
			{volume + ".bandwidth", edits{boot("custom", bootVolume{Bandwidth: new(int64(1000))})}},
			{volume + ".encryption_key", edits{boot("general-purpose", bootVolume{EncryptionKey: &vpcv1.EncryptionKeyIdentity{CRN: new("")}})}},
			{volume + ".profile", edits{boot("sdp", bootVolume{})}},
			{"volume_attachments", slices.Repeat(edits{dataVolume(nil)}, 13)},
			{"volume.name", edits{dataVolume(nil), dataVolume(nil)}},
		} {
			w.Expect(w.tryCreate("worker", test.edits...)).To(And(HaveField("Status", 400), HaveField("Field", test.field)), "case %d", i)
		}
		w.Expect(w.History()).To(BeEmpty())
		w.Expect(w.Volumes()).To(BeEmpty())
		w.Expect(w.tryCreate(strings.Repeat("a", 63), guardedBy(six[1:]...), reserved(reservation)).Status).To(Equal(201))
	})
}

func TestPartsOutliveAnInstanceUnlessToldToGoWithIt(t *testing.T) {
	simulate(t, simulator.Settings{}, func(w *world) {
		w.delete(w.create("tidy", w.attached(true), dataVolume(new(true))))
		w.Expect(w.Volumes()).To(BeEmpty())
		w.Expect(w.VirtualInterfaces()).To(BeEmpty())

		w.delete(w.create("leaky", w.attached(false), dataVolume(nil)))
		w.Expect(w.Volumes()).To(ConsistOf(And(HaveField("Name", "data"), HaveField("ServerID", ""))))
		w.Expect(w.VirtualInterfaces()).To(ConsistOf(And(HaveField("Name", "port"), HaveField("ServerID", ""))))
		w.Expect(w.tryCreate("next", dataVolume(nil)).Code).To(Equal("volume_name_duplicate"))
		w.Expect(w.tryCreate("next", w.attached(true)).Field).To(Equal("virtual_network_interface.name"))
	})
}

func TestAQuotaRefusesUntilThereIsRoom(t *testing.T) {
	for _, quotas := range []simulator.Quotas{{VCPUs: 31}, {MemoryGiB: 100}, {GPUs: 1}, {Volumes: 1}} {
		simulate(t, simulator.Settings{Quotas: quotas}, func(w *world) {
			gpu := profile("gx3-16x80x1l4")
			first := w.create("first", gpu)
			w.Expect(w.tryCreate("second", gpu)).To(Equal(outcome{Status: 400, Code: "over_quota"}))
			w.delete(first)
			w.Expect(w.tryCreate("second", gpu).Status).To(Equal(201))
		})
	}
}

func TestLackOfRoomShowsOnlyAfterTheCreateIsAccepted(t *testing.T) {
	simulate(t, simulator.Settings{}, func(w *world) {
		failsFor := func(code string) OmegaMatcher {
			return And(HaveField("Status", new("failed")), HaveField("StatusReasons", ConsistOf(HaveField("Code", &code))))
		}
		restore := w.NoCapacity("us-south-1", "bx2-4x16")
		w.Expect(w.get(w.create("short"))).To(failsFor("cannot_start_capacity"))
		w.Expect(w.status(w.create("fallback", profile("cx2-8x16")))).To(Equal("running"))
		one := reserved(w.AddReservation(simulator.Reservation{Profile: "bx2-4x16", Capacity: 1}).ID)
		w.Expect(w.status(w.create("reserved", one))).To(Equal("running"))
		w.Expect(w.tryCreate("overbooked", one).Field).To(Equal("reservation_affinity.pool"))
		restore()

		spread := placedIn(w.AddPlacementGroup(simulator.PlacementGroup{Strategy: "power_spread"}).ID)
		for i := range 4 {
			w.Expect(w.status(w.create(fmt.Sprint("spread-", i), spread))).To(Equal("running"))
		}
		w.Expect(w.get(w.create("fifth", spread))).To(failsFor("cannot_start_placement_group"))

		tiny := w.AddSubnet(simulator.Subnet{VPCID: w.cluster.VPC.ID, CIDR: "192.168.0.0/29"})
		inTiny := func(p *prototype) { p.PrimaryNetworkInterface.Subnet = &vpcv1.SubnetIdentity{ID: &tiny.ID} }
		for i := range 3 {
			w.Expect(*w.get(w.create(fmt.Sprint("tiny-", i), inTiny)).PrimaryNetworkInterface.PrimaryIP.Address).To(Equal(fmt.Sprint("192.168.0.", 4+i)))
		}
		w.Expect(w.get(w.create("fourth", inTiny))).To(failsFor("cannot_start_ip_address"))
	})
}
