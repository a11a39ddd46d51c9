package plugin

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	operatormetrics "github.com/openshift/machine-api-operator/pkg/metrics"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/lifecycle"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/manifest"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/metrics"
	"github.com/openshift/machine-api-provider-ibmcloud/test/cluster"
)

type alert struct {
	Alert, Expr, For string
	Annotations      map[string]string
}

type prometheusRule struct {
	Metadata metav1.ObjectMeta
	Spec     struct{ Groups []struct{ Rules []alert } }
}

func readRule(t *testing.T) (rule prometheusRule) {
	if err := yaml.Unmarshal([]byte(read(t, root, "config/monitoring/prometheusrule.yaml")), &rule); err != nil {
		t.Fatal(err)
	}
	return rule
}

func TestTheManualListsJustTheMetricsWithTheirTypesAndLabels(t *testing.T) {
	registry := prometheus.NewRegistry()
	m := metrics.New(registry, func() time.Duration { return 0 })
	// A vector shows only once it has a member.
	m.Called("GetToken", "", time.Second)
	status := &v1.IBMCloudMachineProviderStatus{}
	m.Stored(&machinev1.Machine{}, status, lifecycle.Decision{Status: status, Reason: lifecycle.ReasonWaitingForNode})
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}

	var actual []string
	for _, family := range families {
		var labels []string
		for _, label := range family.GetMetric()[0].GetLabel() {
			labels = append(labels, " `"+label.GetName()+"`")
		}
		actual = append(actual, fmt.Sprintf("`%s` | %s |%s", family.GetName(), strings.ToLower(family.GetType().String()), strings.Join(labels, ",")))
	}
	text := page(t, "monitoring.md")
	if documented := matches("(?m)^\\| (`mapi_\\w+` \\| \\w+ \\|[^|]*) \\|", text); !slices.Equal(documented, actual) {
		t.Errorf("monitoring.md lists\n%q, and the controller has\n%q", documented, actual)
	}
	for _, name := range matches(`(mapi_ibmcloud_\w+)`, text) {
		if !strings.Contains(strings.Join(actual, ""), "`"+strings.TrimSuffix(name, "_bucket")+"`") {
			t.Errorf("monitoring.md uses %s, which does not exist", name)
		}
	}
	classes := slices.Sorted(slices.Values(append(constants(t, "pkg/cloud", "Class"), "Success")))
	if documented := matches("(?m)^\\| `([A-Z]\\w+)` \\|", text); !slices.Equal(documented, classes) {
		t.Errorf("monitoring.md lists the classes %v, and the code has %v", documented, classes)
	}
}

func TestEveryAlertIsDocumentedTestedAndLinkedToItsRemedy(t *testing.T) {
	alerts, text := readRule(t).Spec.Groups[0].Rules, page(t, "monitoring.md")
	if documented := matches("\\[`(IBMCloud\\w+)`\\]", text); len(documented) != len(alerts) {
		t.Errorf("monitoring.md lists %v, and there are %d alerts", documented, len(alerts))
	}
	for _, a := range alerts {
		anchor, linked := strings.CutPrefix(a.Annotations["runbook"], "docs/troubleshooting.md#")
		if !linked || !hasAnchor(page(t, "troubleshooting.md"), anchor) {
			t.Errorf("%s: the runbook %q is no section of troubleshooting.md", a.Alert, a.Annotations["runbook"])
		}
		if row := fmt.Sprintf("(?m)^\\| \\[`%s`\\]\\(troubleshooting.md#%s\\) \\|.*\\| %s \\|$", a.Alert, anchor, a.For); !regexp.MustCompile(row).MatchString(text) {
			t.Errorf("monitoring.md has no row like %s", row)
		}
		if !strings.Contains(read(t, root, "config/monitoring/tests/alerts.yaml"), "- alertname: "+a.Alert+"\n") {
			t.Errorf("%s: no unit test makes it fire", a.Alert)
		}
		for _, choices := range matches(`reason=~?"([^"]+)"`, a.Expr) {
			for reason := range strings.SplitSeq(choices, "|") {
				if !slices.Contains(reasons(t), reason) {
					t.Errorf("%s: there is no reason %s", a.Alert, reason)
				}
			}
		}
	}
}

