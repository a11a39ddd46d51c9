package scenarios

import (
	"os"
	"testing"

	"github.com/openshift/machine-api-provider-ibmcloud/test/cluster"
)

var shared cluster.Shared

func TestMain(m *testing.M) { os.Exit(shared.Run(m)) }
