package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// sources are the directories that a cluster is made from.
type sources struct {
	root     string // this module
	api      string // openshift/api, for the CRDs
	operator string // machine-api-operator, for its RBAC and health check
	assets   string // kube-apiserver, etcd and kubectl
}

func findSources(ctx context.Context) (s sources, err error) {
	goMod, err := output(ctx, "", "go", "env", "GOMOD")
	if err != nil {
		return s, err
	}
	s.root = filepath.Dir(goMod)
	script := filepath.Join(s.root, "hack", "kube-binaries.sh")
	if _, err := os.Stat(script); err != nil {
		return s, fmt.Errorf("run this from inside the project's checkout: %w", err)
	}
	if s.api, err = moduleDir(ctx, "github.com/openshift/api"); err != nil {
		return s, err
	}
	if s.operator, err = moduleDir(ctx, "github.com/openshift/machine-api-operator"); err != nil {
		return s, err
	}
	s.assets, err = output(ctx, "", script)
	return s, err
}

// moduleDir looks in the module cache, because vendor/ holds no manifests.
func moduleDir(ctx context.Context, path string) (string, error) {
	out, err := output(ctx, "", "go", "mod", "download", "-json", path)
	if err != nil {
		return "", err
	}
	var module struct{ Dir string }
	err = json.Unmarshal([]byte(out), &module)
	return module.Dir, err
}

// Binary returns the path of a command under cmd/, such as "kubectl-ibmcloud".
// It is the one in TEST_BIN_DIR if that is set. Otherwise it is built, once,
// with the race detector if this process has it.
func (c *Cluster) Binary(name string) (string, error) {
	if dir := os.Getenv("TEST_BIN_DIR"); dir != "" {
		return exec.LookPath(filepath.Join(dir, name))
	}
	build, _ := c.binaries.LoadOrStore(name, sync.OnceValues(func() (string, error) {
		return compile(c.sources.root, name, filepath.Join(c.Dir, "bin"))
	}))
	return build.(func() (string, error))()
}

// compile takes no context: the result is shared, so no one caller may cancel it.
func compile(root, name, dir string) (string, error) {
	path := filepath.Join(dir, name)
	_, err := output(context.Background(), root, "go", "build", fmt.Sprintf("-race=%t", raceDetector), "-ldflags=-w", "-o", path, "./cmd/"+name)
	return path, err
}

func output(ctx context.Context, dir, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

// readFile is for logs, where the reason that one cannot be read serves as its text.
func readFile(path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func tail(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
