package plugin

import (
	"bufio"
	"bytes"
	"crypto/x509"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/openshift/machine-api-provider-ibmcloud/test/cluster"
)

// inCheckout runs a program as a user with no registry login would, and returns its output.
func (w *world) inCheckout(program string, args ...string) string {
	w.t.Helper()
	var stderr bytes.Buffer
	command := exec.CommandContext(w.t.Context(), program, args...)
	command.Dir, command.Stderr = root, &stderr
	command.Env = append(os.Environ(), "CGO_ENABLED=0", "MAKEFLAGS=", "MAKELEVEL=", "DOCKER_CONFIG="+w.t.TempDir())
	out, err := command.Output()
	if err != nil {
		w.t.Fatalf("%s: %v\n%s%s", command, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func TestThePushedImageBringsAMachineToRunning(t *testing.T) {
	w := newIdleWorld(t, cluster.WorldOptions{})
	dir, tree := t.TempDir(), t.TempDir()
	tool, files := filepath.Join(dir, "testregistry"), filepath.Join(dir, "files.tar")
	w.inCheckout("go", "-C", "hack/image", "build", "-trimpath", "-o", tool, "./testregistry")

	registry := exec.Command(tool, "serve")
	input, err := registry.StdinPipe()
	w.Must(err)
	output, err := registry.StdoutPipe()
	w.Must(err)
	w.Must(registry.Start())
	t.Cleanup(func() {
		_ = input.Close() // which ends it
		w.Must(registry.Wait())
	})
	address, err := bufio.NewReader(output).ReadString('\n')
	w.Must(err)

	// Another architecture would take minutes to compile.
	push := func(tag string) string {
		return w.inCheckout("make", "push", "IMAGE="+strings.TrimSpace(address)+"/provider:"+tag, "VERSION=v0.0.0-pushed",
			"IMAGE_PLATFORMS=linux/"+runtime.GOARCH, "IMAGE_ARCHIVE="+filepath.Join(dir, tag+".tar"))
	}
	image := push("first")
	if again := push("second"); again != image || !strings.Contains(image, "/provider@sha256:") {
		t.Fatalf("two builds gave %q and %q", image, again)
	}

	entrypoint := filepath.Join(tree, w.inCheckout(tool, "pull", image, files))
	w.inCheckout("tar", "-xf", files, "-C", tree)
	if roots := read(t, tree, "etc/ssl/certs/ca-certificates.crt"); !x509.NewCertPool().AppendCertsFromPEM([]byte(roots)) {
		t.Error("the image has no CA roots")
	}
	w.Run(cluster.ControllerOptions{Path: entrypoint})
	w.launch(w.Worker("a"), running())
	w.plugin("status").exits(0).says("this provider, version v0.0.0-pushed")
}
