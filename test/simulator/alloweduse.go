package simulator

import (
	gotoken "go/token"
	"go/types"
	"strconv"
	"strings"
)

// checkAllowedUse holds a server to its image's expression. That is CEL without
// functions, and so a constant expression of Go once the variables are filled in.
func (l *launch) checkAllowedUse() *refusal {
	expression := l.image.AllowedInstances
	if l.Kind == BareMetal {
		expression = l.image.AllowedBareMetal
	}
	if expression == "true" {
		return nil
	}
	gpus, manufacturer := l.profile.GPUs.value, ""
	if gpus > 0 {
		manufacturer = l.profile.GPUManufacturer
	}
	filled := strings.NewReplacer(
		"'", `"`,
		"enable_secure_boot", strconv.FormatBool(l.SecureBoot),
		"gpu.count", strconv.FormatInt(gpus, 10),
		"gpu.memory", strconv.FormatInt(gpus*gpuMemoryGiB, 10),
		"gpu.manufacturer", strconv.Quote(manufacturer),
		"gpu.model", strconv.Quote(l.profile.GPUModel),
		"metadata_service.enabled", strconv.FormatBool(l.MetadataService.Enabled),
		"metadata_service.protocol", strconv.Quote(l.MetadataService.Protocol),
		"vcpu.count", strconv.FormatInt(l.profile.VCPUs.value, 10),
	).Replace(expression)
	if result, err := types.Eval(gotoken.NewFileSet(), nil, gotoken.NoPos, filled); err != nil || result.Value == nil || result.Value.String() != "true" {
		return badField("image", "the server does not satisfy its allowed use: %s", expression)
	}
	return nil
}
