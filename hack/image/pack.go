package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// The Dockerfile has the same settings.
const (
	entrypoint   = "/machine-controller-manager"
	user         = "65532:65532"
	versionLabel = "org.opencontainers.image.version"
)

// pack writes an archive with one index, which has an image for each OS/ARCH under dir.
func pack(archive, version, dir string) (v1.Hash, error) {
	index, err := newIndex(version, dir)
	if err != nil {
		return v1.Hash{}, err
	}
	if err := writeArchive(archive, index); err != nil {
		return v1.Hash{}, fmt.Errorf("writing %s: %w", archive, err)
	}
	return index.Digest()
}

func newIndex(version, dir string) (v1.ImageIndex, error) {
	platforms, _ := fs.Glob(os.DirFS(dir), "*/*") // fails only for a bad pattern
	if len(platforms) == 0 {
		return nil, errors.New("there is no platform to pack: give one, such as linux/amd64")
	}
	var images []mutate.IndexAddendum
	for _, name := range platforms {
		platform := v1.Platform{OS: path.Dir(name), Architecture: path.Base(name)}
		image, err := newImage(version, platform, os.DirFS(filepath.Join(dir, name)))
		if err != nil {
			return nil, fmt.Errorf("packing %s: %w", name, err)
		}
		images = append(images, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	return mutate.AppendManifests(empty.Index, images...), nil
}

func newImage(version string, platform v1.Platform, files fs.FS) (v1.Image, error) {
	if _, err := fs.Stat(files, path.Base(entrypoint)); err != nil {
		return nil, err
	}
	var content bytes.Buffer
	if err := writeTar(&content, files); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content.Bytes())), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS:           platform.OS,
		Architecture: platform.Architecture,
		Created:      v1.Time{Time: epoch()},
		RootFS:       v1.RootFS{Type: "layers"},
		Config:       v1.Config{Entrypoint: []string{entrypoint}, User: user, Labels: map[string]string{versionLabel: version}},
	})
	if err != nil {
		return nil, err
	}
	return mutate.Append(base, mutate.Addendum{Layer: layer, History: v1.History{Created: v1.Time{Time: epoch()}}})
}

func writeArchive(archive string, index v1.ImageIndex) error {
	dir, err := os.MkdirTemp("", "image-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	blobs, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	if err := blobs.AppendIndex(index); err != nil {
		return err
	}
	file, err := os.Create(archive)
	if err != nil {
		return err
	}
	return errors.Join(writeTar(file, os.DirFS(dir)), file.Close())
}

// writeTar leaves out all that differs between two builds: times, owners and the umask.
func writeTar(out io.Writer, files fs.FS) error {
	archive := tar.NewWriter(out)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() {
			return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755, ModTime: epoch()})
		}
		data, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Size: int64(len(data)), Mode: 0o644, ModTime: epoch()}
		if "/"+name == entrypoint {
			header.Mode = 0o755
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		_, err = archive.Write(data)
		return err
	})
	return errors.Join(err, archive.Close())
}

func epoch() time.Time { return time.Unix(0, 0).UTC() }
