package machineset_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/openshift/machine-api-provider-ibmcloud/test/cluster"
	"github.com/openshift/machine-api-provider-ibmcloud/test/simulator"
)

const (
	prefix = "capacity.cluster-autoscaler.kubernetes.io/"
	// quiet is longer than the controller's first two back-offs together.
	quiet = 4 * time.Second
)

var shared cluster.Shared

func TestMain(m *testing.M) { os.Exit(shared.Run(m)) }

type scenario struct {
	*cluster.Scenario
	t *testing.T
}

func begin(t *testing.T) scenario {
	t.Helper()
	t.Parallel()
	return scenario{shared.Scenario(t, cluster.WorldOptions{}), t}
}

func profile(name string) cluster.Edit { return func(spec *cluster.Spec) { spec.Profile = name } }

func (s scenario) add(name string, edits ...cluster.Edit) *machinev1.MachineSet {
	set := s.MachineSet(name, 0, edits...)
	s.Create(set)
	return set
}

// hasHints takes the annotations as "key=value", without their prefix.
func (s scenario) hasHints(set *machinev1.MachineSet, want ...string) func() error {
	return func() error {
		var stored machinev1.MachineSet
		if err := s.Client.Get(s.t.Context(), s.Key(set.Name), &stored); err != nil {
			return err
		}
		for _, hint := range want {
			if key, value, _ := strings.Cut(hint, "="); stored.Annotations[prefix+key] != value {
				return fmt.Errorf("%s has %v, want %s", set.Name, stored.Annotations, hint)
			}
		}
		return nil
	}
}

// warnedOnce wants just the given warnings, each "reason: part of the message".
func (s scenario) warnedOnce(set *machinev1.MachineSet, want ...string) func() error {
	return func() error {
		events := slices.DeleteFunc(s.Events(set.Name), func(e corev1.Event) bool { return e.Type != corev1.EventTypeWarning })
		ok := len(events) == len(want)
		for _, warning := range want {
			reason, part, _ := strings.Cut(warning, ": ")
			ok = ok && slices.ContainsFunc(events, func(e corev1.Event) bool {
				return e.Reason == reason && strings.Contains(e.Message, part) && e.Count == 1
			})
		}
		if !ok {
			return fmt.Errorf("%s has warnings %v, want %q", set.Name, events, want)
		}
		return nil
	}
}

func (s scenario) callsAtMost(limit int) func() error {
	return func() error {
		if calls := s.Cloud.Calls(); calls.Total() > limit {
			return fmt.Errorf("more than %d calls: %v", limit, calls.ByRoute())
		}
		return nil
	}
}

func TestHintsComeFromTheProfileAPI(t *testing.T) {
	s := begin(t)
	s.Cloud.AddProfile(simulator.Profile{Name: "misnamed-2x8", VCPUs: simulator.Enum(6, 3, 6), MemoryGiB: simulator.Range(24, 8, 64, 8), Architecture: "s390x"})
	s.Cloud.AddProfile(simulator.Profile{Name: "vague", VCPUs: simulator.Fixed(2), MemoryGiB: simulator.Dependent()})
	s.Run(cluster.ControllerOptions{})
	zone := ",topology.kubernetes.io/zone=" + s.Spec("worker").Zone
	for name, want := range map[string][]string{
		"gx3-48x240x2l40s":      {"cpu=48", "memory=240Gi", "gpu-count=2", "labels=kubernetes.io/arch=amd64" + zone},
		"gx3d-160x1792x8gaudi3": {"cpu=160", "gpu-count=0"},
		"bx2-metal-96x384":      {"cpu=96", "memory=384Gi", "labels=kubernetes.io/arch=amd64" + zone},
		"misnamed-2x8":          {"cpu=6", "memory=24Gi", "labels=kubernetes.io/arch=s390x" + zone},
	} {
		s.Eventually(s.hasHints(s.add(name, profile(name)), want...))
	}
	vague := s.add("vague", profile("vague"))
	s.Eventually(s.hasHints(vague, "cpu=2", "memory="))
	s.Eventually(s.warnedOnce(vague, `CapacityUnknown: "vague"`))
}

func TestHintsFollowTheTemplateAndKeepTheUsersLabels(t *testing.T) {
	s := begin(t)
	s.Run(cluster.ControllerOptions{})
	set := s.add("a", profile("bx2-4x16"))
	s.Eventually(s.hasHints(set, "cpu=4"))

	s.Update(set, func() { set.Annotations[prefix+"labels"] = "team=a" })
	labels := "labels=team=a,kubernetes.io/arch=amd64,topology.kubernetes.io/zone=" + s.Spec("worker").Zone
	s.Eventually(s.hasHints(set, labels))

	s.Update(set, func() { set.Spec.Template = s.MachineSet("a", 0, profile("mx2-8x64")).Spec.Template })
	s.Eventually(s.hasHints(set, "cpu=8", "memory=64Gi", labels))
}

