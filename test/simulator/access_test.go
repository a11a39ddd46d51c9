package simulator_test

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/IBM/go-sdk-core/v5/core"
	"github.com/IBM/vpc-go-sdk/vpcv1"
	. "github.com/onsi/gomega"

	"github.com/openshift/machine-api-provider-ibmcloud/test/simulator"
)

func TestATokenNamesItsAccountAndIsReusedUntilItExpires(t *testing.T) {
	simulate(t, simulator.Settings{TokenLifetime: 10 * time.Minute}, func(w *world) {
		token := must(w.iam.GetToken())
		claims := must(base64.RawURLEncoding.DecodeString(strings.Split(token, ".")[1]))
		w.Expect(string(claims)).To(ContainSubstring(`"bss":"` + simulator.DefaultAccountID))
		w.Expect(w.tryList().Status).To(Equal(200))
		w.Expect(w.Calls().Route("POST /identity/token")).To(Equal(1))

		time.Sleep(10 * time.Minute)
		w.Expect(w.tryList().Status).To(Equal(200))
		w.Expect(w.Calls().Route("POST /identity/token")).To(Equal(2))
		w.vpc.Service.Options.Authenticator = must(core.NewBearerTokenAuthenticator(token))
		w.Expect(w.tryList()).To(Equal(outcome{Status: 401, Code: "token_expired"}))
	})
}

func TestKeysAndTokensCanBeTakenAway(t *testing.T) {
	simulate(t, simulator.Settings{}, func(w *world) {
		key, other := w.cluster.APIKey, w.as(simulator.DefaultAPIKey)
		w.Expect([]int{w.tryList().Status, other.tryList().Status}).To(HaveEach(200))

		w.DisableAPIKey(key)
		w.Expect(w.as(key).tryList()).To(Equal(outcome{Status: 400, Code: "BXNIM0462E"}))
		w.DeleteAPIKey(key)
		w.Expect(w.as(key).tryList()).To(Equal(outcome{Status: 400, Code: "BXNIM0415E"}))
		w.Expect(w.tryList().Status).To(Equal(200), "a token outlives its key")
		w.RevokeTokens(key)
		w.Expect(w.tryList().Status).To(Equal(401))
		w.Expect(other.tryList().Status).To(Equal(200))
		w.Expect(w.as(w.AddAPIKey("", key)).tryList().Status).To(Equal(200))
	})
}

func TestATrustedProfileTakesOnlyItsOwnToken(t *testing.T) {
	simulate(t, simulator.Settings{}, func(w *world) {
		trusted := w.AddTrustedProfile(simulator.TrustedProfile{Name: "machine-api", Token: "right"})
		try := func(token, id, name string) int {
			file := filepath.Join(w.t.TempDir(), "token")
			w.Expect(os.WriteFile(file, []byte(token), 0o600)).To(Succeed())
			w.vpc.Service.Options.Authenticator = &core.ContainerAuthenticator{
				CRTokenFilename: file, IAMProfileID: id, IAMProfileName: name, URL: baseURL, Client: w.client,
			}
			return w.tryList().Status
		}
		w.Expect(try("right", trusted.ID, "")).To(Equal(200))
		w.Expect(try("right", "", trusted.Name)).To(Equal(200))
		w.Expect(try("wrong", trusted.ID, "")).To(Equal(400))
		w.Expect(try("right", "", "another")).To(Equal(400))
	})
}

func TestWhatAKeyMayNotSeeDoesNotExistForIt(t *testing.T) {
	for name, blind := range map[string]func(*world) *world{
		"another account": func(w *world) *world { return w.as(w.AddAccount(simulator.Account{}).APIKey) },
		"a hidden VPC":    func(w *world) *world { w.Hide(w.cluster.APIKey, w.cluster.VPC.ID); return w },
		"a hidden group":  func(w *world) *world { w.Hide(w.cluster.APIKey, w.cluster.ResourceGroup.ID); return w },
		"all hidden":      func(w *world) *world { w.Hide(w.cluster.APIKey, ""); return w },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, simulator.Settings{}, func(w *world) {
				id := w.create("worker")
				stranger := blind(w)
				w.Expect(stranger.listed(vpcv1.ListInstancesOptions{})).To(BeEmpty())
				w.Expect(stranger.tryGet(id).Status).To(Equal(404))
				w.Expect(stranger.delete(id).Status).To(Equal(404))
				w.Expect(outcomeOf(stranger.vpc.GetVPC(&vpcv1.GetVPCOptions{ID: &w.cluster.VPC.ID})).Status).To(Equal(404))
				w.Expect(stranger.tryCreate("second")).To(And(HaveField("Status", 400), HaveField("Code", "not_found")))
				w.Expect(w.as(simulator.DefaultAPIKey).status(id)).To(Equal("running"))
			})
		})
	}
}

func TestADeniedKeyGets403UntilItIsAllowed(t *testing.T) {
	simulate(t, simulator.Settings{}, func(w *world) {
		allow := w.Deny(w.cluster.APIKey)
		w.Expect(w.tryList()).To(Equal(outcome{Status: 403, Code: "not_authorized"}))
		w.Expect(w.as(simulator.DefaultAPIKey).tryList().Status).To(Equal(200))
		allow()
		w.Expect(w.tryList().Status).To(Equal(200))
	})
}

func TestMalformedCallsAreRefusedInAnEnvelope(t *testing.T) {
	simulate(t, simulator.Settings{}, func(w *world) {
		for _, test := range []struct{ method, target, body, want string }{
			{"GET", "/v1/vpcs?generation=2", "", "missing_version"},
			{"GET", "/v1/vpcs?version=2026-08-04", "", "invalid_generation_parameter"},
			{"GET", "/v1/vpcs" + versioned + "&limit=101", "", `"name":"limit"`},
			{"GET", "/v1/vpcs" + versioned + "&start=7", "", `"name":"start"`},
			{"POST", "/v1/instances" + versioned, `{"tags":[]}`, `unknown field \"tags\"`},
			{"POST", "/v1/instances" + versioned, `{"Name":"a"}`, `unknown field \"Name\"`},
			{"POST", "/v1/instances" + versioned, `{"name":7}`, "bad_field"},
			{"POST", "/v1/bare_metal_servers" + versioned, `{"placement_target":{}}`, "placement_target"},
		} {
			status, header, reply := w.raw(test.method, test.target, test.body)
			w.Expect(status).To(Equal(400), test.target)
			w.Expect(reply).To(ContainSubstring(test.want))
			w.Expect(header.Get("X-Request-Id")).To(HaveLen(36))
			w.Expect(reply).To(ContainSubstring(`"trace":"` + header.Get("X-Request-Id")))
		}
	})
}
