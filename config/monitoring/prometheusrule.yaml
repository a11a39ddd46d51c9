# Optional. The platform's Prometheus already scrapes the controller, and loads
# the rules of this namespace. docs/monitoring.md describes each alert.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: machine-api-provider-ibmcloud
  namespace: openshift-machine-api
  labels:
    prometheus: k8s
    role: alert-rules
spec:
  groups:
  - name: machine-api-provider-ibmcloud
    # Only the leader counts anything, so each rule takes the maximum or the sum
    # over the replicas, and outlasts a change of pod.
    rules:
    - alert: IBMCloudMachineReplacementExhausted
      expr: max by (namespace) (mapi_ibmcloud_machines_waiting{reason="ReplacementExhausted"}) > 0
      for: 5m
      labels:
        severity: warning
      annotations:
        summary: A Machine has not joined, and its one replacement is spent.
        description: >-
          Machines whose second instance is stuck too: {{ $value }}. The instances are kept, and billed,
          until their Machines are deleted. Run `oc ibmcloud explain`.
        runbook: docs/troubleshooting.md#a-replacement-is-exhausted

    - alert: IBMCloudManyMachinesStuck
      # Where replacements are forbidden or spent, stuck Machines pile up instead.
      expr: |
        sum by (namespace) (increase(mapi_ibmcloud_replacements_total{outcome="requested"}[30m])) >= 3
        or
        sum by (namespace) (max by (namespace, reason) (mapi_ibmcloud_machines_waiting{reason=~"ReplacementExhausted|ApprovalWindowClosed"})) >= 3
      for: 1m
      labels:
        severity: warning
      annotations:
        summary: Several instances are stuck at once; suspect the Machine Config Server.
        description: >-
          About {{ $value | printf "%.0f" }} instances have run past their join deadline without becoming Nodes.
          Check the Machine Config Server, its load balancer pool and the security groups.
        runbook: docs/troubleshooting.md#many-machines-are-stuck-at-once

    - alert: IBMCloudCredentialsRejected
      # Settled Machines are served from the inventory and do not wait, so on a
      # quiet cluster only the refused token requests show.
      expr: |
        sum by (namespace) (increase(mapi_ibmcloud_calls_total{operation="GetToken",class="Blocked"}[5m])) > 0
        or
        sum by (namespace) (mapi_ibmcloud_machines_waiting{reason=~"CredentialsRejected|CredentialsMissing|AccountMismatch"}) > 0
      for: 10m
      labels:
        severity: warning
      annotations:
        summary: The machine controller has no credentials that IBM Cloud accepts.
        description: >-
          No instance can be created or deleted with them. Nodes that run are not affected.
          Put a valid API key in the credentials secret.
        runbook: docs/troubleshooting.md#credentials-are-rejected

    - alert: IBMCloudInventoryStale
      expr: max by (namespace) (mapi_ibmcloud_inventory_age_seconds) > 600
      for: 5m
      labels:
        severity: warning
      annotations:
        summary: The machine controller cannot list its instances.
        description: >-
          It last heard from IBM Cloud {{ $value | humanizeDuration }} ago, so it does not notice
          instances that start, stop or vanish.
        runbook: docs/troubleshooting.md#the-inventory-is-stale

    - alert: IBMCloudOrphanedInstances
      expr: max by (namespace) (mapi_ibmcloud_orphans) > 0
      for: 30m
      labels:
        severity: warning
      annotations:
        summary: Instances of this cluster belong to no Machine.
        description: >-
          Instances that carry the cluster's tag and that no Machine claims: {{ $value }}. They are billed,
          and nothing will delete them. Run `oc ibmcloud orphans`.
        runbook: docs/troubleshooting.md#there-are-orphans
