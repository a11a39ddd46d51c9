package preflight

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/blueprint"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/lifecycle"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/manifest"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/phrase"
)

const (
	machineKind    = "Machine"
	machineSetKind = "MachineSet"
	specPath       = "spec.providerSpec.value"
)

// subject is a Machine or a MachineSet under check.
type subject struct {
	source manifest.Object
	kind   string
	// set is nil for a Machine.
	set *machinev1.MachineSet
	// facts are those of the Machine, or of one that the set would make.
	facts lifecycle.Facts
	// template leads from the object to that Machine's fields.
	template string

	// outer problems have paths in the object, and inner ones in the provider
	// spec. Those of a rollback are apart, so that they hide none of the others.
	outer, inner v1.Problems
	rollback     []Finding
	gaps         []string
}

// newSubject returns nil for an object of another kind.
func newSubject(object manifest.Object, namespace string) *subject {
	s := &subject{source: object, kind: kindOf(object)}
	machine := &machinev1.Machine{}
	switch s.kind {
	case machineKind:
		s.outer = decode(object.Fields, machine)
	case machineSetKind:
		s.set, s.template = &machinev1.MachineSet{}, "spec.template."
		s.outer = decode(object.Fields, s.set)
		template := s.set.Spec.Template
		machine.Namespace, machine.GenerateName = s.set.Namespace, cmp.Or(s.set.Name, s.set.GenerateName)
		machine.Labels, machine.Annotations, machine.Spec = template.Labels, template.Annotations, template.Spec
	default:
		return nil
	}
	machine.Namespace = cmp.Or(machine.Namespace, namespace)
	s.facts = lifecycle.NewFacts(machine, true)
	s.inner = s.facts.SpecProblems.With(s.facts.Spec.Validate())
	return s
}

// kindOf also recognises an object whose kind or apiVersion is mistyped, which
// would otherwise pass unchecked.
func kindOf(object manifest.Object) string {
	group, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(object.Text("apiVersion"))), "/")
	groups := []string{machinev1.GroupName}
	if group != "" && group != "v1beta1" && len(phrase.Near(group, groups)) == 0 {
		return ""
	}
	kind := strings.TrimSpace(object.Text("kind"))
	for _, known := range []string{machineKind, machineSetKind} {
		if strings.EqualFold(strings.TrimSuffix(kind, "s"), known) {
			return known
		}
	}
	spec, _ := object.Fields["spec"].(map[string]any)
	switch {
	case kind == "ControlPlaneMachineSet" || (kind != "" && group != machinev1.GroupName):
		return ""
	case spec["providerSpec"] != nil:
		return machineKind
	case spec["template"] != nil && group != "":
		return machineSetKind
	default:
		return ""
	}
}

func (s *subject) checkOffline() {
	for _, want := range [][2]string{{"apiVersion", machinev1.GroupVersion.String()}, {"kind", s.kind}} {
		if got := s.source.Text(want[0]); got != want[1] {
			s.outer.Errorf(want[0], "the cluster does not know %s: write %q", phrase.Quote(got), want[1])
		}
	}
	for _, field := range s.source.RepeatedKeys() {
		s.outer.Warnf(field, "the field is given twice, and only the last value counts: remove one")
	}
	s.checkName()
	s.checkMetadata()
	if s.set != nil {
		s.checkSet()
	}
	if s.facts.ControlPlane() && len(s.facts.Spec.LoadBalancerPoolMembers) == 0 {
		s.inner.Warnf("loadBalancerPoolMembers",
			"a control plane Machine with no entries is neither added to the API load balancers nor taken out of them: list its pools before you replace it")
	}
}

func (s *subject) checkName() {
	machine := s.facts.Machine
	switch {
	case machine.Name != "":
		s.outer = s.outer.With(v1.ValidateMachineName(machine.Name))
	case machine.GenerateName != "":
		s.outer = s.outer.With(blueprint.ValidateNamePrefix(machine.GenerateName))
	default:
		s.outer = s.outer.With(v1.Problems{{Field: "metadata.name", Message: "a value is required: give the object a name"}})
	}
}