func TestARestartCostsOneResolutionAndNoWrite(t *testing.T) {
	s := begin(t)
	proxy := s.Proxy()
	controller := s.Run(cluster.ControllerOptions{Proxy: proxy})
	for _, zone := range s.Installed.Zones {
		set := s.add(zone, func(spec *cluster.Spec) {
			spec.Zone, spec.PrimaryNetworkInterface.Subnet = zone, s.Installed.ComputeSubnets[zone].Name
		})
		s.Eventually(s.hasHints(set, "labels=kubernetes.io/arch=amd64,topology.kubernetes.io/zone="+zone))
	}

	controller.Kill()
	s.Cloud.ResetCalls()
	proxy.ResetWrites()
	s.Must(controller.Restart(t.Context()))
	s.Eventually(func() error {
		if s.Cloud.Calls().Route("GET /v1/subnets") == 0 {
			return fmt.Errorf("the templates are not checked yet: %v", s.Cloud.Calls().ByRoute())
		}
		return nil
	})
	s.Consistently(quiet, s.callsAtMost(7))
	if writes := proxy.Writes(); writes[cluster.Write{Verb: "patch", Resource: "machinesets"}] > 0 {
		t.Errorf("got writes %v", writes)
	}
}

func TestMistakesAreWarnedOfOnceAndDoNotStopTheHints(t *testing.T) {
	s := begin(t)
	s.Run(cluster.ControllerOptions{})
	misspelt := s.add("misspelt", profile("cx2-8x16"), func(spec *cluster.Spec) {
		spec.Image += "s"
		spec.UserDataSecret.Name = "infra-user-data"
	})
	sizeless := s.add("sizeless", profile("bx2-4x61"))
	dotted := s.add("gpu.l4")
	unreadable := s.MachineSet("unreadable", 0)
	unreadable.Spec.Template.Spec.ProviderSpec.Value = &runtime.RawExtension{Raw: []byte(`{"regoin":"eu-de"}`)}
	s.Create(unreadable)

	checks := []func() error{
		s.hasHints(misspelt, "cpu=8"),
		s.warnedOnce(misspelt, fmt.Sprintf("InvalidConfiguration: did you mean %q", s.Installed.Image.Name), `UserDataMissing: "infra-user-data"`),
		s.warnedOnce(sizeless, `InvalidConfiguration: did you mean "bx2-4x16"`),
		s.hasHints(sizeless, "cpu="),
		s.warnedOnce(dotted, "InvalidConfiguration: metadata.name"),
		s.warnedOnce(unreadable, "InvalidConfiguration: region: a value is required", `SpecWarning: "region"`),
	}
	for _, check := range checks {
		s.Eventually(check)
	}
	// Writing the hints brings one more check of the template; a loop would bring many.
	s.Cloud.ResetCalls()
	s.Consistently(quiet, s.callsAtMost(1))
	for _, check := range checks {
		s.Must(check())
	}
}

func TestHintsArriveOnceTheSecretExistsAndTheCloudIsBack(t *testing.T) {
	s := begin(t)
	s.Cloud.SetOutage(simulator.ServiceVPC, true)
	s.Run(cluster.ControllerOptions{})
	set := s.add("a", profile("bx2-4x16"), func(spec *cluster.Spec) { spec.CredentialsSecret.Name = "late" })
	s.Eventually(s.warnedOnce(set, "CredentialsMissing: late"))

	s.Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "late"}, StringData: map[string]string{"ibmcloud_api_key": s.APIKey}})
	s.Eventually(func() error {
		if calls := s.Cloud.Calls(); calls.Status(503) == 0 {
			return fmt.Errorf("the outage has not been met: %v", calls)
		}
		return nil
	})
	s.Cloud.SetOutage(simulator.ServiceVPC, false)
	s.Eventually(s.hasHints(set, "cpu=4"))
	s.Must(s.warnedOnce(set, "CredentialsMissing: late")())
}

func TestPausedAndDeletedSetsAreLeftAlone(t *testing.T) {
	s := begin(t)
	paused, deleted := s.MachineSet("paused", 0, profile("bx2-4x16")), s.MachineSet("deleted", 0)
	paused.Annotations = map[string]string{"cluster.x-k8s.io/paused": ""}
	deleted.Finalizers = []string{"example.com/held"}
	s.Create(paused, deleted)
	s.Delete(deleted)
	s.Run(cluster.ControllerOptions{})

	s.Eventually(s.hasHints(s.add("witness", profile("bx2-4x16")), "cpu=4"))
	s.Consistently(quiet, s.hasHints(paused, "cpu="))
	s.Must(s.hasHints(deleted, "cpu=")())

	s.Update(paused, func() { paused.Annotations = nil })
	s.Eventually(s.hasHints(paused, "cpu=4"))
}
