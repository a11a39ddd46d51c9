package scenarios

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/openshift/machine-api-provider-ibmcloud/test/cluster"
)

func TestDeletingAMachineNamesTheVolumesThatItLeaves(t *testing.T) {
	s := newTrial(t, cluster.WorldOptions{})
	s.Run(cluster.ControllerOptions{})
	machine := s.typed("storage", "additionalVolumes: [{name: scratch, sizeGiB: 10}, {name: data, sizeGiB: 20, retain: true}]")
	s.Create(machine)
	s.runs(machine.Name)

	s.Delete(machine)
	s.AwaitGone(machine)
	left := s.Cloud.Volumes()
	s.expect(left).To(HaveLen(1))
	s.eventually(func() []corev1.Event { return s.Events(machine.Name) }).Should(ContainElement(And(
		HaveField("Reason", "VolumesRetained"),
		HaveField("Message", HaveSuffix(": "+left[0].Name)),
	)))
}
