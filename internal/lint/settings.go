package lint

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"

	"github.com/openshift/machine-api-provider-ibmcloud/internal/autoscaler"
	"github.com/openshift/machine-api-provider-ibmcloud/internal/ibmapi"
	"github.com/openshift/machine-api-provider-ibmcloud/internal/kube"
	"github.com/openshift/machine-api-provider-ibmcloud/internal/template"
	"github.com/openshift/machine-api-provider-ibmcloud/internal/typo"
	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/lifecycle"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/phrase"
)

const (
	nodeRolePrefix = "node-role.kubernetes.io"

	// A first boot pulls an image, updates the system and restarts.
	shortestJoin          = 5 * time.Minute
	shortestBareMetalJoin = 15 * time.Minute
	// A replacement needs the last 15 minutes of the approval window.
	longestJoin = lifecycle.ApprovalWindow - 15*time.Minute
)

func (c *checker) checkJoinDeadline() {
	field, kind := c.Path("metadata.annotations."+v1.JoinDeadlineAnnotation), cloud.KindOf(c.Template.Spec.Profile)
	deadline, err := lifecycle.DefaultPolicy().Deadline(c.Machine.Annotations, kind)
	value, shortest := phrase.Quote(c.Machine.Annotations[v1.JoinDeadlineAnnotation]), shortestJoin
	if kind == cloud.BareMetal {
		shortest = shortestBareMetalJoin
	}
	switch {
	case err != nil:
		c.Warnf(field, "a stuck instance is never replaced while %v", err)
	case deadline > 0 && deadline < shortest:
		c.Warnf(field, "%s is less than a healthy server takes to join, so each one is replaced while it boots: write at least \"%.0fm\"", value, shortest.Minutes())
	case deadline >= longestJoin:
		c.Warnf(field, "%s leaves a successor no time within the two hours in which its CSR is approved, so nothing is ever replaced: write less than \"%.0fm\", or \"off\"",
			value, longestJoin.Minutes())
	}
}

// checkPlacesOfKeys finds the keys that mean something, but not where they stand.
func (c *checker) checkPlacesOfKeys() {
	onMachine := c.Path("metadata.annotations")
	homes := map[string]string{v1.JoinDeadlineAnnotation: onMachine, template.DoNotRollAnnotation: onMachine}
	if c.Set != nil {
		for _, key := range append(autoscaler.HintKeys(), template.RolloutAnnotation, autoscaler.MinSizeKey, autoscaler.MaxSizeKey) {
			homes[key] = "metadata.annotations"
		}
	}
	for _, field := range c.keyedFields() {
		for _, key := range field.keys() {
			home := homes[key]
			if strings.HasPrefix(key, nodeRolePrefix+"/") && field.path == c.Path("metadata.labels") {
				home = c.Path("spec.metadata.labels")
			}
			if home != "" && home != field.path && !c.has(home, key) {
				c.Warnf(field.pathOf(key), "it has no effect here: it belongs in %s", home)
			}
		}
	}
	if _, found := c.Machine.Annotations[template.RolloutAnnotation]; found && c.Set == nil && len(c.Machine.OwnerReferences) == 0 {
		c.Warnf(onMachine+"."+template.RolloutAnnotation, "it has no effect here: it belongs on a MachineSet")
	}
}

func (o Object) has(path, key string) bool {
	return slices.ContainsFunc(o.keyedFields(), func(field keyedField) bool {
		_, found := field.entries[key]
		return found && field.path == path
	})
}

// checkSpelling finds the free text that is one slip from a word with a meaning.
func (c *checker) checkSpelling() {
	suspect := func(field, value string, known ...string) {
		if meant := typo.Of(value, known...); meant != "" {
			c.Warnf(field, "%s means nothing to the cluster: did you mean %q?", phrase.Quote(value), meant)
		}
	}
	keys := append(autoscaler.HintKeys(), autoscaler.MinSizeKey, autoscaler.MaxSizeKey,
		machinev1.MachineClusterIDLabel, roleLabel, typeLabel, setLabel,
		v1.JoinDeadlineAnnotation, v1.ReplacementAnnotation, v1.InstanceGoneAnnotation, template.RolloutAnnotation, template.DoNotRollAnnotation,
		"machine.openshift.io/delete-machine", "machine.openshift.io/exclude-node-draining", "cluster.x-k8s.io/paused")
	suspectKey := func(field, key string) {
		suspect(field, key, keys...)
		if prefix, role, _ := strings.Cut(key, "/"); prefix == nodeRolePrefix && !isVariant(role) {
			suspect(field, role, "worker", "infra", "master", "control-plane")
		} else {
			suspect(field, prefix, nodeRolePrefix)
		}
	}
	for _, field := range c.keyedFields() {
		for _, key := range field.keys() {
			suspectKey(field.pathOf(key), key)
			if value := field.entries[key]; (key == roleLabel || key == typeLabel) && !isVariant(value) {
				suspect(field.pathOf(key), value, "worker", "infra", "master")
			}
		}
	}
	for i, taint := range c.Machine.Spec.Taints {
		suspectKey(c.Path("spec.taints["+strconv.Itoa(i)+"].key"), taint.Key)
	}
	suspect("metadata.namespace", c.meta().Namespace, kube.Namespace)

	spec := c.Template.Spec
	if meant := typo.Of(spec.Region, ibmapi.KnownRegions()...); meant != "" {
		c.Warnf(c.SpecPath("region"), "%s is not a known region: did you mean %q?", phrase.Quote(spec.Region), meant)
	}
	if number, inRegion := strings.CutPrefix(spec.Zone, spec.Region+"-"); inRegion && len(number) <= 2 && (len(number) != 1 || number < "1" || number > "9") {
		c.Warnf(c.SpecPath("zone"), "%s does not end with a zone's number: did you mean %s?", phrase.Quote(spec.Zone), phrase.Quote(spec.Region+"-1"))
	}
}

