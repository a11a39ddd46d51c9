package main

import (
	"os"
	"time"

	"github.com/prometheus/procfs"

	"github.com/openshift/machine-api-provider-ibmcloud/test/simulator"
)

// usage returns a process's CPU time and its peak resident memory so far.
func usage(pid int) (cpu time.Duration, peakMemory uint64) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0, 0
	}
	stat, _ := process.Stat()
	status, _ := process.NewStatus()
	return time.Duration(stat.CPUTime() * float64(time.Second)), status.VmHWM
}

// otherCPU returns the CPU time of what shares the host with the controller,
// less an earlier reading.
func (r *run) otherCPU(earlier map[string]time.Duration) map[string]time.Duration {
	used := map[string]time.Duration{}
	for name, pid := range map[string]int{
		"kube-apiserver": r.cluster.PID("kube-apiserver"),
		"etcd":           r.cluster.PID("etcd"),
		"the operator's controllers and stand-ins": os.Getpid(),
	} {
		cpu, _ := usage(pid)
		used[name] = cpu - earlier[name]
	}
	return used
}

// lastAccepted returns how long after start the cloud last changed a server.
func lastAccepted(writes []simulator.Write, start time.Time) (last time.Duration) {
	for _, write := range writes {
		if write.Applied && write.ServerID != "" {
			last = max(last, write.At.Sub(start))
		}
	}
	return last
}
