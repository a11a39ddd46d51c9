# Bare metal workers. Experimental: it is unverified that the cluster's image
# boots on bare metal, and which hostname it takes there.
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: mycluster-x7k2p-metal-1
  namespace: openshift-machine-api
  labels:
    machine.openshift.io/cluster-api-cluster: mycluster-x7k2p
spec:
  replicas: 1
  selector:
    matchLabels:
      machine.openshift.io/cluster-api-cluster: mycluster-x7k2p
      machine.openshift.io/cluster-api-machineset: mycluster-x7k2p-metal-1
  template:
    metadata:
      annotations:
        # In place of the 60 minutes that bare metal has by default.
        ibmcloud.machine.openshift.io/join-deadline: 75m
      labels:
        machine.openshift.io/cluster-api-cluster: mycluster-x7k2p
        machine.openshift.io/cluster-api-machine-role: worker
        machine.openshift.io/cluster-api-machine-type: worker
        machine.openshift.io/cluster-api-machineset: mycluster-x7k2p-metal-1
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
          profile: bx2-metal-96x384
          primaryNetworkInterface:
            subnet: mycluster-x7k2p-subnet-compute-eu-de-1
            securityGroups:
            - mycluster-x7k2p-sg-cluster-wide
            - mycluster-x7k2p-sg-openshift-net
          credentialsSecret:
            name: ibmcloud-credentials
          userDataSecret:
            name: worker-user-data
          fallbackProfiles:
          - cx2-metal-96x192
          # The cloud may insist on a key for a bare metal server.
          sshKeys:
          - admin-key