// isVariant is true for a name such as worker2, which is chosen and not mistyped.
func isVariant(name string) bool { return strings.ContainsAny(name, "0123456789") }

// CheckSecretNames is for a caller that cannot look whether the secrets exist.
func (o Object) CheckSecretNames() v1.Problems {
	var problems v1.Problems
	for _, secret := range [][3]string{
		{"userDataSecret.name", o.Template.UserDataSecret(), workerUserData},
		{"credentialsSecret.name", o.Template.CredentialsSecret(), "ibmcloud-credentials"},
	} {
		if field, name, usual := secret[0], secret[1], secret[2]; typo.Of(name, usual) != "" && !isVariant(name) {
			problems.Warnf(o.SpecPath(field), "Machines wait unless there is a secret %s: did you mean %q?", phrase.Quote(name), usual)
		}
	}
	return problems
}

func (c *checker) checkAutoscalerBounds() {
	bounds := map[string]uint64{}
	for _, key := range []string{autoscaler.MinSizeKey, autoscaler.MaxSizeKey} {
		value, found := c.Set.Annotations[key]
		if number, err := strconv.ParseUint(value, 10, 31); err == nil {
			bounds[key] = number
		} else if found {
			c.Warnf("metadata.annotations."+key, "the autoscaler cannot read %s, and leaves the set alone: write a whole number", phrase.Quote(value))
		}
	}
	if lowest, highest := bounds[autoscaler.MinSizeKey], bounds[autoscaler.MaxSizeKey]; len(bounds) == 2 && lowest > highest {
		c.Warnf("metadata.annotations."+autoscaler.MaxSizeKey, "%d is below the minimum, so the autoscaler leaves the set alone: write at least %d", highest, lowest)
	}
}

// CheckHints finds the autoscaler's hints that the controller would rewrite. With
// a zero profile it goes by the zone alone.
func (o Object) CheckHints(profile cloud.Profile) v1.Problems {
	if o.Set == nil || o.Template.Problems.Covers("zone") {
		return nil
	}
	var problems v1.Problems
	changes := autoscaler.Changes(o.Set, profile, o.Template.Spec.Zone)
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		if value, found := o.Set.Annotations[key]; found {
			problems.Warnf("metadata.annotations."+key, "the controller would rewrite %s to %s, and a tool that applies this file would put it back: write that, or remove the annotation",
				phrase.Quote(value), phrase.Quote(changes[key]))
		}
	}
	return problems
}

// CheckFallbacks compares the fallback profiles with the first, as the cloud describes them.
func (o Object) CheckFallbacks(profiles []cloud.Profile) v1.Problems {
	var problems v1.Problems
	first, isAutoscaled := profiles[0], o.meta().Annotations[autoscaler.MaxSizeKey] != ""
	for _, fallback := range profiles[1:] {
		field := o.SpecPath("fallbackProfiles[" + strconv.Itoa(slices.Index(o.Template.Spec.FallbackProfiles, fallback.Name)) + "]")
		switch {
		case slices.ContainsFunc(o.WithSpecPaths(o.Template.Problems), func(p v1.Problem) bool { return p.Field == field }):
		case first.GPUManufacturer != "" && (!strings.EqualFold(fallback.GPUManufacturer, first.GPUManufacturer) || fallback.GPUs > 0 && fallback.GPUs < first.GPUs):
			problems.Warnf(field, "%q lacks the GPUs of profile %q, so the pods that need them could not run on it: list only profiles with as many GPUs of that make", fallback.Name, first.Name)
		case isAutoscaled && (fallback.VCPUs > 0 && fallback.VCPUs < first.VCPUs || fallback.MemoryGiB > 0 && fallback.MemoryGiB < first.MemoryGiB):
			problems.Warnf(field, "%q is smaller than profile %q, so the pods that the autoscaler adds it for may not fit: list only profiles that are at least as large", fallback.Name, first.Name)
		}
	}
	return problems
}
