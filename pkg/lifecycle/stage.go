package lifecycle

// Stage is where a Machine is in its life.
type Stage string

// The stages.
const (
	// StageLaunching has no instance, and may get one.
	StageLaunching Stage = "Launching"
	// StageWaiting has an instance, and has never had a Node.
	StageWaiting Stage = "Waiting"
	// StageJoined has had a Node.
	StageJoined Stage = "Joined"
	// StageRetiring is losing a stuck or failed instance, and stays.
	StageRetiring Stage = "Retiring"
	// StageFailed is in the Failed phase, or about to be for want of its instance.
	StageFailed Stage = "Failed"
	// StageDeleting has been deleted.
	StageDeleting Stage = "Deleting"
)

// Stage goes by what the Machine records.
func (f *Facts) Stage() Stage {
	switch {
	case f.Machine.DeletionTimestamp != nil:
		return StageDeleting
	case f.failed():
		return StageFailed
	case f.awaitsSuccessor():
		return StageRetiring
	case f.mayLaunch():
		return StageLaunching
	case f.hadNode():
		return StageJoined
	default:
		return StageWaiting
	}
}
