package v1

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

const (
	openShiftStatus = "testdata/status-openshift.json"
	completeStatus  = "testdata/status-complete.json"
)

func TestTheStatusOfOpenShiftsProviderIsRead(t *testing.T) {
	status, err := ProviderStatusFromRawExtension(raw(read(t, openShiftStatus)))
	if err != nil {
		t.Fatal(err)
	}
	if ptr.Deref(status.InstanceID, "") != "02b7_aaaaaaaa-bbbb-4ccc-8ddd-eeeeeeeeeeee" || ptr.Deref(status.InstanceState, "") != "running" ||
		status.Condition(MachineCreated).LastProbeTime.Year() != 2025 || status.Condition(MachineReplacement).Reason != MachineReplacementRequested {
		t.Errorf("got %+v", status)
	}
}

// The fixture is what running clusters hold, so fields are only ever added to it.
func TestEveryStatusFieldIsStoredUnderItsKnownName(t *testing.T) {
	text := read(t, completeStatus)
	status, err := ProviderStatusFromRawExtension(raw(text))
	if err != nil {
		t.Fatal(err)
	}
	for path, set := range leaves(reflect.ValueOf(status)) {
		if !set {
			t.Errorf("%s lacks %s", completeStatus, path)
		}
	}
	encoded, err := RawExtensionFromProviderStatus(status.DeepCopy())
	if err != nil {
		t.Fatal(err)
	}
	want, _ := parse([]byte(text))
	got, _ := parse(encoded.Raw)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAGarbledStatusKeepsWhatCanBeRead(t *testing.T) {
	text := read(t, completeStatus)
	want, _ := ProviderStatusFromRawExtension(raw(text))
	want.RunningSince, want.ExhaustedProfiles, want.LoadBalancerPoolMembers[0].Port = nil, nil, 0

	garbled := strings.NewReplacer(`"2026-03-04T09:14:00Z"`, `"noon"`, `["cx2-metal-96x192"]`, "7", " 443,", " {},").Replace(text)
	got, err := ProviderStatusFromRawExtension(raw(garbled))
	if err == nil || !strings.Contains(err.Error(), `runningSince: "noon"`) {
		t.Errorf("got error %v", err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestNoStatusIsAnEmptyOne(t *testing.T) {
	for _, in := range []*runtime.RawExtension{nil, {}, raw("null"), raw(`{"fromALaterVersion":1}`)} {
		if got, err := ProviderStatusFromRawExtension(in); err != nil || !cmp.Equal(got, &IBMCloudMachineProviderStatus{}) {
			t.Errorf("%v: got %v, %v", in, got, err)
		}
	}
}

func FuzzProviderStatus(f *testing.F) {
	for _, text := range []string{read(f, openShiftStatus), read(f, completeStatus), `{"instanceId":7,"conditions":[null,3]}`, `{"launch":{"requestedAt":1}}`, "[", ""} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		status, _ := ProviderStatusFromRawExtension(&runtime.RawExtension{Raw: data})
		if status == nil {
			t.Fatal("no status")
		}
		stored, err := RawExtensionFromProviderStatus(status)
		if err != nil {
			t.Fatal(err)
		}
		// A time at the edge of RFC 3339 can leave its range on the way to UTC.
		if bytes.Contains(data, []byte("0000-")) || bytes.Contains(data, []byte("9999-")) {
			return
		}
		if err := json.Unmarshal(stored.Raw, &IBMCloudMachineProviderStatus{}); err != nil {
			t.Errorf("what was salvaged cannot be read again: %v", err)
		}
	})
}
