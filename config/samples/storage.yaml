# Storage nodes with encrypted volumes and a second network, each on a host of
# its own. The sdp volume profile needs an allowlisted account.
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: mycluster-x7k2p-storage-1
  namespace: openshift-machine-api
  labels:
    machine.openshift.io/cluster-api-cluster: mycluster-x7k2p
spec:
  replicas: 3
  selector:
    matchLabels:
      machine.openshift.io/cluster-api-cluster: mycluster-x7k2p
      machine.openshift.io/cluster-api-machineset: mycluster-x7k2p-storage-1
  template:
    metadata:
      labels:
        machine.openshift.io/cluster-api-cluster: mycluster-x7k2p
        machine.openshift.io/cluster-api-machine-role: worker
        machine.openshift.io/cluster-api-machine-type: worker
        machine.openshift.io/cluster-api-machineset: mycluster-x7k2p-storage-1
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
          profile: bx2-8x32
          primaryNetworkInterface:
            subnet: mycluster-x7k2p-subnet-compute-eu-de-1
            securityGroups:
            - mycluster-x7k2p-sg-cluster-wide
            - mycluster-x7k2p-sg-openshift-net
          credentialsSecret:
            name: ibmcloud-credentials
          userDataSecret:
            name: worker-user-data
          placementGroup: storage-spread
          bootVolume:
            profile: sdp
            sizeGiB: 200
            iops: 6000
            bandwidth: 2000
            encryptionKey: crn:v1:bluemix:public:kms:eu-de:a/0123456789abcdef0123456789abcdef:11111111-2222-4333-8444-555555555555:key:66666666-7777-4888-9999-000000000000
          additionalVolumes:
          - name: scratch
            sizeGiB: 100
          - name: data
            sizeGiB: 2000
            profile: sdp
            iops: 20000
            bandwidth: 4000
            encryptionKey: crn:v1:bluemix:public:kms:eu-de:a/0123456789abcdef0123456789abcdef:11111111-2222-4333-8444-555555555555:key:66666666-7777-4888-9999-000000000000
            # Outlives the instance, and is billed until someone deletes it.
            retain: true
          networkAttachment: VirtualInterface
          additionalNetworkInterfaces:
          - subnet: storage-eu-de-1
            securityGroups:
            - storage-replication
