package cluster

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// reaper makes children die with this process, even if it is killed or panics.
// It is a shell that waits for its input to close, then kills every process
// that has a pid file in the cluster's directory and removes the directory.
// Linux's parent-death signal would not do: envtest gives no way to set it.
type reaper struct {
	dir   string
	cmd   *exec.Cmd
	input io.Closer
}

const reaperScript = `
read -r _
kill -KILL $(cat "$1"/*.pid)
rm -rf "$1" || { sleep 1; rm -rf "$1"; }`

func startReaper(dir string) (*reaper, error) {
	cmd := exec.Command("/bin/sh", "-c", reaperScript, "reaper", dir)
	cmd.SysProcAttr = shieldedFromTerminal()
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &reaper{dir: dir, cmd: cmd, input: input}, cmd.Start()
}

// shieldedFromTerminal keeps Ctrl-C from a child, so that its parent decides
// the order in which things stop.
func shieldedFromTerminal() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// watch puts a process in the reaper's care. Call forget once it has exited,
// since its pid may be given to another.
func (r *reaper) watch(pid int) (forget func(), err error) {
	path := filepath.Join(r.dir, strconv.Itoa(pid)+".pid")
	return func() { _ = os.Remove(path) }, os.WriteFile(path, fmt.Appendln(nil, pid), 0o600)
}

// wrap returns a script that runs a program in the reaper's care.
func (r *reaper) wrap(program string) (string, error) {
	if _, err := os.Stat(program); err != nil {
		return "", fmt.Errorf("%w; correct KUBEBUILDER_ASSETS, or unset it to have the programs fetched", err)
	}
	path := filepath.Join(r.dir, filepath.Base(program))
	quoted := "'" + strings.ReplaceAll(program, "'", `'\''`) + "'"
	script := fmt.Sprintf("#!/bin/sh\n[ \"$1\" = --help ] || echo $$ >\"$0.pid\"\nexec %s \"$@\"\n", quoted)

	// A child forked while the script is open for writing would make it unrunnable.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return path, os.WriteFile(path, []byte(script), 0o700)
}

func (r *reaper) reap() error {
	_ = r.input.Close()
	return r.cmd.Wait()
}
