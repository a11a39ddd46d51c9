version: "2"

run:
  tests: true
  build-tags: [ignition]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    # The layers of docs/architecture.md. Each may import only those below it.
    depguard:
      rules:
        model:
          files: ["**/pkg/apis/**", "**/pkg/cloud/**", "**/pkg/phrase/**", "**/internal/reasons/**", "**/internal/typo/**", "**/internal/shell/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/openshift/machine-api-provider-ibmcloud/pkg/apis
            - github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud
            - github.com/openshift/machine-api-provider-ibmcloud/pkg/phrase
            - github.com/openshift/machine-api-provider-ibmcloud/internal/reasons
            - github.com/openshift/machine-api-provider-ibmcloud/internal/typo
            - github.com/openshift/machine-api-provider-ibmcloud/internal/shell
          deny:
            - &upward {pkg: github.com/openshift/machine-api-provider-ibmcloud, desc: it belongs to a higher layer}
        policy:
          files: ["**/pkg/lifecycle/**", "**/internal/rootcause/**", "**/internal/triage/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/openshift/machine-api-provider-ibmcloud/pkg/apis
            - github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud
            - github.com/openshift/machine-api-provider-ibmcloud/pkg/phrase
            - github.com/openshift/machine-api-provider-ibmcloud/internal/reasons
            - github.com/openshift/machine-api-provider-ibmcloud/internal/typo
            - github.com/openshift/machine-api-provider-ibmcloud/internal/shell
            - github.com/openshift/machine-api-provider-ibmcloud/internal/rootcause
            - github.com/openshift/machine-api-provider-ibmcloud/pkg/lifecycle
          deny:
            - *upward
            - {pkg: net/http, desc: decisions do no I/O}
            - {pkg: k8s.io/client-go, desc: decisions do no I/O}
            - {pkg: sigs.k8s.io/controller-runtime, desc: decisions do no I/O}
            - {pkg: k8s.io/utils/clock, desc: decisions are told the time}
        cloud:
          files: ["**/internal/ibmapi/**", "**/pkg/ibmcloud/**", "**/pkg/connection/**", "**/pkg/blueprint/**", "**/pkg/inventory/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/openshift/machine-api-provider-ibmcloud/pkg/apis
            - github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud
            - github.com/openshift/machine-api-provider-ibmcloud/pkg/phrase
            - github.com/openshift/machine-api-provider-ibmcloud/internal/reasons
            - github.com/openshift/machine-api-provider-ibmcloud/internal/typo
            - github.com/openshift/machine-api-provider-ibmcloud/internal/shell
            - github.com/openshift/machine-api-provider-ibmcloud/internal/rootcause
            - github.com/openshift/machine-api-provider-ibmcloud/internal/background
            - github.com/openshift/machine-api-provider-ibmcloud/internal/sharedread
            - github.com/openshift/machine-api-provider-ibmcloud/internal/ibmapi
            - github.com/openshift/machine-api-provider-ibmcloud/pkg/ibmcloud
            - github.com/openshift/machine-api-provider-ibmcloud/pkg/blueprint
          deny: [*upward]
        below-the-programs:
          files: ["**/pkg/**", "**/internal/**", "!**/pkg/controller/**", "!**/internal/cli/**", "!$test"]
          deny:
            - &wiring {pkg: github.com/openshift/machine-api-provider-ibmcloud/pkg/controller, desc: only the controller's main assembles it}
            - {pkg: github.com/openshift/machine-api-provider-ibmcloud/internal/cli, desc: only the plugin's main uses the commands}
        controller:
          files: ["**/pkg/controller/**", "**/pkg/machineset/**", "**/pkg/observe/**", "**/pkg/actuator/**", "**/pkg/tags/**", "**/pkg/balancer/**", "**/internal/template/**", "**/internal/webhook/**", "**/internal/rollout/**", "!$test"]
          deny:
            - {pkg: github.com/openshift/machine-api-provider-ibmcloud/internal/cli, desc: it belongs to the plugin}
            - {pkg: github.com/openshift/machine-api-provider-ibmcloud/internal/install, desc: it belongs to the plugin}
            - {pkg: github.com/openshift/machine-api-provider-ibmcloud/pkg/diagnosis, desc: it belongs to the plugin}
            - {pkg: github.com/openshift/machine-api-provider-ibmcloud/pkg/preflight, desc: it belongs to the plugin}
            - {pkg: github.com/openshift/machine-api-provider-ibmcloud/pkg/manifest, desc: it belongs to the plugin}
        plugin:
          files: ["**/internal/cli/**", "**/internal/install/**", "**/pkg/diagnosis/**", "**/pkg/preflight/**", "**/pkg/orphans/**", "!$test"]
          deny:
            - *wiring
            - {pkg: github.com/openshift/machine-api-provider-ibmcloud/pkg/actuator, desc: the plugin changes no instance}
        sdk:
          files: ["$all", "!**/pkg/ibmcloud/**", "!**/internal/ibmapi/**", "!**/test/**", "!$test"]
          deny:
            - {pkg: github.com/IBM, desc: the SDKs' types stop at pkg/ibmcloud and internal/ibmapi}
        shipped:
          files: ["**/pkg/**", "**/internal/**", "**/cmd/kubectl-ibmcloud/**", "**/cmd/machine-controller-manager/**", "!$test"]
          deny:
            - {pkg: github.com/openshift/machine-api-provider-ibmcloud/test, desc: no shipped binary imports the harness}
            - {pkg: github.com/google/go-containerregistry, desc: only the image tool uses it}
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      dot-import-whitelist:
        - github.com/onsi/ginkgo/v2
        - github.com/onsi/gomega
  exclusions:
    presets:
      # Comments are written where they give a reason, not on every export.
      - comments
      - std-error-handling
    rules:
      - path: _test\.go
        linters: [revive]
        text: dot-imports

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/openshift/machine-api-provider-ibmcloud

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
