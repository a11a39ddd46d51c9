package lifecycle

import (
	machinev1 "github.com/openshift/api/machine/v1beta1"
)

// withAssumptions serves a caller that was written for format version 1, and
// would never answer a Need that came later. What it has not given is assumed,
// as that version did.
func (f *Facts) withAssumptions() *Facts {
	if f.AnswersAllNeeds {
		return f
	}
	full := *f
	full.Status = f.Status.DeepCopy()
	migrate(full.Status)
	assume(&full.Cluster, f.Machine.Labels[machinev1.MachineClusterIDLabel])
	assume(&full.GroupVisible, true)
	assume(&full.TaggedNamesakes, nil)
	assume(&full.Autoscaler, nil)
	assume(&full.JoinPath, JoinPath{Live: true})
	assume(&full.RetainedVolumes, nil)
	return &full
}

func assume[T any](fact *Fact[T], value T) {
	if !fact.Known {
		*fact = Learn(value, nil)
	}
}
