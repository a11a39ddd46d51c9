package lifecycle

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
)

func TestASettledMachineTakesOneCachedReadAndChangesNothing(t *testing.T) {
	s := booted(t)
	s.linkNode()
	s.expect("", ReasonNodeJoined)
	s.pass(24 * time.Hour)

	decision := s.decide()
	if diff := cmp.Diff([]Need{NeedServer}, s.asked); diff != "" {
		t.Error(diff)
	}
	if decision.ChangesStatus(s.facts()) || decision.ChangesObject(s.facts()) || len(decision.Events) > 0 {
		t.Errorf("decided %+v", decision)
	}
}

func TestARecordedInstance(t *testing.T) {
	rival := func(machine string, age time.Duration) func(*scene) {
		return func(s *scene) {
			s.servers[0].Name = "other"
			s.rivals = []Claim{{Machine: machine, InstanceID: instanceID, CreatedAt: s.now.Add(-age)}}
		}
	}
	tests := map[string]struct {
		change func(*scene)
		// What Exists answers, and the decisions for the Machine and for its deletion.
		exists          string
		alive, deleting Reason
	}{
		"in place":           {func(*scene) {}, "true", ReasonWaitingForNode, ReasonDeletingInstance},
		"renamed":            {func(s *scene) { s.servers[0].Name = "other" }, "true", ReasonWaitingForNode, ReasonDeletingInstance},
		"left out of a list": {func(s *scene) { s.cached = &[]cloud.Server{} }, "true", ReasonWaitingForNode, ReasonDeletingInstance},
		"gone":               {func(s *scene) { s.servers = nil }, "false", ReasonInstanceMissing, ReasonReleased},
		"gone, with a namesake": {func(s *scene) { s.servers[0].ID = "02b7_other" },
			"false", ReasonInstanceMissing, ReasonReleased},
		"unseen by another account": {func(s *scene) { s.servers, s.account = nil, "other" },
			"error", ReasonAccountMismatch, ReasonAccountMismatch},
		"unseen with its VPC": {func(s *scene) { s.servers, s.vpcReadable = nil, false },
			"error", ReasonVPCUnreadable, ReasonVPCUnreadable},
		"in an outage": {func(s *scene) { s.failing[NeedServer] = outage() },
			"error", Reason(cloud.ReasonUnavailable), Reason(cloud.ReasonUnavailable)},
		"of another cluster": {func(s *scene) {
			s.servers[0].Name, s.machine.Spec.ProviderID = "other", new("ibm://acct///other/"+instanceID)
		},
			"error", ReasonProviderIDInvalid, ReasonProviderIDInvalid},
		"named after a younger Machine": {rival("other", -time.Hour), "true", ReasonOwnedByAnother, ReasonReleased},
		"shared with an older Machine":  {rival("third", time.Hour), "true", ReasonOwnedByAnother, ReasonReleased},
		"shared with a younger Machine": {rival("third", -time.Hour), "true", ReasonWaitingForNode, ReasonDeletingInstance},
	}
	for title, test := range tests {
		t.Run(title, func(t *testing.T) {
			s := booted(t)
			test.change(s)

			answer := "false"
			if presence := s.exists(); presence.Err != nil {
				answer = "error"
			} else if presence.Exists {
				answer = "true"
			} else {
				s.expectAsked(NeedLiveMachine, NeedLiveServer)
			}
			alive := s.decide().Reason
			s.deleteMachine()
			if deleting := s.decide().Reason; answer != test.exists || alive != test.alive || deleting != test.deleting {
				t.Errorf("got %s, %s, %s; want %s, %s, %s", answer, alive, deleting, test.exists, test.alive, test.deleting)
			}
		})
	}
}

func TestACopyFailsAndNeverDeletesEvenOnceTheOwnerIsGone(t *testing.T) {
	s := booted(t)
	s.servers[0].Name = "original"
	s.rivals = []Claim{{Machine: "original", InstanceID: instanceID}}
	s.expect("", ReasonOwnedByAnother)
	s.expect(Fail, ReasonOwnedByAnother)

	s.rivals, s.machine.Spec.ProviderID = nil, new(provider)
	s.linkNode()
	s.deleteMachine()
	if s.expect(Release, ReasonReleased); s.machine.Status.NodeRef != nil {
		t.Error("the machine controller would delete the original's Node")
	}
}

func TestANamesake(t *testing.T) {
	tests := map[string]struct {
		change          func(*scene)
		alive, deleting Reason
	}{
		"in the same place": {func(*scene) {}, ReasonWaitingForNode, ReasonDeletingInstance},
		"in another VPC":    {func(s *scene) { s.servers[0].Location.VPCID = "other" }, ReasonNameConflict, ReasonReleased},
		"in another group":  {func(s *scene) { s.servers[0].Location.ResourceGroupID = "other" }, ReasonNameConflict, ReasonReleased},
		"being deleted":     {func(s *scene) { s.servers[0].State = cloud.Deleting }, ReasonNamesakeDeleting, ReasonNamesakeDeleting},
		"of another Machine": {func(s *scene) { s.rivals = []Claim{{Machine: "other", InstanceID: instanceID}} },
			ReasonNameConflict, ReasonReleased},
		"that is only in the inventory": {func(s *scene) { s.cached, s.servers = new(s.servers), nil }, ReasonLaunching, ReasonReleased},
	}
	for title, test := range tests {
		t.Run(title, func(t *testing.T) {
			s := newMachine(t)
			s.servers = []cloud.Server{s.server(instanceID, cloud.Running)}
			test.change(s)
			alive := s.decide().Reason
			s.deleteMachine()
			if deleting := s.decide().Reason; alive != test.alive || deleting != test.deleting {
				t.Errorf("got %s, %s; want %s, %s", alive, deleting, test.alive, test.deleting)
			}
		})
	}
}

