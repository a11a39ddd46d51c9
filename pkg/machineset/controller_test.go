package machineset

import (
	"testing"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/event"
)

func TestOnlySomeUpdatesAreWorthAReconcile(t *testing.T) {
	type set = machinev1.MachineSet
	annotate := func(key string) func(*set) {
		return func(s *set) { metav1.SetMetaDataAnnotation(&s.ObjectMeta, key, "1") }
	}
	for _, c := range []struct {
		name   string
		change func(*set)
		want   bool
	}{
		{"a resync", func(*set) {}, false},
		{"scaling", func(s *set) { s.Spec.Replicas, s.Status.Replicas, s.Generation = new(int32(3)), 3, 2 }, false},
		{"another's annotation", annotate("machine.openshift.io/cluster-api-autoscaler-node-group-max-size"), false},
		{"the Machine API taking charge", func(s *set) { s.Status.AuthoritativeAPI = machinev1.MachineAuthorityMachineAPI }, false},
		{"a hint", annotate(labelsKey), true},
		{"the provider spec", func(s *set) { s.Spec.Template.Spec.ProviderSpec.Value = &runtime.RawExtension{Raw: []byte("{}")} }, true},
		{"a successor of the same name", func(s *set) { s.UID = "next" }, true},
		{"pausing by annotation", annotate("cluster.x-k8s.io/paused"), true},
		{"pausing by condition", func(s *set) {
			s.Status.Conditions = []machinev1.Condition{{Type: "Paused", Status: corev1.ConditionTrue}}
		}, true},
		{"Cluster API taking charge", func(s *set) { s.Status.AuthoritativeAPI = machinev1.MachineAuthorityClusterAPI }, true},
	} {
		before, after := &set{}, &set{}
		c.change(after)
		if matters(event.UpdateEvent{ObjectOld: before, ObjectNew: after}) != c.want || matters(event.UpdateEvent{ObjectOld: after, ObjectNew: before}) != c.want {
			t.Errorf("%s: want %t, done and undone", c.name, c.want)
		}
	}
}

func TestAWarningIsEmittedOnceForAsLongAsItHolds(t *testing.T) {
	recorder := record.NewFakeRecorder(10)
	n := &notifier{recorder: recorder, told: map[types.NamespacedName]notices{}}
	wrong := []warning{{"Reason", "message"}}
	emitted := 0
	for _, step := range []struct {
		name     string
		uid      types.UID
		warnings []warning
		finished bool
		want     int
	}{
		{"at first", "a", wrong, true, 1},
		{"again", "a", wrong, true, 0},
		{"during an outage", "a", nil, false, 0},
		{"after it", "a", wrong, true, 0},
		{"once mended", "a", nil, true, 0},
		{"broken anew", "a", wrong, true, 1},
		{"on a successor of the same name", "b", wrong, true, 1},
	} {
		n.notify(&machinev1.MachineSet{ObjectMeta: metav1.ObjectMeta{UID: step.uid}}, step.warnings, step.finished)
		if emitted += step.want; len(recorder.Events) != emitted {
			t.Fatalf("%s: %d events in all, want %d", step.name, len(recorder.Events), emitted)
		}
	}
}
