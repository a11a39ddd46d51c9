package main

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// parseTarget wants the registry spelt out, since the default is a public one.
func parseTarget(image string) (name.Tag, error) {
	const remedy = "give a registry, a repository and a tag, as in IMAGE=registry.example.com/you/provider:v1"
	image = strings.TrimPrefix(strings.TrimSpace(image), "docker://")
	tag, err := name.NewTag(image, name.WithDefaultRegistry(""))
	if err != nil || tag.RegistryStr() == "" || strings.Contains(image, "//") {
		return name.Tag{}, fmt.Errorf("IMAGE is %.200q: %s", image, remedy)
	}
	return tag, nil
}

// push uses the login of podman or docker, and returns the image's name by digest.
func push(ctx context.Context, archive, image string) (name.Digest, error) {
	tag, err := parseTarget(image)
	if err != nil {
		return name.Digest{}, err
	}
	dir, err := os.MkdirTemp("", "image-")
	if err != nil {
		return name.Digest{}, err
	}
	defer os.RemoveAll(dir)
	index, err := openArchive(archive, dir)
	if err != nil {
		return name.Digest{}, fmt.Errorf("reading %s, which `make image` writes: %w", archive, err)
	}

	err = remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if isDenied(err) {
		return name.Digest{}, fmt.Errorf("%w\nLog in with `podman login %[2]s` or `docker login %[2]s`, as a user who may push there", err, tag.RegistryStr())
	}
	if err != nil {
		return name.Digest{}, err
	}
	digest, err := index.Digest()
	return tag.Digest(digest.String()), err
}

func isDenied(err error) bool {
	reply, ok := errors.AsType[*transport.Error](err)
	return ok && (reply.StatusCode == http.StatusUnauthorized || reply.StatusCode == http.StatusForbidden)
}

// openArchive returns the index that pack wrote. It is good while dir exists.
func openArchive(archive, dir string) (v1.ImageIndex, error) {
	if err := extract(archive, dir); err != nil {
		return nil, err
	}
	contents, err := layout.ImageIndexFromPath(dir)
	if err != nil {
		return nil, err
	}
	manifest, err := contents.IndexManifest()
	if err != nil {
		return nil, err
	}
	if len(manifest.Manifests) != 1 {
		return nil, fmt.Errorf("it holds %d images, not one", len(manifest.Manifests))
	}
	return contents.ImageIndex(manifest.Manifests[0].Digest)
}

func extract(archive, dir string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()

	for entries := tar.NewReader(file); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		data, err := io.ReadAll(entries)
		if err := errors.Join(err, root.MkdirAll(path.Dir(header.Name), 0o700), root.WriteFile(header.Name, data, 0o600)); err != nil {
			return err
		}
	}
}
