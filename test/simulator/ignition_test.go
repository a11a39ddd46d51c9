//go:build ignition

package simulator_test

import (
	"bufio"
	"encoding/base64"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/openshift/machine-api-provider-ibmcloud/test/simulator"
)

// runIgnition returns what the real program prints, up to its second attempt.
// It fetches from the user data's source alone, and writes only to its own directory.
func runIgnition(t *testing.T, userData string) string {
	dir, g := t.TempDir(), NewWithT(t)
	in := func(name string) string { return filepath.Join(dir, name) }
	g.Expect(os.WriteFile(in("config"), []byte(userData), 0o600)).To(Succeed())
	cmd := exec.CommandContext(t.Context(), os.Getenv("IGNITION"), "-platform=file", "-stage=fetch", "-log-to-stdout",
		"-root="+dir, "-config-cache="+in("cache"), "-state-file="+in("state"), "-neednet="+in("neednet"))
	cmd.Env = []string{"IGNITION_CONFIG_FILE=" + in("config")}
	lines := bufio.NewScanner(must(cmd.StdoutPipe()))
	g.Expect(cmd.Start()).To(Succeed())
	var printed strings.Builder
	for !strings.Contains(printed.String(), "attempt #2") && lines.Scan() {
		printed.WriteString(lines.Text() + "\n")
	}
	_ = cmd.Process.Kill() // It may have ended by itself.
	_ = cmd.Wait()
	return printed.String()
}

func TestGuestsPrintWhatIgnitionDoes(t *testing.T) {
	if _, err := os.Stat(os.Getenv("IGNITION")); err != nil {
		t.Fatalf("install the ignition package, or set IGNITION to the program: %v", err)
	}
	mcs := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }))
	mcs.Config.ErrorLog = log.New(io.Discard, "", 0)
	mcs.StartTLS()
	defer mcs.Close()
	trusted := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: mcs.Certificate().Raw}))

	// The port of a connection's own end is taken, and nothing listens on it.
	holder := must(net.Dial("tcp", mcs.Listener.Addr().String()))
	defer holder.Close()

	authority, endpoint := regexp.MustCompile(`base64,[^"]+`), regexp.MustCompile(`[-a-z0-9.]+:\d{5}`)
	same := func(userData string) string { return userData }
	for name, c := range map[string]struct {
		broken         simulator.Obstacle
		edit, editReal func(string) string
		address        net.Addr
	}{
		"a stale CA":      {simulator.StaleCA, same, same, mcs.Listener.Addr()},
		"no listener":     {simulator.NoListener, same, same, holder.LocalAddr()},
		"an unknown pool": {simulator.UnknownPool, same, func(s string) string { return authority.ReplaceAllString(s, "base64,"+trusted) }, mcs.Listener.Addr()},
		"a garbled CA":    {simulator.StaleCA, func(s string) string { return authority.ReplaceAllString(s, "base64,AAAA") }, same, mcs.Listener.Addr()},
		"a spec too new":  {simulator.StaleCA, func(s string) string { return strings.Replace(s, "3.2.0", "3.99.0", 1) }, same, mcs.Listener.Addr()},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := onLoopback(t)
			w.Break(w.cluster, c.broken)
			userData := c.edit(w.cluster.UserData("worker"))
			simulated := w.ConsoleLog(w.addWorker("guest", userData).ID, 1)
			printed := runIgnition(t, endpoint.ReplaceAllString(c.editReal(userData), c.address.String()))
			// Go has put these words before a certificate's error since 1.20.
			printed = strings.ReplaceAll(endpoint.ReplaceAllString(printed, "HOST"), "tls: failed to verify certificate: ", "")

			compared := 0
			for _, line := range regexp.MustCompile(`ignition\[\d+\]: ([^\r]+)`).FindAllStringSubmatch(simulated, -1) {
				if !regexp.MustCompile(`lookup|#3|Adding`).MatchString(line[1]) {
					w.Expect(printed).To(ContainSubstring(": " + endpoint.ReplaceAllString(line[1], "HOST") + "\n"))
					compared++
				}
			}
			w.Expect(compared).To(BeNumerically(">=", 4))
		})
	}
}