// promtool is given invented series, so this shows that the real ones look the same.
func TestTheControllerServesEverySeriesThatTheAlertsSelect(t *testing.T) {
	w := newIdleWorld(t, cluster.WorldOptions{})
	controller := w.Run(cluster.ControllerOptions{Serve: true, Args: []string{"--join-deadline=1s"}})
	w.StickNext(2)
	w.Create(
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: "revoked"}, StringData: map[string]string{"ibmcloud_api_key": w.Name("revoked")}},
		w.Worker("stuck"), w.Worker("refused", func(s *cluster.Spec) { s.CredentialsSecret.Name = "revoked" }))

	wanted := []string{`(?m)^mapi_instance_create_failed\{.*reason="CredentialsRejected"\} [1-9]`}
	for _, a := range readRule(t).Spec.Groups[0].Rules {
		for _, selector := range matches(`(mapi_\w+(\{[^}]*\})?)`, a.Expr) {
			name, _, _ := strings.Cut(selector, "{")
			var labels string
			for _, matcher := range matches(`(\w+=~?"[^"]*")`, selector) {
				label, value, _ := strings.Cut(matcher, "=")
				labels += fmt.Sprintf(`.*%s="(%s)"`, label, strings.Trim(value, `~"`))
			}
			if labels != "" {
				labels += `.*\} [1-9]`
			}
			wanted = append(wanted, `(?m)^`+name+`\b`+labels)
		}
	}
	w.Eventually(func() error {
		reply, err := http.Get(controller.MetricsURL + "/metrics")
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		served, err := io.ReadAll(reply.Body)
		for _, series := range wanted {
			if !regexp.MustCompile(series).Match(served) {
				return fmt.Errorf("no series is like %s", series)
			}
		}
		return err
	})
}

func TestTheOperatorsManifestsLetPrometheusScrapeTheControllerAndLoadTheRule(t *testing.T) {
	install, err := manifest.Read([]string{inModule(t, "github.com/openshift/machine-api-operator", "install")}, nil)
	if err != nil {
		t.Fatal(err)
	}
	stock := func(kind, name string) string {
		i := slices.IndexFunc(install.Objects, func(o manifest.Object) bool { return o.Text("kind") == kind && o.Text("metadata", "name") == name })
		if i < 0 {
			t.Fatalf("the operator has no %s %s", kind, name)
		}
		text, _ := yaml.Marshal(install.Objects[i].Fields)
		return string(text)
	}

	ours := readRule(t).Metadata
	for _, link := range []struct {
		kind, name string
		has        []string
	}{
		{"Namespace", ours.Namespace, []string{`openshift.io/cluster-monitoring: "true"`}},
		{"PrometheusRule", "machine-api-operator-prometheus-rules", []string{"prometheus: " + ours.Labels["prometheus"] + "\n", "role: " + ours.Labels["role"] + "\n"}},
		{"ServiceMonitor", "machine-api-controllers", []string{"port: machine-mtrc", "k8s-app: controller"}},
		{"Service", "machine-api-controllers", []string{"name: machine-mtrc", "k8s-app: controller"}},
		{"RoleBinding", "prometheus-k8s-machine-api-operator", []string{"name: prometheus-k8s\n"}},
		{"Role", "prometheus-k8s-machine-api-operator", []string{"- namespace/metrics", "- endpoints"}},
	} {
		for _, text := range link.has {
			if !strings.Contains(stock(link.kind, link.name), text) {
				t.Errorf("%s %s lacks %q", link.kind, link.name, text)
			}
		}
	}
	if monitor := stock("ServiceMonitor", "machine-api-controllers"); strings.Contains(monitor, "metricRelabelings") {
		t.Errorf("the ServiceMonitor may drop metrics:\n%s", monitor)
	}
	// The operator's proxy forwards to this address, and passes the controller no flag for it.
	if flags := read(t, root, "cmd/machine-controller-manager/flags.go"); !strings.Contains(flags, `"metrics-bind-address", "`+operatormetrics.DefaultMachineMetricsAddress+`"`) {
		t.Errorf("the controller does not serve its metrics on %s by default", operatormetrics.DefaultMachineMetricsAddress)
	}
}
