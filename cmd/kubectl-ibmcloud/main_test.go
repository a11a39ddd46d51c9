package main

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/tools/clientcmd"
)

const sample = "../../pkg/preflight/testdata/infra.yaml"

// invoke runs the plugin with no key and an empty kubeconfig, so that it can
// reach no server but one that the arguments name.
func invoke(t *testing.T, stdin string, args ...string) (code int, output string) {
	t.Setenv(apiKeyVariable, "")
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "absent"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	var out bytes.Buffer
	return run(t.Context(), args, genericiooptions.IOStreams{In: strings.NewReader(stdin), Out: &out, ErrOut: &out}), out.String()
}

func readFile(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestExitCodesKeepAnswersApartFromFailures(t *testing.T) {
	broken := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	defer broken.Close()
	for _, c := range []struct {
		args string
		code int
		says string
	}{
		{"--version", exitOK, "oc ibmcloud version"},
		{"options", exitOK, "--request-timeout"},
		{"check --offline -f " + sample, exitOK, "1 warning"},
		{"check --offline -f ../../config/samples --strict", exitOK, "0 errors, 0 warnings"},
		{"check --offline --strict -f " + sample, exitNo, "1 warning"},
		{"check --offline -o yaml -f -", exitNo, "file: stdin"},
		{"explian", exitUsage, "explain"},
		{"explain --bogus", exitUsage, "oc ibmcloud explain --help"},
		{"explain -o wide", exitUsage, "json or yaml"},
		{"explain node/a", exitUsage, "machine/NAME"},
		{"explain --join-deadline=-1m", exitUsage, "negative"},
		{"check " + sample, exitUsage, "files follow -f"},
		{"check --offline -f absent.yaml", exitUsage, "absent.yaml"},
		{"wait", exitUsage, "machineset/NAME"},
		{"wait machine/a", exitUsage, "machineset/NAME"},
		{"wait a --timeout=-1s", exitUsage, "positive"},
		{"wait a --timeout=5", exitUsage, "missing unit"},
		{"wait a", exitUnreadable, "log in"},
		{"wait a --server=" + broken.URL, exitUnreadable, "cannot list"},
		{"orphans --server=" + broken.URL, exitUnreadable, "cannot list"},
		{"check -f " + sample, exitUnreadable, "--offline"},
	} {
		if code, output := invoke(t, "a: [", strings.Fields(c.args)...); code != c.code || !strings.Contains(output, c.says) {
			t.Errorf("%s: want %d and %q, got %d:\n%s", c.args, c.code, c.says, code, output)
		}
	}
}

func TestThePublicEndpointsAreOnlyForAKeyWithNoClusterAtAll(t *testing.T) {
	none, broken := &exitError{cause: errNoCluster}, errors.New("unreadable kubeconfig")
	for _, c := range []struct {
		offline, hasKey bool
		cluster         error
		want            access
	}{
		{false, true, none, publicEndpoints},
		{false, true, nil, clusterEndpoints},
		{false, false, nil, clusterEndpoints},
		{false, true, broken, lackingAccess},
		{false, false, none, lackingAccess},
		{true, true, none, noAccess},
	} {
		if got := chooseAccess(c.offline, c.hasKey, c.cluster); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestOnlyTheLackOfAnyKubeconfigCountsAsNoCluster(t *testing.T) {
	home := filepath.Join(t.TempDir(), "config")
	defer func(was string) { clientcmd.RecommendedHomeFile = was }(clientcmd.RecommendedHomeFile)
	clientcmd.RecommendedHomeFile = home
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	// Making the client calls nothing.
	expect := func(situation string, noCluster bool) {
		if _, err := newPlugin(genericiooptions.NewTestIOStreamsDiscard()).cluster(); err == nil || errors.Is(err, errNoCluster) != noCluster {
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
	for text, want := range map[string]target{
		"a": {"", "a"}, "machine/a": {machineKind, "a"}, "MachineSets a": {setKind, "a"}, "machineset.machine.openshift.io/a": {setKind, "a"},
		"machine/": {}, "/a": {}, "machine/a b": {}, "machines.cluster.x-k8s.io/a": {},
	} {
		if got, err := parseTarget(strings.Fields(text)); got != want || (err != nil) != (want == target{}) {
			t.Errorf("%q: got %+v and %v", text, got, err)
		}
	}
}

func TestColourKeepsColumnsAlignedAndTextCannotSteerTheTerminal(t *testing.T) {
	var out bytes.Buffer
	(&page{out: &out, colour: true}).table("", [][]cell{{{"é", red}, {"x", plain}}, cells(plain, "long", "a\x1b[2J\nb")})
	if got, want := out.String(), "\x1b[1;31mé\x1b[0m     x\nlong  a [2J b\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheManualListsJustTheCommandsFlagsAndExitCodes(t *testing.T) {
	manual := readFile(t, "../../docs/plugin.md")
	section := func(title string) string {
		_, text, _ := strings.Cut(manual, "\n## "+title+"\n")
		text, _, _ = strings.Cut(text, "\n## ")
		return text
	}
	compare := func(title string, flags *pflag.FlagSet) {
		var documented, actual []string
		for _, firstCell := range regexp.MustCompile("(?m)^\\| `--[^|]*").FindAllString(section(title), -1) {
			documented = append(documented, regexp.MustCompile(`--[a-z-]+`).FindAllString(firstCell, -1)...)
		}
		flags.VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden {
				actual = append(actual, "--"+flag.Name)
			}
		})
		if slices.Sort(documented); !slices.Equal(documented, actual) || section(title) == "" {
			t.Errorf("section %q lists %v, and the plugin has %v", title, documented, actual)
		}
	}
	root := newRoot(genericiooptions.NewTestIOStreamsDiscard())
	compare("Common flags", root.PersistentFlags())
	for _, command := range root.Commands() {
		if command.Name() != "options" {
			compare(command.Name(), command.LocalFlags())
		}
	}
	for _, code := range []int{exitOK, exitNo, exitTimedOut, exitUsage, exitUnreadable, exitInterrupted} {
		if !strings.Contains(section("Exit codes"), "\n| "+strconv.Itoa(code)+" |") {
			t.Errorf("the exit code %d is not documented", code)
		}
	}
}

func TestEveryExampleOfThePluginParses(t *testing.T) {
	paths, _ := filepath.Glob("../../docs/*.md")
	var text string
	for _, path := range paths {
		text += readFile(t, path)
	}
	for _, command := range newRoot(genericiooptions.NewTestIOStreamsDiscard()).Commands() {
		text += command.Example + "\n"
	}
	examples := regexp.MustCompile("oc ibmcloud ([a-z][^`|#\n]*)").FindAllStringSubmatch(text, -1)
	if len(examples) < 10 {
		t.Fatalf("found only %q", examples)
	}
	for _, example := range examples {
		command, args, err := newRoot(genericiooptions.NewTestIOStreamsDiscard()).Find(strings.Fields(example[1]))
		if err == nil {
			err = errors.Join(command.ParseFlags(args), command.ValidateArgs(command.Flags().Args()))
		}
		if err != nil {
			t.Errorf("%s: %v", example[0], err)
		}
	}
}

func TestTheManualShowsWhatCheckPrints(t *testing.T) {
	manual := readFile(t, "../../docs/plugin.md")
	t.Chdir(filepath.Dir(sample))
	_, output := invoke(t, "", "check", "--offline", "-f", "infra.yaml")
	if want := fmt.Sprintf("$ oc ibmcloud check --offline -f infra.yaml\n%s```", output); !strings.Contains(manual, want) {
		t.Errorf("plugin.md lacks:\n%s", want)
	}
}
