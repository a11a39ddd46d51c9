package lifecycle

import "time"

// checkJoinPath begins a hold if a fault is proven that would stop a successor
// too. What cannot be read proves nothing, and begins none.
func (b *decisionBuilder) checkJoinPath() *blocker {
	switch path := b.facts.JoinPath; {
	case !path.Known:
		return &blocker{need: NeedJoinPath}
	case path.Err != nil:
		return nil
	case path.Value.Fault != nil:
		b.status.JoinHold = path.Value.Fault.DeepCopy()
		return b.held()
	case !path.Value.Live:
		return &blocker{need: NeedLiveJoinPath}
	default:
		return nil
	}
}

// checkHoldEnded blocks until a successful read no longer shows the fault, and
// the instance has then had a third of its deadline to join by itself.
func (b *decisionBuilder) checkHoldEnded() *blocker {
	if b.isHeld() {
		switch path := b.facts.JoinPath; {
		case !path.Known:
			return &blocker{need: NeedJoinPath}
		case path.Err != nil:
			return b.held()
		case path.Value.Fault != nil:
			return b.checkJoinPath()
		case !path.Value.Live:
			return &blocker{need: NeedLiveJoinPath}
		}
		b.status.JoinHold.ClearedAt = b.stamp()
	}
	if until := b.graceEndsAt(); b.now.Before(until) {
		return b.notDueUntil(until)
	}
	return nil
}

// graceEndsAt is zero unless a hold has ended.
func (b *decisionBuilder) graceEndsAt() time.Time {
	if hold := b.status.JoinHold; hold != nil && hold.ClearedAt != nil {
		return hold.ClearedAt.Add(b.deadline() / 3)
	}
	return time.Time{}
}

func (b *decisionBuilder) isHeld() bool {
	return b.status.JoinHold != nil && b.status.JoinHold.ClearedAt == nil
}

func (b *decisionBuilder) held() *blocker {
	hold := b.status.JoinHold
	return &blocker{until: b.now.Add(JoinPathInterval), why: warning(ReasonJoinBlocked,
		"%s: %s; a new instance could not join either, so %s is kept and the attempt is not spent; `oc ibmcloud explain` gives the command that mends it",
		hold.Code, hold.Summary, b.server.ID)}
}
