# Workers with encrypted memory and secure boot, on reserved capacity.
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: mycluster-x7k2p-confidential-1
  namespace: openshift-machine-api
  labels:
    machine.openshift.io/cluster-api-cluster: mycluster-x7k2p
spec:
  replicas: 1
  selector:
    matchLabels:
      machine.openshift.io/cluster-api-cluster: mycluster-x7k2p
      machine.openshift.io/cluster-api-machineset: mycluster-x7k2p-confidential-1
  template:
    metadata:
      labels:
        machine.openshift.io/cluster-api-cluster: mycluster-x7k2p
        machine.openshift.io/cluster-api-machine-role: worker
        machine.openshift.io/cluster-api-machine-type: worker
        machine.openshift.io/cluster-api-machineset: mycluster-x7k2p-confidential-1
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
          profile: bx3dc-4x20
          primaryNetworkInterface:
            subnet: mycluster-x7k2p-subnet-compute-eu-de-1
            securityGroups:
            - mycluster-x7k2p-sg-cluster-wide
            - mycluster-x7k2p-sg-openshift-net
          credentialsSecret:
            name: ibmcloud-credentials
          userDataSecret:
            name: worker-user-data
          confidentialCompute: TDX
          secureBoot: Enabled
          metadataService: Enabled
          reservation: confidential-eu-de-1
