package machineset

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
)

func TestHintsAreAsTheManualShowsThem(t *testing.T) {
	manual, err := os.ReadFile("../../docs/autoscaling.md")
	if err != nil {
		t.Fatal(err)
	}
	got := hints(cloud.Profile{Architecture: "amd64", VCPUs: 16, MemoryGiB: 80, GPUs: 1, GPUManufacturer: "nvidia"}, "eu-de-1", "")
	for _, key := range hintKeys() {
		if row := "| `" + key + "` | `" + got[key] + "` |"; !strings.Contains(string(manual), row) {
			t.Errorf("the manual lacks the row %s", row)
		}
	}
}

func TestOtherMakesOfGPUAndUnstatedSizesAreLeftOut(t *testing.T) {
	got := hints(cloud.Profile{GPUs: 8, GPUManufacturer: "intel"}, "", "")
	if diff := cmp.Diff(map[string]string{gpuKey: "0", oldGPUKey: "0"}, got); diff != "" {
		t.Error(diff)
	}
	if got := hints(cloud.Profile{GPUManufacturer: "nvidia"}, "", ""); len(got) > 0 {
		t.Errorf("got %v for an unstated number of GPUs", got)
	}
}

func TestWithLabelKeepsTheOtherEntries(t *testing.T) {
	for list, want := range map[string]string{
		"":                "k=v",
		"z=1,a=2":         "z=1,a=2,k=v",
		"z=1,k=old,a=2":   "z=1,k=v,a=2",
		"k =1, ,k=2, kk=": "k=v,kk=",
		"unreadable":      "unreadable,k=v",
	} {
		if got := withLabel(list, "k", "v"); got != want || withLabel(got, "k", "v") != got {
			t.Errorf("%q: got %q, want %q for good", list, got, want)
		}
	}
}
