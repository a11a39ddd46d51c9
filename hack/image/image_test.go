package main

import (
	"archive/tar"
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// packed returns an archive for two platforms, whose binaries hold their architecture's name.
func packed(t *testing.T, version string, mode os.FileMode, modified time.Time) (string, v1.Hash) {
	t.Helper()
	dir, archive := t.TempDir(), filepath.Join(t.TempDir(), "image.tar")
	for _, arch := range []string{"s390x", "amd64"} {
		for name, text := range map[string]string{entrypoint: arch, "etc/roots.crt": "roots"} {
			path := filepath.Join(dir, "linux", arch, name)
			must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), mode), os.Chtimes(path, modified, modified)))
		}
	}
	digest, err := pack(archive, version, dir)
	must(t, err)
	return archive, digest
}

// newRegistry lets anybody read, and one user write. This process has no login yet.
func newRegistry(t *testing.T) string {
	for _, variable := range []string{"HOME", "DOCKER_CONFIG", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"} {
		t.Setenv(variable, t.TempDir())
	}
	t.Setenv("REGISTRY_AUTH_FILE", "")
	open := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user+":"+password != "me:secret" && (r.Method != http.MethodGet || r.URL.Path == "/v2/") {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		open.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func logIn(t *testing.T, host, path string) {
	login := fmt.Appendf(nil, `{"auths":{%q:{"auth":%q}}}`, host, base64.StdEncoding.EncodeToString([]byte("me:secret")))
	must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, login, 0o600)))
}

func filesOf(t *testing.T, image v1.Image) map[string]string {
	files := map[string]string{}
	for entries := tar.NewReader(mutate.Extract(image)); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		must(t, err)
		data, err := io.ReadAll(entries)
		must(t, err)
		files[strings.TrimSuffix(header.Name, "/")] = fmt.Sprintf("%o %d %s", header.Mode, header.Uid, data)
	}
}

func TestTheSameFilesGiveTheSameArchive(t *testing.T) {
	first, digest := packed(t, "v1", 0o600, time.Now())
	second, again := packed(t, "v1", 0o775, time.Now().Add(-time.Hour))
	a, errA := os.ReadFile(first)
	b, errB := os.ReadFile(second)
	must(t, errors.Join(errA, errB))
	if digest != again || !bytes.Equal(a, b) {
		t.Errorf("two builds differ: %s and %s", digest, again)
	}
	if _, other := packed(t, "v2", 0o600, time.Now()); other == digest {
		t.Error("another version has the same digest")
	}
}

func TestEachPlatformPullsItsOwnBinary(t *testing.T) {
	host := newRegistry(t)
	logIn(t, host, filepath.Join(os.Getenv("DOCKER_CONFIG"), "config.json"))
	archive, digest := packed(t, "v1", 0o600, time.Now())
	pushed, err := push(t.Context(), archive, host+"/you/provider:v1")
	must(t, err)
	if want := host + "/you/provider@" + digest.String(); pushed.String() != want {
		t.Errorf("pushed %s, not %s", pushed, want)
	}

	for _, arch := range []string{"amd64", "s390x"} {
		image, err := remote.Image(pushed.Tag("v1"), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
		must(t, err)
		must(t, validate.Image(image))
		want := map[string]string{"machine-controller-manager": "755 0 " + arch, "etc": "755 0 ", "etc/roots.crt": "644 0 roots"}
		if got := filesOf(t, image); !maps.Equal(got, want) {
			t.Errorf("%s has the files %q, not %q", arch, got, want)
		}
		config, err := image.ConfigFile()
		must(t, err)
		if c := config.Config; config.Architecture != arch || c.User != user || !slices.Equal(c.Entrypoint, []string{entrypoint}) || c.Labels[versionLabel] != "v1" {
			t.Errorf("%s has the settings %+v", arch, config)
		}
	}
}

func TestAPushAsksForALoginAndTakesPodmans(t *testing.T) {
	host := newRegistry(t)
	archive, _ := packed(t, "v1", 0o600, time.Now())
	if _, err := push(t.Context(), archive, host+"/provider:v1"); err == nil || !strings.Contains(err.Error(), "podman login "+host) {
		t.Fatalf("without a login: %v", err)
	}
	logIn(t, host, filepath.Join(os.Getenv("XDG_RUNTIME_DIR"), "containers", "auth.json"))
	_, err := push(t.Context(), archive, host+"/provider:v1")
	must(t, err)
}

func TestATargetNamesItsRegistry(t *testing.T) {
	for image, valid := range map[string]bool{
		"registry.example.com/you/provider:v1":         true,
		"registry.example.com:5000/provider":           true,
		" docker://registry.example.com/provider:v1\n": true, //nolint:gocritic // as it is pasted
		"":                                      false,
		"provider:v1":                           false,
		"you/provider:v1":                       false,
		"https://registry.example.com/provider": false,
		"registry.example.com/You/provider":     false,
		"registry.example.com/provider@sha256:" + strings.Repeat("0a", 32): false,
	} {
		if _, err := parseTarget(image); (err == nil) != valid {
			t.Errorf("%q: %v", image, err)
		}
	}
}
