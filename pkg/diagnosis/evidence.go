package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/lifecycle"
)

const (
	maxEvents = 8
	maxPods   = 5
)

func (r reading) evidence() []Clue {
	clues := []Clue{{"Instance", r.describeServer()}}
	if r.machine.Status.NodeRef == nil && r.server != nil && r.machine.DeletionTimestamp == nil {
		clues = append(clues,
			clue("User data", r.Facts.UserData, r.describeUserData),
			clue("CSR", r.Facts.CSR, r.describeCSR),
			clue("Node", r.Facts.Nodes, r.describeStrayNode),
			Clue{"Deadline", r.describeDeadline()})
		for _, check := range r.Facts.HealthChecks.Value {
			clues = append(clues, Clue{"Health check", fmt.Sprintf("%s allows %s for a Node to appear", check.Name, Span(check.StartupTimeout))})
		}
	}
	if r.Node != nil {
		state := "not Ready"
		if readiness(r.Node).Status == corev1.ConditionTrue {
			state = "Ready"
		}
		clues = append(clues, Clue{"Node", r.Node.Name + ", " + state})
	}
	for _, pod := range r.Pods[:min(len(r.Pods), maxPods)] {
		state := "not evicted yet"
		if pod.Terminating {
			state = "terminating"
		} else if pod.Budget != "" {
			state = "held by budget " + pod.Budget
		}
		clues = append(clues, Clue{"Pod", pod.Namespace + "/" + pod.Name + ", " + state})
	}
	if r.reason != "" {
		clues = append(clues, Clue{"Reason", r.reason})
	}
	return slices.DeleteFunc(clues, func(c Clue) bool { return c.Found == "" })
}

func clue[T any](about string, fact lifecycle.Fact[T], describe func() string) Clue {
	switch {
	case !fact.Known:
		return Clue{}
	case fact.Err != nil:
		return Clue{about, "unknown"}
	default:
		return Clue{about, describe()}
	}
}

func (r reading) describeServer() string {
	if r.server == nil {
		return "none"
	}
	parts := slices.Concat([]string{r.server.ID, string(r.server.State), r.server.Profile}, r.server.Addresses)
	if r.server.CreatedAt.IsZero() {
		return strings.Join(parts, ", ") + " (as last recorded)"
	}
	return strings.Join(parts, ", ")
}

func (r reading) describeUserData() string {
	if r.Facts.UserData.Value.Remote {
		return "Ignition that fetches its config from a server"
	}
	return "not Ignition with an http(s) source"
}

func (r reading) describeCSR() string {
	switch csr := r.csr(); {
	case csr == nil:
		return "none from this instance"
	case csr.Approved:
		return csr.Name + ", approved"
	default:
		return csr.Name + ", not approved"
	}
}

func (r reading) describeStrayNode() string {
	if node := r.strayNode(); node != nil {
		return fmt.Sprintf("%s, not linked, with provider ID %q", node.Name, node.ProviderID)
	}
	return "none with its name, provider ID or address"
}

func (r reading) describeDeadline() string {
	if r.deadline() == 0 {
		return "off"
	}
	_, annotated := r.machine.Annotations[v1.JoinDeadlineAnnotation]
	if !annotated && r.Facts.Status.JoinDeadline == "" {
		return Span(r.deadline()) + " of running (assumed)"
	}
	return Span(r.deadline()) + " of running"
}

// warnings adds the conditions that hold nothing up.
func (r reading) warnings(d Diagnosis) []string {
	warnings := d.Warnings
	hasty := len(r.hastyHealthChecks()) > 0
	for _, c := range r.Facts.Status.Conditions {
		switch sideJob := c.Type == v1.TagsAttached || c.Type == v1.LoadBalancersReady; {
		case r.machine.DeletionTimestamp != nil || r.failed():
		case sideJob && c.Status == corev1.ConditionFalse, c.Type == v1.SpecWarning, c.Type == v1.HealthCheckConflict && hasty && d.Verdict != HealthCheckFirst:
			warnings = append(warnings, string(c.Type)+": "+c.Message)
		}
	}
	if r.reason == string(lifecycle.ReasonJoinDeadlineInvalid) && !strings.Contains(d.Summary, r.message) {
		warnings = append(warnings, r.message)
	}
	return warnings
}

