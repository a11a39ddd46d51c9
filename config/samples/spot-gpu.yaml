# Spot GPU workers for the autoscaler to start from zero. A preempted instance
# is deleted, and the stock health check for interruptible Machines brings a
# successor.
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: mycluster-x7k2p-gpu-1
  namespace: openshift-machine-api
  labels:
    machine.openshift.io/cluster-api-cluster: mycluster-x7k2p
spec:
  replicas: 0
  selector:
    matchLabels:
      machine.openshift.io/cluster-api-cluster: mycluster-x7k2p
      machine.openshift.io/cluster-api-machineset: mycluster-x7k2p-gpu-1
  template:
    metadata:
      labels:
        machine.openshift.io/cluster-api-cluster: mycluster-x7k2p
        machine.openshift.io/cluster-api-machine-role: worker
        machine.openshift.io/cluster-api-machine-type: worker
        machine.openshift.io/cluster-api-machineset: mycluster-x7k2p-gpu-1
    spec:
      providerSpec:
        value:
          apiVersion: ibmcloudproviderconfig.openshift.io/v1beta1
          kind: IBMCloudMachineProviderSpec
          region: eu-de
          zone: eu-de-1
          vpc: mycluster-x7k2p-vpc
          resourceGroup: mycluster-x7k2p
          image: mycluster-x7k2p-rhcos
          profile: gx3-16x80x1l4
          primaryNetworkInterface:
            subnet: mycluster-x7k2p-subnet-compute-eu-de-1
            securityGroups:
            - mycluster-x7k2p-sg-cluster-wide
            - mycluster-x7k2p-sg-openshift-net
          credentialsSecret:
            name: ibmcloud-credentials
          userDataSecret:
            name: worker-user-data
          marketType: Spot
          # Tried in order when the zone has no room for the profile.
          fallbackProfiles:
          - gx3-48x240x2l40s
          tags:
          - name: team
            value: inference