func (s *subject) checkMetadata() {
	machine := s.facts.Machine
	if field := s.template + "metadata.labels"; machine.Labels[machinev1.MachineClusterIDLabel] == "" && !s.outer.Covers(field+"."+machinev1.MachineClusterIDLabel) {
		s.outer.Warnf(field, "the label %s is missing, and unless the cluster's webhook adds it the Machine is ignored: set it to the infrastructure name",
			machinev1.MachineClusterIDLabel)
	}
	annotations := s.template + "metadata.annotations"
	if _, err := lifecycle.DefaultPolicy().Deadline(machine.Annotations, cloud.Virtual); err != nil {
		s.outer.Warnf(annotations+"."+v1.JoinDeadlineAnnotation, "a stuck instance is never replaced while %v", err)
	}
	misplaced := func(field string, in map[string]string) {
		if _, found := in[v1.JoinDeadlineAnnotation]; found {
			s.outer.Warnf(field+"."+v1.JoinDeadlineAnnotation, "it has no effect here: it belongs in %s", annotations)
		}
	}
	misplaced(s.template+"metadata.labels", machine.Labels)
	misplaced(s.template+"spec.metadata.annotations", machine.Spec.Annotations)
	if s.set != nil {
		misplaced("metadata.annotations", s.set.Annotations)
	}
}

func (s *subject) checkSet() {
	machine := s.facts.Machine
	if fault := SelectorFault(s.set); fault != "" {
		s.outer = s.outer.With(v1.Problems{{Field: "spec.selector", Message: fault}})
	}
	if replicas := ptr.Deref(s.set.Spec.Replicas, 0); replicas < 0 {
		s.outer.Errorf("spec.replicas", "%d is out of range: write 0 or more", replicas)
	}
	if id := ptr.Deref(machine.Spec.ProviderID, ""); id != "" {
		s.outer.Errorf(s.template+"spec.providerID", "every Machine of the set would claim %s: remove the field", phrase.Quote(id))
	}
	if _, found := machine.Annotations[v1.ReplacementAnnotation]; found {
		s.outer.Warnf(s.template+"metadata.annotations."+v1.ReplacementAnnotation, "every Machine of the set would start with its one replacement spent: remove the annotation")
	}
}

// SelectorFault says why a set's selector keeps it from making Machines, or "".
func SelectorFault(set *machinev1.MachineSet) string {
	switch selector, err := metav1.LabelSelectorAsSelector(&set.Spec.Selector); {
	case err != nil:
		return "the selector is invalid, so no Machine is made: " + err.Error()
	case selector.Empty():
		return "the selector is empty, so no Machine is made: list the labels of spec.template.metadata.labels in matchLabels"
	case !selector.Matches(labels.Set(set.Spec.Template.Labels)):
		return "the selector " + phrase.Quote(selector.String()) + " does not match spec.template.metadata.labels, so no Machine is made: give the template those labels"
	default:
		return ""
	}
}

func (s *subject) objectName() string {
	return strings.ToLower(s.kind) + "/" + cmp.Or(s.source.Text("metadata", "name"), s.source.Text("metadata", "generateName"), "(no name)")
}

func (s *subject) findings() []Finding {
	value := s.template + "spec.providerSpec.value"
	problems := slices.Clone(s.outer)
	for _, problem := range s.inner {
		if problem.Field = value + "." + problem.Field; problem.Field == value+".providerSpec" {
			problem.Field = value
		}
		problems = append(problems, problem)
	}

	findings := make([]Finding, len(problems))
	for i, problem := range problems {
		findings[i] = Finding{Severity: Error, Field: problem.Field, Message: problem.Message}
		if problem.Warning {
			findings[i].Severity = Warning
		}
	}
	findings = append(findings, s.rollback...)
	for i := range findings {
		findings[i].Object = s.objectName()
		if s.source.File != "" {
			findings[i].File, findings[i].Line = s.source.File, s.source.Line(findings[i].Field)
		}
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(a.Line, b.Line) })
	return findings
}

// decode fills target with what the API server would keep of the fields.
func decode(fields map[string]any, target any) v1.Problems {
	kept, problems := prune(fields, target)
	data, err := json.Marshal(kept)
	if err == nil {
		err = json.Unmarshal(data, target)
	}
	if err != nil {
		problems.Errorf("metadata", "the object cannot be read: %v", err)
	}
	return problems
}
