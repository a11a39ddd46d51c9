package scenarios

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/test/cluster"
	"github.com/openshift/machine-api-provider-ibmcloud/test/simulator"
)

// trial is a scenario for trying out provider specs, many to a world.
type trial struct {
	*cluster.Scenario
	t *testing.T
}

func newTrial(t *testing.T, options cluster.WorldOptions) trial {
	t.Helper()
	t.Parallel()
	return trial{shared.Scenario(t, options), t}
}

// row judges one row of a table, so that its failure hides no other.
func (s trial) row(name string, judge func(trial)) {
	s.t.Run(name, func(t *testing.T) { judge(trial{s.For(t), t}) })
}

func (s trial) expect(actual any) Assertion { return NewWithT(s.t).Expect(actual) }

// expand fills in $ID, the cluster id, and $SUBNET, the first zone's for workers.
func (s trial) expand(text string) string {
	return strings.NewReplacer("$ID", s.ClusterID, "$SUBNET", s.Spec("worker").PrimaryNetworkInterface.Subnet).Replace(text)
}

// typed returns a worker whose spec is the installer's, less some top-level
// fields and with others as a person typed them, in YAML.
func (s trial) typed(suffix, fields string, omit ...string) *machinev1.Machine {
	s.t.Helper()
	machine := s.Worker(suffix)
	value := machine.Spec.ProviderSpec.Value
	var spec, typed map[string]json.RawMessage
	s.Must(json.Unmarshal(value.Raw, &spec))
	s.Must(yaml.Unmarshal([]byte(s.expand(fields)), &typed))
	for _, field := range omit {
		delete(spec, field)
	}
	maps.Copy(spec, typed)
	var err error
	value.Raw, err = json.Marshal(spec)
	s.Must(err)
	return machine
}

// respec gives a stored worker the installer's spec with other edits.
func (s trial) respec(machine *machinev1.Machine, edits ...cluster.Edit) {
	s.t.Helper()
	s.Update(machine, func() { machine.Spec.ProviderSpec = s.Worker("", edits...).Spec.ProviderSpec })
}

// retype gives a stored worker a spec as typed would.
func (s trial) retype(machine *machinev1.Machine, fields string) {
	s.t.Helper()
	s.Update(machine, func() { machine.Spec.ProviderSpec = s.typed("", fields).Spec.ProviderSpec })
}

func (s trial) addSecret(name, key, value string) {
	s.t.Helper()
	s.Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: name}, StringData: map[string]string{key: value}})
}

// ends waits for a Machine to be Running or Failed, and wants it to be the one given.
func (s trial) ends(name, phase string) *machinev1.Machine {
	s.t.Helper()
	machine := s.AwaitMachine(name, func(m *machinev1.Machine) error {
		if ptr.Deref(m.Status.Phase, "") == machinev1.PhaseFailed {
			return nil
		}
		// The simulated kubelet can join before the next poll has shown its address.
		if !slices.ContainsFunc(m.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeInternalIP }) {
			return fmt.Errorf("no address: %s", cluster.Describe(m))
		}
		return cluster.InPhase(machinev1.PhaseRunning)(m)
	})
	s.Must(cluster.InPhase(phase)(machine))
	return machine
}

// runs waits for a Machine to be Running, and returns its server.
func (s trial) runs(name string) simulator.Server {
	s.t.Helper()
	return s.serverOf(s.ends(name, machinev1.PhaseRunning))
}

func (s trial) serverOf(machine *machinev1.Machine) simulator.Server {
	s.t.Helper()
	server, exists := s.Cloud.Server(ptr.Deref(cluster.Status(machine).InstanceID, ""))
	if !exists {
		s.t.Fatalf("no such server: %s", cluster.Describe(machine))
	}
	return server
}

// refused waits for a Machine to fail as invalid, with a message that has every part.
func (s trial) refused(name string, parts ...string) {
	s.t.Helper()
	status := s.ends(name, machinev1.PhaseFailed).Status
	message := ptr.Deref(status.ErrorMessage, "")
	s.t.Log(message)
	s.expect(status.ErrorReason).To(HaveValue(Equal(machinev1.InvalidConfigurationMachineError)))
	for _, part := range parts {
		s.expect(message).To(ContainSubstring(s.expand(part)))
	}
}

// mistake is a spec that must be refused, as the arguments of typed and refused.
type mistake struct {
	name, fields string
	omit, want   []string
}

// refusesAll wants each mistake to fail its Machine, and the Machines to be
// deletable, with no server ever made.
func (s trial) refusesAll(mistakes []mistake) {
	s.t.Helper()
	for _, m := range mistakes {
		s.Create(s.typed(m.name, m.fields, m.omit...))
	}
	for _, m := range mistakes {
		s.row(m.name, func(s trial) { s.refused(s.Name(m.name), m.want...) })
	}
	s.deleteEverything()
	s.expect(len(s.Cloud.History())).To(BeZero(), "no server may be made")
}

// deleteEverything deletes all Machines, and wants no server to outlive them.
func (s trial) deleteEverything() {
	s.t.Helper()
	machines, err := s.Machines(s.t.Context())
	s.Must(err)
	for i := range machines {
		s.Delete(&machines[i])
	}
	s.AwaitMachines(0)
	s.expect(s.Cloud.Servers()).To(BeEmpty())
}

// awaitWarning waits for a Warning about an object that has every part, and returns it.
func (s trial) awaitWarning(name string, parts ...string) (found corev1.Event) {
	s.t.Helper()
	s.Eventually(func() error {
		var messages []string
		for _, found = range s.warnings(name) {
			if hasAll(found.Message, parts) {
				return nil
			}
			messages = append(messages, found.Message)
		}
		return fmt.Errorf("%s has no Warning with %q among %q", name, parts, messages)
	})
	return found
}

func (s trial) warnings(name string) []corev1.Event {
	return slices.DeleteFunc(s.Events(name), func(e corev1.Event) bool { return e.Type != corev1.EventTypeWarning })
}

// launches returns every server that has ever had a name, oldest first.
func (s trial) launches(name string) []simulator.Server {
	return slices.DeleteFunc(s.Cloud.History(), func(server simulator.Server) bool { return server.Name != name })
}

// conditionSays wants a provider condition with a status, and a message that has every part.
func conditionSays(kind v1.IBMCloudMachineProviderConditionType, status corev1.ConditionStatus, parts ...string) cluster.MachineCheck {
	return func(m *machinev1.Machine) error {
		if c := cluster.Status(m).Condition(kind); c.Status != status || !hasAll(c.Message, parts) {
			return fmt.Errorf("%s is not %s with %q: %s", kind, status, parts, cluster.Describe(m))
		}
		return nil
	}
}

func hasAll(text string, parts []string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

func withProfiles(profile string, fallbacks ...string) cluster.Edit {
	return func(spec *cluster.Spec) { spec.Profile, spec.FallbackProfiles = profile, fallbacks }
}