// timeline rests on what is stored, since events expire. They add the rest.
func (r reading) timeline(d Diagnosis) []Moment {
	moments := []Moment{{r.machine.CreationTimestamp.Time, "Machine created"}}
	add := func(at time.Time, format string, args ...any) {
		if !at.IsZero() {
			moments = append(moments, Moment{at, fmt.Sprintf(format, args...)})
		}
	}
	for _, event := range r.tellingEvents(d) {
		what := event.Message
		if event.Type == corev1.EventTypeWarning {
			what = event.Reason + ": " + what
		}
		add(cmp.Or(event.FirstTimestamp.Time, event.CreationTimestamp.Time), "%s", what)
	}
	if attempt := lifecycle.ParseAttempt(r.machine.Annotations[v1.ReplacementAnnotation]); attempt.InstanceID != "" {
		add(attempt.RequestedAt, "replacement of instance %s requested", attempt.InstanceID)
	}
	if r.server != nil {
		add(r.server.CreatedAt.Truncate(time.Second), "created instance %s", r.server.ID)
	}
	if since := r.status.RunningSince; since != nil {
		add(since.Time, "instance seen running")
	}
	if csr := r.csr(); csr != nil {
		add(csr.CreatedAt, "kubelet sent CSR %s", csr.Name)
	}
	if joined := r.Facts.Status.Condition(v1.NodeJoined); joined.Status == corev1.ConditionTrue {
		add(joined.LastTransitionTime.Time, "Node joined")
	}
	if waiting := r.Facts.Status.Condition(v1.Waiting); waiting.Reason != "" {
		add(waiting.LastProbeTime.Time, "began to wait: %s", waiting.Reason)
	}
	if deleted := r.machine.DeletionTimestamp; deleted != nil {
		add(deleted.Time, "deletion requested")
	} else if r.failed() && r.machine.Status.LastUpdated != nil {
		add(r.machine.Status.LastUpdated.Time, "Machine failed")
	}

	// Stored times are rounded up and clocks differ, but all of that has happened.
	for i := range moments {
		if moments[i].At.After(r.Now) {
			moments[i].At = r.Now.Truncate(time.Second)
		}
	}

	if check, ok := r.nextHealthCheck(); ok && check.Name != "" {
		add(r.healthCheckActsAt(check), "health check %s deletes the Machine, unless it has joined", check.Name)
	}
	if !d.ReplaceAt.IsZero() {
		add(d.ReplaceAt, "instance is replaced, unless it has joined")
	} else if r.reason == string(lifecycle.ReasonWaitingForNode) || d.Verdict == Exhausted {
		add(r.dueAt(), "join deadline ends")
	}

	for i := range moments {
		moments[i].At = moments[i].At.UTC()
	}
	slices.SortStableFunc(moments, func(a, b Moment) int { return a.At.Compare(b.At) })
	return moments
}

// tellingEvents leaves out what the rest of the diagnosis says.
func (r reading) tellingEvents(d Diagnosis) []corev1.Event {
	events := slices.DeleteFunc(slices.Clone(r.Events), func(e corev1.Event) bool {
		switch lifecycle.Reason(e.Reason) {
		case lifecycle.ReasonCreated:
			return r.server != nil && !r.server.CreatedAt.IsZero() && strings.Contains(e.Message, r.server.ID)
		case lifecycle.ReasonAdopted, lifecycle.ReasonDeletingInstance, lifecycle.ReasonInstanceGivenBack:
			return false
		case lifecycle.ReasonInstanceStuck, lifecycle.ReasonHealthCheckFirst, lifecycle.ReasonSpecNotUnderstood:
			return true
		default:
			return e.Type != corev1.EventTypeWarning || e.Reason == r.reason || strings.Contains(d.Summary, e.Message)
		}
	})
	return events[max(len(events)-maxEvents, 0):]
}

// when gives a time both ways: "at 14:05:00 UTC (in 7m)".
func (r reading) when(t time.Time) string {
	return fmt.Sprintf("at %s UTC (%s)", TimeOfDay(t, r.Now), Relative(t, r.Now))
}

// TimeOfDay formats a time in UTC, as the controller's messages and logs do,
// with its date if that is not today's.
func TimeOfDay(t, now time.Time) string {
	if t = t.UTC(); t.Format(time.DateOnly) != now.UTC().Format(time.DateOnly) {
		return t.Format(time.DateTime)
	}
	return t.Format(time.TimeOnly)
}

// Relative returns "3m ago" or "in 3m".
func Relative(t, now time.Time) string {
	if t.After(now) {
		return "in " + Span(t.Sub(now))
	}
	return Span(now.Sub(t)) + " ago"
}

// Span formats a duration as kubectl does an age.
func Span(d time.Duration) string { return duration.HumanDuration(max(d, 0)) }

// Count returns "1 pod" or "2 pods".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