func TestAnUnreadableProviderIDWaitsForAPerson(t *testing.T) {
	s := newMachine(t)
	s.machine.Spec.ProviderID = new("aws:///i-1")
	s.expect("", ReasonProviderIDInvalid)
	s.machine.Spec.ProviderID = new("")
	s.expect(Launch, ReasonLaunching)
}

func TestDeletingAMachineThatCannotSearch(t *testing.T) {
	invalid := cloud.Errorf(cloud.Invalid, cloud.ReasonInvalid, "no region")
	noKey := cloud.Errorf(cloud.Blocked, cloud.ReasonCredentialsMissing, "no secret")
	for _, test := range []struct {
		err   *cloud.Error
		noted bool
		want  Step
	}{{invalid, false, Release}, {noKey, false, Release}, {outage(), false, ""}, {invalid, true, ""}, {noKey, true, ""}} {
		s := newMachine(t)
		if test.noted {
			s.expect(Launch, ReasonLaunching)
		}
		s.failing[NeedNamesakes] = test.err
		s.pass(time.Hour)
		s.deleteMachine()
		if got := s.decide().Step; got != test.want {
			t.Errorf("with %q and noted=%v the step is %q, want %q", test.err, test.noted, got, test.want)
		}
	}
}

func TestDeletionWaitsForPoolsAndForTheInstanceToRest(t *testing.T) {
	s := booted(t)
	s.spec.LoadBalancerPoolMembers = []v1.LoadBalancerPoolMember{{LoadBalancer: "api", Pool: "api", Port: 6443}}
	s.servers[0].State = cloud.Restarting
	s.deleteMachine()
	if !s.expect("", ReasonLeavingLoadBalancers).Leaving {
		t.Error("the pools are not told to let it go")
	}
	s.status.LoadBalancerPoolMembers = []v1.PoolMemberStatus{{LoadBalancer: "api", Pool: "api", Port: 6443, State: v1.PoolMemberRemoving}}
	s.expect("", ReasonLeavingLoadBalancers)
	s.status.LoadBalancerPoolMembers[0].State = v1.PoolMemberRemoved
	s.expect("", ReasonInstanceBusy)
	s.pass(2 * time.Minute)
	s.conclude(s.expect(Delete, ReasonDeletingInstance), nil, nil)
	if slices.Contains(s.asked, NeedLiveServer) {
		t.Error("a recorded id needs no read before its deletion")
	}

	s.servers[0].State = cloud.Failed
	s.expect("", ReasonDeletionFailed)
	s.pass(15 * time.Second)
	s.expect(Delete, ReasonDeletingInstance)
}

func TestADeletionThatKeepsFailingIsAskedForLessOften(t *testing.T) {
	s := booted(t)
	s.deleteMachine()
	s.servers[0].State = cloud.Failed
	for _, seconds := range []time.Duration{15, 15, 30, 60, 60} {
		s.conclude(s.expect(Delete, ReasonDeletingInstance), nil, nil)
		if pause := s.expect("", ReasonDeletionFailed).WakeAt.Sub(s.now); pause != seconds*time.Second {
			t.Fatalf("pauses for %v, want %ds", pause, seconds)
		}
		s.pass(seconds * time.Second)
	}
}

func TestAPowerOffIsRepeatedAfterAPauseOrABackOff(t *testing.T) {
	s := booted(t)
	s.servers[0].Location.Kind = cloud.BareMetal
	s.deleteMachine()
	for warnings := 1; warnings >= 0; warnings-- {
		refused := s.conclude(s.expect(PowerOff, ReasonPoweringOff), nil, cloud.Errorf(cloud.Blocked, cloud.ReasonForbidden, "no"))
		if refused.Err == nil || len(refused.Events) != warnings {
			t.Fatalf("a refusal gave the error %v and the events %v", refused.Err, refused.Events)
		}
		s.pass(time.Second)
	}
	s.conclude(s.expect(PowerOff, ReasonPoweringOff), nil, nil)
	s.pass(14 * time.Second)
	s.expect("", ReasonPoweringOff)
	s.pass(time.Second)
	s.expect(PowerOff, ReasonPoweringOff)
}

func TestALongDeletionIsNotTakenOnTheInventorysWord(t *testing.T) {
	s := booted(t)
	s.deleteMachine()
	s.conclude(s.expect(Delete, ReasonDeletingInstance), nil, nil)
	s.cached, s.servers = &[]cloud.Server{s.server(instanceID, cloud.Deleting)}, nil
	s.failing[NeedLiveServer] = cloud.Errorf(cloud.Blocked, cloud.ReasonCredentialsRejected, "no")
	s.expect("", ReasonInstanceDeleting)
	s.pass(2 * time.Minute)
	s.expect("", Reason(cloud.ReasonCredentialsRejected))
	clear(s.failing)
	s.expect(Release, ReasonReleased)
}
