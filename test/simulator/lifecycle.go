package simulator

import (
	"cmp"
	"net/http"
	"slices"
	"time"
)

// enter gives a server a status, and schedules whatever follows from it.
func (c *Cloud) enter(s *server, status Status, reason string) {
	c.change(s, func(st *state) {
		st.status, st.reason = status, reason
		st.addressed = st.addressed || status == Starting && c.settings.AddressTime == 0
	})
	s.poweringOff = false
	if status == Running && s.RunningAt.IsZero() {
		s.RunningAt = c.now
	}
	c.replan(s)
}

// replan schedules the next step of a server, in place of any planned before.
func (c *Cloud) replan(s *server) {
	s.plan++
	plan := s.plan
	then := func(sinceBeginning time.Duration, step func()) {
		c.at(s.began.Add(sinceBeginning), func() {
			if s.plan == plan {
				step()
			}
		})
	}
	boot := cmp.Or(s.BootTime, s.takes)
	switch status := s.status(); {
	case status == Pending && s.HoldPending:
	case s.isBooting() && s.FailBoot != "":
		if s.current().reason != s.FailBoot {
			then(boot/4, func() { c.enter(s, cmp.Or(s.FailBootAs, Failed), s.FailBoot) })
		}
	case status == Pending:
		then(boot/4, func() { c.enter(s, Starting, "") })
	case status == Starting && !s.HoldBoot:
		then(boot, func() { c.enter(s, Running, "") })
	case status == Stopping || s.poweringOff:
		then(s.takes, func() { c.enter(s, Stopped, "") })
	case status == Deleting && !s.HoldDelete:
		then(cmp.Or(s.DeleteTime, s.takes), func() { c.finishDeleting(s) })
	}
}

func (s *server) isBooting() bool { return s.status() == Pending || s.status() == Starting }

func (c *Cloud) beginBoot(s *server, status Status) {
	s.began, s.takes = c.now, c.settings.BootTime
	if s.Kind == BareMetal {
		s.takes = c.settings.BareMetalBootTime
	}
	c.enter(s, status, "")
	if !s.current().addressed && c.settings.AddressTime > 0 {
		c.after(c.settings.AddressTime, func() {
			if s.status() != Failed && s.status() != Deleted {
				c.change(s, func(st *state) { st.addressed = true })
			}
		})
	}
}

func (c *Cloud) beginStop(s *server) {
	s.began, s.takes = c.now, c.settings.StopTime
	if s.Kind == Virtual {
		c.enter(s, Stopping, "")
		return
	}
	s.poweringOff = true
	c.replan(s)
}

func (c *Cloud) beginDelete(s *server, reason string) {
	s.began, s.takes, s.DeletingAt = c.now, c.settings.DeleteTime, c.now
	c.enter(s, Deleting, reason)
}

func (c *Cloud) finishDeleting(s *server) {
	if s.FailDeletes > 0 {
		s.FailDeletes--
		c.enter(s, Failed, "")
		return
	}
	s.DeletedAt = c.now
	c.enter(s, Deleted, "")
	c.remove(s.entry)
	c.releaseVolumes(s)
	c.releaseInterfaces(s)
	if c.settings.DeleteRemovesMembers {
		c.dropMembersOf(s)
	}
}

func (c *Cloud) withServer(kind collection, serve func(*call, *server) reply) handler {
	return c.under(kind, func(r *call, e *entry) reply {
		if e.server.current().suspended {
			return refuse(cmp.Or(c.settings.SuspendedStatus, http.StatusConflict), "resource_suspended",
				"The %s is suspended, and cannot be changed.", kind.noun()).reply()
		}
		return serve(r, e.server)
	})
}

func conflict(s *server, action string) reply {
	return refuse(http.StatusConflict, string(s.entry.kind)+"_"+action+"_conflict",
		"Cannot %s the %s while its status is %s.", action, s.entry.kind.noun(), s.status()).reply()
}

func (c *Cloud) deleteServer(_ *call, s *server) reply {
	accepted, deletable := http.StatusNoContent, []Status{Running, Stopped, Failed}
	if s.Kind == BareMetal {
		accepted, deletable = http.StatusAccepted, []Status{Stopped, Failed}
	}
	switch repeated := c.settings.RepeatedDeleteStatus; {
	case slices.Contains(deletable, s.status()), s.Kind == Virtual && s.isBooting() && c.settings.DeleteWhileStarting:
		c.beginDelete(s, "")
	case s.status() != Deleting || repeated == 0 || repeated == http.StatusConflict:
		return conflict(s, "delete")
	case repeated >= http.StatusBadRequest:
		return (&Fault{Status: repeated}).refusal().reply()
	}
	return reply{status: accepted}
}

type actionRequest struct {
	Type  *string `json:"type"`
	Force bool    `json:"force"`
}

func decodeAction(r *call, types ...string) (action string, force bool, _ *refusal) {
	request, refused := decode[actionRequest](r.body)
	if refused != nil {
		return "", false, refused
	}
	if request.Type == nil {
		return "", false, missing("type")
	}
	return *request.Type, request.Force, checkEnum("type", request.Type, types...)
}

func (c *Cloud) actOnInstance(r *call, s *server) reply {
	action, force, refused := decodeAction(r, "start", "stop")
	switch {
	case refused != nil:
		return refused.reply()
	case action == "start" && s.status() == Stopped:
		c.beginBoot(s, Starting)
	case action == "stop" && (s.status() == Running || force && s.isBooting() && !c.settings.RefuseForcedStop):
		c.beginStop(s)
	default:
		return conflict(s, action)
	}
	id := c.uuid()
	return respond(http.StatusCreated, document{
		"id": id, "href": c.reference(s.entry).Href + "/actions/" + id, "type": action, "status": "pending", "created_at": timestamp(c.now),
	})
}

func (c *Cloud) stopBareMetal(r *call, s *server) reply {
	how, _, refused := decodeAction(r, "soft", "hard")
	switch {
	case refused != nil:
		return refused.reply()
	case s.status() != Running:
		return conflict(s, "stop")
	case !s.poweringOff && (how == "hard" || !s.IgnoreSoftStop):
		c.beginStop(s)
	}
	return reply{status: http.StatusNoContent}
}

func (c *Cloud) startBareMetal(_ *call, s *server) reply {
	if s.status() != Stopped {
		return conflict(s, "start")
	}
	c.beginBoot(s, Starting)
	return reply{status: http.StatusNoContent}
}
