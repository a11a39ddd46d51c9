// Command testregistry gives the main module's tests a registry and a client
// for it, which that module cannot import.
//
//	testregistry serve              print an address on loopback, and serve it until the input ends
//	testregistry pull IMAGE FILE    write this platform's files as a tar, and print the entry point
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"runtime"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func main() {
	err := errors.New("usage: testregistry serve | pull IMAGE FILE")
	switch args := os.Args[1:]; {
	case len(args) == 1 && args[0] == "serve":
		err = serve()
	case len(args) == 3 && args[0] == "pull":
		err = pull(args[1], args[2])
	}
	if err != nil {
		log.Fatal(err)
	}
}

func serve() error {
	server := httptest.NewServer(registry.New())
	defer server.Close()
	fmt.Println(server.Listener.Addr())
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}

func pull(image, path string) error {
	reference, err := name.ParseReference(image, name.StrictValidation)
	if err != nil {
		return err
	}
	pulled, err := remote.Image(reference, remote.WithPlatform(v1.Platform{OS: runtime.GOOS, Architecture: runtime.GOARCH}))
	if err != nil {
		return err
	}
	config, err := pulled.ConfigFile()
	if err != nil {
		return err
	}
	for _, word := range config.Config.Entrypoint {
		fmt.Println(word)
	}
	files := mutate.Extract(pulled)
	defer files.Close()
	data, err := io.ReadAll(files)
	return errors.Join(err, os.WriteFile(path, data, 0o600))
}
