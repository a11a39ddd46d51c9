package cli

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/tools/clientcmd"
)

func TestOnlyTheLackOfAnyKubeconfigCountsAsNoCluster(t *testing.T) {
	home := filepath.Join(t.TempDir(), "config")
	defer func(was string) { clientcmd.RecommendedHomeFile = was }(clientcmd.RecommendedHomeFile)
	clientcmd.RecommendedHomeFile = home
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	expect := func(situation string, noCluster bool) {
		if _, err := NewEnv(genericiooptions.NewTestIOStreamsDiscard()).RESTConfig(); err == nil || errors.Is(err, ErrNoCluster) != noCluster {
			t.Errorf("%s: got %v", situation, err)
		}
	}
	t.Setenv("KUBECONFIG", home+"-mistyped")
	expect("a mistyped KUBECONFIG", false)
	t.Setenv("KUBECONFIG", "")
	expect("no file", true)
	if err := os.WriteFile(home, []byte("clusters: [{name: a, cluster: {server: 'https://a.invalid'}}]"), 0o600); err != nil {
		t.Fatal(err)
	}
	expect("no current context", false)
}

func TestTargetsAreTakenAsKubectlPrintsThem(t *testing.T) {
	for text, want := range map[string]Target{
		"a": {"", "a"}, "machine/a": {MachineKind, "a"}, "MachineSets a": {SetKind, "a"}, "machineset.machine.openshift.io/a": {SetKind, "a"},
		"machine/": {}, "/a": {}, "machine/a b": {}, "machines.cluster.x-k8s.io/a": {},
	} {
		if got, err := ParseTarget(strings.Fields(text)); got != want || (err != nil) != (want == Target{}) {
			t.Errorf("%q: got %+v and %v", text, got, err)
		}
	}
}

func TestSeveralSetsAreTakenAsKubectlTakesThem(t *testing.T) {
	for text, want := range map[string]string{
		"a": "a", "a b a": "a b", "machineset a b": "a b", "machineset/a machinesets.machine.openshift.io/b": "a b",
		"": "", "machine a": "", "a machine/b": "",
	} {
		if got, err := ParseSets(strings.Fields(text)); strings.Join(got, " ") != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q and %v", text, got, err)
		}
	}
}
