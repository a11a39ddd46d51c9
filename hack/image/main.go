// Command image packs files into an OCI archive and pushes one to a registry,
// with no container engine. `make image` and `make push` run it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
)

const usage = `usage:
  image pack ARCHIVE VERSION DIR   make an image of each DIR/OS/ARCH
  image check IMAGE                say whether IMAGE is a name to push to
  image push ARCHIVE IMAGE         push, and print the name with its digest`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	switch {
	case len(args) == 4 && args[0] == "pack":
		digest, err := pack(args[1], args[2], args[3])
		if err == nil {
			fmt.Fprintf(os.Stderr, "Wrote %s, with digest %s\n", args[1], digest)
		}
		return err
	case len(args) == 2 && args[0] == "check":
		_, err := parseTarget(args[1])
		return err
	case len(args) == 3 && args[0] == "push":
		pushed, err := push(ctx, args[1], args[2])
		if err == nil {
			fmt.Println(pushed)
		}
		return err
	default:
		return errors.New(usage)
	}
}
