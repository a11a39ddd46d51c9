# Workers that boot one version of a catalog offering, billed under one of its
# plans.
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: mycluster-x7k2p-licensed-1
  namespace: openshift-machine-api
  labels:
    machine.openshift.io/cluster-api-cluster: mycluster-x7k2p
spec:
  replicas: 1
  selector:
    matchLabels:
      machine.openshift.io/cluster-api-cluster: mycluster-x7k2p
      machine.openshift.io/cluster-api-machineset: mycluster-x7k2p-licensed-1
  template:
    metadata:
      labels:
        machine.openshift.io/cluster-api-cluster: mycluster-x7k2p
        machine.openshift.io/cluster-api-machine-role: worker
        machine.openshift.io/cluster-api-machine-type: worker
        machine.openshift.io/cluster-api-machineset: mycluster-x7k2p-licensed-1
    spec:
      providerSpec:
        value:
          apiVersion: ibmcloudproviderconfig.openshift.io/v1beta1
          kind: IBMCloudMachineProviderSpec
          region: eu-de
          zone: eu-de-1
          vpc: mycluster-x7k2p-vpc
          resourceGroup: mycluster-x7k2p
          profile: bx2-4x16
          primaryNetworkInterface:
            subnet: mycluster-x7k2p-subnet-compute-eu-de-1
            securityGroups:
            - mycluster-x7k2p-sg-cluster-wide
            - mycluster-x7k2p-sg-openshift-net
          credentialsSecret:
            name: ibmcloud-credentials
          userDataSecret:
            name: worker-user-data
          catalogOffering:
            versionCRN: crn:v1:bluemix:public:globalcatalog-collection:global:a/0123456789abcdef0123456789abcdef:aaaaaaaa-1111-4222-8333-bbbbbbbbbbbb:version:cccccccc-4444-4555-8666-dddddddddddd/eeeeeeee-7777-4888-8999-ffffffffffff
            planCRN: crn:v1:bluemix:public:globalcatalog-collection:global:a/0123456789abcdef0123456789abcdef:aaaaaaaa-1111-4222-8333-bbbbbbbbbbbb:plan:sw.aaaaaaaa-1111-4222-8333-bbbbbbbbbbbb.12345678-9abc-4def-8123-456789abcdef
