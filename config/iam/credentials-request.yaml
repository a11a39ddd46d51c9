# The IAM permissions that the controller needs, as input for
# `ccoctl ibmcloud create-service-id`. They equal those of the key that OpenShift
# already has, so a running cluster needs nothing from this file.
#
# Given a resource group, ccoctl confines the policies to it. A VPC, image,
# security group or load balancer in another group needs the same roles there.
# An encryption key needs an authorization from block storage to its key service.
apiVersion: cloudcredential.openshift.io/v1
kind: CredentialsRequest
metadata:
  name: openshift-machine-api-ibmcloud
  namespace: openshift-cloud-credential-operator
spec:
  secretRef:
    name: ibmcloud-credentials
    namespace: openshift-machine-api
  providerSpec:
    apiVersion: cloudcredential.openshift.io/v1
    kind: IBMCloudProviderSpec
    policies:
    # VPC: servers, volumes, interfaces, pool members, user tags and all lookups.
    - attributes:
      - {name: serviceName, value: is}
      roles:
      - crn:v1:bluemix:public:iam::::role:Viewer
      - crn:v1:bluemix:public:iam::::role:Operator
      - crn:v1:bluemix:public:iam::::role:Editor
    # Turning a resource group's name into its id.
    - attributes:
      - {name: resourceType, value: resource-group}
      roles:
      - crn:v1:bluemix:public:iam::::role:Viewer
