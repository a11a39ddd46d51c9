package v1

import (
	"cmp"
	"fmt"

	"github.com/openshift/machine-api-provider-ibmcloud/pkg/phrase"
)

// DefaultVolumeProfile is the profile of a volume that names none.
const DefaultVolumeProfile = "general-purpose"

const maxAdditionalVolumes = 12

// volumeLimits are what IBM documents for a volume profile, with sizes in GiB.
type volumeLimits struct {
	minBoot, maxBoot int64
	minData, maxData int64
	// tiered profiles derive their IOPS from the size, and all of the first
	// generation their bandwidth from the IOPS.
	tiered, firstGeneration bool
}

// limitsOf reports false for a profile that IBM may have added since, which is
// left to the cloud to judge.
func limitsOf(profile string) (volumeLimits, bool) {
	switch profile {
	case DefaultVolumeProfile, "5iops-tier", "10iops-tier", "custom":
		return volumeLimits{minBoot: 10, maxBoot: 250, minData: 10, maxData: 16000, tiered: profile != "custom", firstGeneration: true}, true
	case "sdp":
		return volumeLimits{minBoot: 10, maxBoot: 32000, minData: 1, maxData: 32000}, true
	default:
		return volumeLimits{}, false
	}
}

func (v *validator) bootVolume(boot IBMCloudMachineBootVolume) {
	v.volume("bootVolume", true, AdditionalVolume{
		SizeGiB: boot.SizeGiB, Profile: boot.Profile, Iops: boot.Iops, Bandwidth: boot.Bandwidth, EncryptionKey: boot.EncryptionKey,
	})
}

func (v *validator) additionalVolumes(volumes []AdditionalVolume) {
	if len(volumes) > maxAdditionalVolumes {
		v.Errorf("additionalVolumes", "%d volumes are too many for one instance: list at most %d", len(volumes), maxAdditionalVolumes)
	}
	first := make(map[string]int)
	for i, volume := range volumes {
		field := fmt.Sprintf("additionalVolumes[%d]", i)
		if j, repeated := first[volume.Name]; repeated {
			v.Errorf(field+".name", "%q is the name of additionalVolumes[%d] too: give each volume its own", volume.Name, j)
		} else if v.label(field+".name", volume.Name, "data") {
			first[volume.Name] = i
		}
		if volume.SizeGiB == 0 {
			v.Errorf(field+".sizeGiB", "a value is required: give the volume's size, such as 100")
		}
		v.volume(field, false, volume)
	}
}

func (v *validator) volume(field string, boot bool, volume AdditionalVolume) {
	profile := cmp.Or(volume.Profile, DefaultVolumeProfile)
	v.label(field+".profile", profile, DefaultVolumeProfile)
	v.crn(field+".encryptionKey", volume.EncryptionKey)

	limits, known := limitsOf(profile)
	lowest, highest := limits.minData, limits.maxData
	if boot {
		lowest, highest = limits.minBoot, limits.maxBoot
	}
	if known && volume.SizeGiB != 0 {
		v.between(field+".sizeGiB", volume.SizeGiB, lowest, highest, " for volume profile "+phrase.Quote(profile))
	} else {
		v.notNegative(field+".sizeGiB", volume.SizeGiB)
	}

	v.notNegative(field+".iops", volume.Iops)
	v.notNegative(field+".bandwidth", volume.Bandwidth)
	if limits.tiered && volume.Iops > 0 {
		v.Warnf(field+".iops", `the cloud is likely to refuse %d, because %s.profile %q derives IOPS from the size: remove it, or set the profile to "custom" or "sdp"`,
			volume.Iops, field, profile)
	}
	if limits.firstGeneration && volume.Bandwidth > 0 {
		v.Warnf(field+".bandwidth", `the cloud is likely to refuse %d, because %s.profile %q derives bandwidth from IOPS: remove it, or set the profile to "sdp"`,
			volume.Bandwidth, field, profile)
	}
}

func (v *validator) notNegative(field string, value int64) {
	if value < 0 {
		v.Errorf(field, "%d is out of range: write a positive number", value)
	}
}
