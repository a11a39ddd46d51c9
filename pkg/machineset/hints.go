package machineset

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
)

// The autoscaler reads both generations of keys, and the newer one wins.
const (
	oldCPUKey    = "machine.openshift.io/vCPU"
	oldMemoryKey = "machine.openshift.io/memoryMb"
	oldGPUKey    = "machine.openshift.io/GPU"

	cpuKey    = "capacity.cluster-autoscaler.kubernetes.io/cpu"
	memoryKey = "capacity.cluster-autoscaler.kubernetes.io/memory"
	gpuKey    = "capacity.cluster-autoscaler.kubernetes.io/gpu-count"
	labelsKey = "capacity.cluster-autoscaler.kubernetes.io/labels"
)

func hintKeys() []string {
	return []string{oldCPUKey, oldMemoryKey, oldGPUKey, cpuKey, memoryKey, gpuKey, labelsKey}
}

// hints returns the annotations that describe a Node of the profile, given the
// set's present labels annotation. What the cloud does not state is left out,
// so that a person can supply it.
func hints(profile cloud.Profile, zone, labels string) map[string]string {
	annotations := map[string]string{}
	// The autoscaler takes every GPU for NVIDIA's, and would scale up a pool of
	// any other make for pods that can never run on it.
	if !strings.EqualFold(profile.GPUManufacturer, "nvidia") {
		annotations[oldGPUKey], annotations[gpuKey] = "0", "0"
	} else if profile.GPUs > 0 {
		gpus := strconv.FormatInt(profile.GPUs, 10)
		annotations[oldGPUKey], annotations[gpuKey] = gpus, gpus
	}
	if profile.VCPUs > 0 {
		cpus := strconv.FormatInt(profile.VCPUs, 10)
		annotations[oldCPUKey], annotations[cpuKey] = cpus, cpus
	}
	if profile.MemoryGiB > 0 {
		annotations[oldMemoryKey] = strconv.FormatInt(profile.MemoryGiB*1024, 10)
		// Without its unit, this one would be read as bytes.
		annotations[memoryKey] = strconv.FormatInt(profile.MemoryGiB, 10) + "Gi"
	}

	labels = withLabel(labels, corev1.LabelArchStable, profile.Architecture)
	labels = withLabel(labels, corev1.LabelTopologyZone, zone)
	if labels != "" {
		annotations[labelsKey] = labels
	}
	return annotations
}

// withLabel sets one key in a comma-separated list of key=value. The other
// entries keep their order, so that two writers do not undo each other for ever.
func withLabel(list, key, value string) string {
	if value == "" {
		return list
	}
	var entries []string
	label := key + "=" + value
	for entry := range strings.SplitSeq(list, ",") {
		name, _, _ := strings.Cut(entry, "=")
		if strings.TrimSpace(name) == key {
			entry = label
		}
		if entry = strings.TrimSpace(entry); entry != "" && !slices.Contains(entries, entry) {
			entries = append(entries, entry)
		}
	}
	if !slices.Contains(entries, label) {
		entries = append(entries, label)
	}
	return strings.Join(entries, ",")
}
