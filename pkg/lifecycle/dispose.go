package lifecycle

import (
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
)

// dispose decides for a Machine that is being deleted.
func (d *draft) dispose(id identity) Decision {
	f := d.facts
	switch id.standing {
	case owned:
		// Recording a second instance would lose track of the first one's Node.
		if recorded := f.RecordedID(); recorded != "" && recorded != id.server.ID && !f.retired() && d.machine.Status.NodeRef == nil {
			if decision, busy := d.removeLeftNode(f.NamedNode, NeedNamedNode); busy {
				return decision
			}
		}
		d.recordFound(id.server)
		return d.tearDown("its Machine is deleted")
	case disowned:
		// The machine controller would delete the other Machine's Node.
		d.machine.Status.NodeRef = nil
		return d.release("its instance is another Machine's")
	case unknown:
		neverLaunched := f.mayLaunch() && !f.LaunchInDoubt() && !f.hadNode()
		if id.err.Class == cloud.Retry || !neverLaunched {
			return d.backOff(id.err)
		}
		return d.release("no launch is noted, and the cloud cannot be searched: " + id.err.Message)
	case nameHeld:
		// It may be this Machine's, and its deletion may yet fail.
		if samePlace(id.server.Location, f.Namesakes.Value.Location) {
			return d.wait(id.why, d.now.Add(lookAgainAfter))
		}
	case absent:
		if !f.Namesakes.Value.Live {
			return f.ask(NeedLiveNamesakes)
		}
	case gone, conflict:
	}

	if id.standing != gone && f.launchUnsettled() {
		return d.awaitLaunch()
	}
	d.leaving = true
	if d.inPools() {
		return d.awaitPools()
	}
	// The machine controller removes a linked Node; this one was never linked.
	if f.RecordedID() != "" && d.machine.Status.NodeRef == nil && id.standing != conflict {
		if decision, busy := d.removeLeftNode(f.NamedNode, NeedNamedNode); busy {
			return decision
		}
	}
	if id.standing == gone {
		if decision, busy := d.seekSecondInstance(); busy {
			return decision
		}
	}
	return d.release("it has no instance")
}

func (d *draft) release(because string) Decision {
	return d.take(Release, info(ReasonReleased, "letting the Machine go: %s", because))
}
